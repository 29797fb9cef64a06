"""What each session did, in the measures that a crossover compares.

A frozen design names these outcomes, so they keep their own definition of a read, and must not
follow changes to the gauges' one.
"""

import itertools
import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

from gauged.core.window import DAY_MS, NEVER_MS
from gauged.research import agent_stores
from gauged.research.crossover.design import HOUR_MS, Design
from gauged.system.home import TRIAL_PREFIX

REPEATED_FAILURES = "repeated_failures"
TOKENS = "tokens"
REREADS = "rereads"
MEMORY_READS = "memory_reads"
ALWAYS = (REPEATED_FAILURES, TOKENS, REREADS)
"""The outcomes of every design, the primary one first."""
_LONGEST_PAUSE_MS = 15 * 60_000
_NOT_A_TRIAL = "instr(ifnull(cwd, ''), :trial) = 0"
_CHOSEN = f"""(SELECT * FROM sessions WHERE evidence NOT NULL AND mode = :mode AND {_NOT_A_TRIAL}
    AND (:project IS NULL OR project = :project) AND started_ms BETWEEN :since AND :until - 1)"""
_FIRST = f"""SELECT project, signature, min(at_ms) FROM failures CROSS JOIN sessions
    USING (session) WHERE {_NOT_A_TRIAL} GROUP BY 1, 2"""
_FAILURES = f"""SELECT session, project, signature FROM {_CHOSEN} CROSS JOIN failures
    USING (session) WHERE at_ms < :until"""
_COUNTS = {
    TOKENS: f"""SELECT session, total(input) + total(cache_creation) + total(cache_read)
        + total(output) FROM {_CHOSEN} CROSS JOIN requests USING (session) WHERE at_ms < :until
        GROUP BY 1""",
    REREADS: f"""SELECT session, count(*) - count(DISTINCT context || ' ' || path) FROM {_CHOSEN}
        CROSS JOIN reads USING (session) WHERE at_ms < :until AND NOT failed AND path NOT NULL
        GROUP BY 1""",
    MEMORY_READS: f"""SELECT session, count(*) FROM {_CHOSEN} CROSS JOIN reads r USING (session)
        WHERE at_ms < :until AND NOT failed AND r.memory_folder NOT NULL AND tier = 1
        AND NOT prepares_edit AND NOT is_left_out(r.memory_folder) GROUP BY 1""",
}


class Measured(NamedTuple):
    session: int
    name: str
    started_ms: int
    epoch: int
    is_washout: bool
    crosses: bool
    """It went on into a later epoch."""
    hours: float
    events: dict[str, int]


def first_session_ms(db: sqlite3.Connection, mode: str, project: str | None) -> int | None:
    values = _values(mode, project, 0, NEVER_MS)
    (first_ms,) = db.execute(f"SELECT min(started_ms) FROM {_CHOSEN}", values).fetchone()
    return None if first_ms is None else int(first_ms)


def measure(
    db: sqlite3.Connection, design: Design, project: str | None, until_ms: int
) -> tuple[list[Measured], int]:
    """The sessions that began under a design, with what they and their subagents did by then.

    With them comes the number known only from hooks, which do not see a call fail.
    """
    values = _values(design.mode, project, design.start_ms(0), until_ms)
    db.create_function("is_left_out", 1, agent_stores.left_out(db))
    counts = {name: dict(db.execute(query, values)) for name, query in _COUNTS.items()}
    failures = _failures(db, values)
    chosen = f"SELECT session, name, started_ms, evidence FROM {_CHOSEN} ORDER BY started_ms, name"
    measured, from_hooks = [], 0
    for session, name, started_ms, evidence in db.execute(chosen, values).fetchall():
        from_hooks += evidence == "hooks"
        query = "SELECT at_ms FROM requests WHERE session = ? AND at_ms < ?"
        times = [at_ms for (at_ms,) in db.execute(query, (session, until_ms))]
        if not times:
            continue
        epoch = design.epoch_at(started_ms)
        known_by_ms = design.start_ms(epoch) - DAY_MS
        events = {outcome: round(found.get(session, 0)) for outcome, found in counts.items()}
        events[REPEATED_FAILURES] = sum(
            count for first_ms, count in failures[session].items() if first_ms <= known_by_ms
        )
        washout, crosses = design.is_washout(started_ms), design.epoch_at(max(times)) > epoch
        hours = _active_hours([started_ms, *times])
        measured.append(Measured(session, name, started_ms, epoch, washout, crosses, hours, events))
    return measured, from_hooks


def _values(mode: str, project: str | None, since_ms: int, until_ms: int) -> dict[str, object]:
    named = {"mode": mode, "project": project, "since": since_ms, "until": until_ms}
    return {**named, "trial": f"/{TRIAL_PREFIX}"}


def _failures(db: sqlite3.Connection, values: dict[str, object]) -> dict[int, Counter[int]]:
    """Each session's failures, counted by when their kind was first seen in its project."""
    first_seen = {(project, kind): at_ms for project, kind, at_ms in db.execute(_FIRST, values)}
    found: dict[int, Counter[int]] = defaultdict(Counter)
    for session, project, kind in db.execute(_FAILURES, values):
        found[session][first_seen[project, kind]] += 1
    return found


def _active_hours(times_ms: list[int]) -> float:
    """Long pauses are capped: a session left open overnight was not at work meanwhile."""
    pauses = (later - earlier for earlier, later in itertools.pairwise(sorted(times_ms)))
    return sum(min(pause, _LONGEST_PAUSE_MS) for pause in pauses) / HOUR_MS
