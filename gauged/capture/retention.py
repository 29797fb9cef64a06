"""Which sessions are past `retention_days`, and whether they may go without asking."""

import itertools
import sqlite3
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from gauged.capture import forget
from gauged.core.window import DAY_MS
from gauged.evidence.journal import Entry, Journal
from gauged.evidence.stores import Stores
from gauged.index.queries import archive as queries

_LONGEST_SILENCE_MS = 10 * DAY_MS
_MOST_OVERDUE_MS = 365 * DAY_MS
_ALWAYS_FEW = 2


class Expiry(Struct):
    """An expiry that took place. With no sessions, the retention was only lengthened."""

    retention_days: int
    sessions: int


EXPIRIES = Journal("expiry", Expiry)


class Hold(StrEnum):
    """Why an expiry waits for a yes."""

    FIRST = "it is the first expiry"
    SHORTENED = "the retention was shortened"
    CLOCK = "the clock may have jumped"
    LARGE = "that is unusually many"


class Due(NamedTuple):
    plan: forget.Plan
    days: int
    out_of: int
    memories: list[str]
    """The memory files that lose a text which was replaced or deleted."""
    hold: Hold | None

    def described(self) -> str:
        what = f"{len(self.plan.sessions):,} of {self.out_of:,} sessions"
        if count := len(self.memories):
            noun = "memory" if count == 1 else "memories"
            what += f", and replaced or deleted texts of {count:,} {noun},"
        verb = "is" if len(self.plan.sessions) + count == 1 else "are"
        return f"{what} {verb} past retention_days = {self.days}"


def due(db: sqlite3.Connection, stores: Stores, now_ms: int) -> Due | None:
    """None until the oldest session is a day overdue, so that they go in batches."""
    days = stores.settings.archive.retention_days
    if days is None:
        return None
    total, oldest_ms = queries.extent(db)
    if oldest_ms is None or oldest_ms >= now_ms - (days + 1) * DAY_MS:
        return None
    planned = forget.expired(db, stores, now_ms - days * DAY_MS)
    total, last = max(total, len(planned.sessions)), _last(stores)
    memories, outdated = forget.memories_in(stores, planned), stores.archive.catalog.outdated()
    held = {file.path for file in stores.trees.memory_files()}
    oldest_ms = min([oldest_ms, *(outdated[f.id] for f in planned.files if f.id in outdated)])
    is_large = _is_large(len(planned.sessions), total, days) or len(planned.sessions) == total
    hold = None
    if last is None:
        hold = Hold.FIRST
    elif days < last.body.retention_days:
        hold = Hold.SHORTENED
    elif _clock_jumped(db, last.at_ms, now_ms, oldest_ms + days * DAY_MS):
        hold = Hold.CLOCK
    elif is_large or _is_large(len(memories), len(held), days):
        hold = Hold.LARGE
    return Due(planned, days, total, memories, hold) if planned.sessions else None


def expire(stores: Stores, overdue: Due, now_ms: int) -> None:
    """Call it within a sync, which then purges."""
    EXPIRIES.add(stores.ledger, now_ms, Expiry(overdue.days, len(overdue.plan.sessions)))
    forget.drop(stores, overdue.plan)


def note_if_longer(stores: Stores) -> None:
    """Record a longer retention, so that going back to the shorter one also waits for a yes."""
    days, last = stores.settings.archive.retention_days, _last(stores)
    if days and last and days > last.body.retention_days:
        EXPIRIES.add(stores.ledger, last.at_ms, Expiry(days, 0))


def _last(stores: Stores) -> Entry[Expiry] | None:
    return next(reversed(EXPIRIES.entries(stores.ledger)), None)


def _clock_jumped(db: sqlite3.Connection, last_ms: int, now_ms: int, first_due_ms: int) -> bool:
    """A jump ahead looks like a long silence. One back dates new sessions long ago."""
    if now_ms < last_ms - DAY_MS or first_due_ms < last_ms - _MOST_OVERDUE_MS:
        return True
    active = (at for one in queries.sessions(db).values() for at in (one.started_ms, one.ended_ms))
    times = [last_ms, *sorted(at for at in active if at and last_ms <= at <= now_ms), now_ms]
    return any(later - at_ms > _LONGEST_SILENCE_MS for at_ms, later in itertools.pairwise(times))


def _is_large(going: int, total: int, days: int) -> bool:
    """Routine is about three days' share of what is held, kept between a tenth and a half."""
    usual = total * min(0.5, max(0.1, 3 / days))
    return going > max(_ALWAYS_FEW, usual)
