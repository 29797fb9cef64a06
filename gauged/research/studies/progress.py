"""Where the studies stand. Nothing here reads an outcome, so it does not count as a look."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct

from gauged.advice.changes import Marker, markers
from gauged.core.findings import Finding
from gauged.core.privacy import Own
from gauged.core.window import DAY_MS, Window, moment_of, ms_of
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents
from gauged.research.structs import copied
from gauged.research.studies import registry
from gauged.research.studies.floors import COSTLY, PACE_DAYS, Accrual, History, Progress, binding
from gauged.research.studies.measures import MEASURES
from gauged.research.studies.registry import Looks, Registration
from gauged.research.studies.spec import Verdict

State = Literal["accruing", "ready", "judged", "descriptive", "void"]


class Nearest(Struct):
    study: str
    floor: Own
    """The measure that should reach its floor last."""
    label: Own
    """That measure, in words."""
    have: int | None
    need: int
    projected: datetime | None


class Summary(Struct):
    accruing: int
    ready: list[str]
    """Those that have met every floor and have no verdict yet."""
    judged: int
    nearest: Nearest | None


class Status(Struct):
    study: str
    title: str
    state: State
    verdict: Verdict | None
    """The first verdict that decided anything."""
    registration: int
    registered_at: datetime | None
    spec_sha256: str
    analyser: int
    floors: list[Progress]
    binding_floor: str | None
    projected: datetime | None
    is_earliest: bool
    """Some floor has no projection, so the study may well take longer."""
    excluded: dict[str, int]
    looks: Looks
    changes: list[Marker]


def summary(db: sqlite3.Connection, stores: Stores, now_ms: int) -> Summary | None:
    """For the weekly report, so it reads little. None if nothing registered can reach a verdict."""
    current = registry.current(stores.ledger).values()
    if not (registered := [one for one in current if not one.spec.is_descriptive]):
        return None
    standing = [one for one in registered if not one.is_void]
    unjudged = [one for one in standing if not registry.looks_at(stores.ledger, one).verdicts]
    since_ms = min([now_ms - PACE_DAYS * DAY_MS, *(one.at_ms for one in unjudged)])
    history = History(db, stores, now_ms, since_ms)
    ready, accruing = [], []
    for registration in unjudged:
        accrual, names = Accrual(history, registration), registration.spec.floors
        floor = binding([accrual.progress(name) for name in names if name not in COSTLY])
        costly = (accrual.progress(name, at_a_glance=True) for name in names if name in COSTLY)
        floor = floor or next((one for one in costly if not one.met), None)
        name = registration.spec.name
        if floor:
            measure, label = floor.measure, MEASURES[floor.measure].label
            accruing.append(copied(Nearest, floor, study=name, floor=measure, label=label))
        else:
            ready.append(name)
    nearest = min(accruing, key=_distance, default=None)
    return Summary(len(accruing), ready, len(standing) - len(unjudged), nearest)


def findings(stores: Stores) -> Iterator[Finding]:
    if void := [name for name, one in registry.current(stores.ledger).items() if one.is_void]:
        said = "Some studies have stopped accruing, because this release counts differently"
        yield Finding("studies_void", said, "gauged study register", void)


def _distance(one: Nearest) -> tuple[float, float]:
    return one.projected.timestamp() if one.projected else float("inf"), -(one.have or 0) / one.need


def statuses(history: History, chosen: list[Registration]) -> list[Status]:
    since = Window(min((one.at_ms for one in chosen), default=None))
    marked = markers(Contents(history.db, history.stores), since) if chosen else []
    return [_status(history, one, marked) for one in chosen]


def _status(history: History, registration: Registration, marked: list[Marker]) -> Status:
    spec, accrual = registration.spec, Accrual(history, registration)
    floors = [accrual.progress(name) for name in spec.floors]
    looks, last = registry.looks_at(history.stores.ledger, registration), binding(floors)
    state: State = "accruing" if last else "ready"
    if spec.is_descriptive:
        state = "descriptive"
    elif looks.verdicts:
        state = "judged"
    elif registration.is_void:
        state = "void"
    changes = [one for one in marked if ms_of(one.at) >= registration.at_ms]
    return Status(
        study=spec.name,
        title=spec.title,
        state=state,
        verdict=next(iter(looks.verdicts), None),
        registration=registration.number,
        registered_at=moment_of(registration.at_ms),
        spec_sha256=registration.frozen.written.sha256,
        analyser=registration.frozen.analyser,
        floors=floors,
        binding_floor=last.measure if last else None,
        projected=last.projected if last else None,
        is_earliest=any(not (floor.met or floor.projected) for floor in floors),
        excluded={} if spec.is_descriptive else accrual.selection.excluded,
        looks=looks,
        changes=[] if spec.is_descriptive else changes,
    )
