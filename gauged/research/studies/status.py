"""Where each study stands. Nothing here reads an outcome, so it does not count as a look."""

import sqlite3
from datetime import datetime
from typing import Literal

from msgspec import Struct

from gauged.advice.changes import Marker, markers
from gauged.core.window import Window, moment_of, ms_of
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents
from gauged.research.studies import registry
from gauged.research.studies.floors import Accrual, History, Progress, binding
from gauged.research.studies.registry import Looks, Registration
from gauged.research.studies.spec import Verdict

State = Literal["accruing", "ready", "judged", "descriptive", "void"]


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


def statuses(
    db: sqlite3.Connection, stores: Stores, chosen: list[Registration], now_ms: int
) -> list[Status]:
    history = History(db, stores, now_ms)
    since = Window(min((one.at_ms for one in chosen), default=None))
    marked = markers(Contents(db, stores), since) if chosen else []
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
