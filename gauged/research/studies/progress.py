"""The studies in one line, for the weekly report. It runs every time, so it reads little."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core.findings import Finding
from gauged.core.privacy import Own
from gauged.core.window import DAY_MS
from gauged.evidence.stores import Stores
from gauged.research.structs import copied
from gauged.research.studies import registry
from gauged.research.studies.floors import COSTLY, PACE_DAYS, Accrual, History, binding
from gauged.research.studies.measures import MEASURES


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


def summary(db: sqlite3.Connection, stores: Stores, now_ms: int) -> Summary | None:
    """None if nothing that can reach a verdict is registered."""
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
