"""How long a crossover must run, judging by the user's own history."""

import sqlite3
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.window import DAY_MS, ms_of
from gauged.research.crossover import outcomes
from gauged.research.crossover.design import draft, epoch_start_before
from gauged.research.stats import sample_size
from gauged.research.stats.crossover import Tally
from gauged.research.stats.proportions import ALPHA, POWER
from gauged.research.stats.sample_size import Baseline
from gauged.research.structs import copied

DEFAULT_EFFECT = 0.3
MIN_BUSY_DAYS, MIN_EVENTS = 7, 10
# With fewer days there are too few possible schedules for the test to be of use.
SHORTEST_DAYS = 14
HISTORY_DAYS = 90
# No failure can be a repeat until one is a day older than an epoch.
_WARM_UP_DAYS = 2
_OTHER_EFFECTS = (0.1, 0.2, 0.3, 0.5, 0.7)


class History(Struct):
    """The whole days before today, without the sessions begun in washout hours."""

    days: int
    busy_days: int
    sessions: int
    hours: float
    repeated_failures: int


class Length(Struct):
    effect: float
    days: int


class Plan(Struct, kw_only=True):
    mode: str
    project: str | None
    alpha: float = ALPHA
    power: float = POWER
    effect: float
    """A relative reduction of the primary outcome."""
    days_needed: int | None = None
    days: int | None
    """The length that the user chose."""
    detectable_effect: float | None = None
    history: History
    baseline: Baseline | None
    """None if there is too little history."""
    design_effect: float | None = None
    lengths: list[Length] = []


class Question(Struct):
    """The options that `plan` and `start` share."""

    mode: str
    project: str | None
    hour: int
    effect: float
    days: int | None


def plan(db: sqlite3.Connection, asked: Question, now_ms: int) -> Plan:
    epochs = _past_epochs(db, asked, now_ms)
    sessions = [session for epoch in epochs for session in epoch]
    history = History(
        days=len(epochs),
        busy_days=sum(map(bool, epochs)),
        sessions=len(sessions),
        hours=round(sum(session.hours for session in sessions), 4),
        repeated_failures=round(sum(session.events for session in sessions)),
    )
    is_enough = history.busy_days >= MIN_BUSY_DAYS and history.repeated_failures >= MIN_EVENTS
    baseline = sample_size.baseline_of(epochs) if is_enough else None
    found = copied(Plan, asked, history=history, baseline=baseline)
    if baseline:
        found.days_needed = _days_for(baseline, asked.effect)
        found.design_effect = baseline.design_effect
        effects = sorted({asked.effect, *_OTHER_EFFECTS})
        found.lengths = [Length(effect, _days_for(baseline, effect)) for effect in effects]
        if asked.days and asked.days >= SHORTEST_DAYS:
            found.detectable_effect = sample_size.detectable_effect(baseline, asked.days / 2)
    return found


def _days_for(baseline: Baseline, effect: float) -> int:
    return max(SHORTEST_DAYS, sample_size.total_epochs(baseline, effect))


def _past_epochs(db: sqlite3.Connection, asked: Question, now_ms: int) -> list[list[Tally]]:
    """Each recent day's sessions, measured as the experiment would measure them."""
    today = epoch_start_before(now_ms, asked.hour)
    today_ms = ms_of(today)
    first_ms = outcomes.first_session_ms(db, asked.mode, asked.project) or today_ms
    days = min(HISTORY_DAYS, (today_ms - first_ms) // DAY_MS + 1 - _WARM_UP_DAYS)
    if days < 1:
        return []
    start = today - timedelta(days=days)
    calendar = draft(now_ms, now_ms, asked.hour, days, asked.mode)
    past = replace(calendar, first_epoch_at=start, begins_at=start)
    epochs: list[list[Tally]] = [[] for _ in range(days)]
    measured, _ = outcomes.measure(db, past, asked.project, today_ms)
    for session in measured:
        if not session.is_washout:
            events = session.events[outcomes.REPEATED_FAILURES]
            epochs[session.epoch].append(Tally(events, session.hours))
    return epochs
