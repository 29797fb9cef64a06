"""Where the studies stand. Nothing here reads an outcome, so it does not count as a look."""

import functools
import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Literal

from msgspec import Struct

from gauged.advice.changes import Marker, markers
from gauged.core.findings import Finding
from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.core.window import DAY_MS, Window, moment_of, ms_of
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents
from gauged.research.structs import copied
from gauged.research.studies import memories, population, registry
from gauged.research.studies.measures import MEASURES
from gauged.research.studies.memories import Memory, Ripeness
from gauged.research.studies.population import Selection, Timeline
from gauged.research.studies.registry import Looks, Registration
from gauged.research.studies.spec import Population, Verdict

State = Literal["accruing", "ready", "judged", "descriptive", "void"]
PACE_DAYS = 28
"""Projections extend the pace of this many recent days."""
COSTLY = ("t1_objects", "t2_objects")
"""The floors that are slow to count."""
_GLANCED_PROJECTS = 5
_HORIZON_MS = 3650 * DAY_MS
_SKILLS = """SELECT count(DISTINCT name) FROM items WHERE kind = ? AND bundle IN
    (SELECT bundle FROM json_each(?) CROSS JOIN loads ON session = value)"""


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


class Progress(Struct):
    """Progress toward a floor: the least data that a verdict needs."""

    measure: str
    have: int | None
    need: int
    met: bool
    projected: datetime | None
    """None once it is met, and where there is no pace to go by."""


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


class History:
    """The sessions and memories, read once for all registrations, from `since_ms` on."""

    def __init__(self, db: Connection, stores: Stores, now_ms: int, since_ms: int = 0) -> None:
        self.db, self.stores = db, stores
        self.everyone = population.candidates(db, since_ms)
        self.now_ms = max(now_ms, self.everyone[-1].member.started_ms if self.everyone else 0)
        self._selections: dict[object, Selection] = {}

    @functools.cached_property
    def memories(self) -> list[Memory]:
        return list(memories.dated(self.db).values())

    def after(self, wanted: Population, at_ms: int) -> Selection:
        key = wanted.modes, wanted.needs, at_ms
        if key not in self._selections:
            self._selections[key] = population.select(self.everyone, wanted, at_ms)
        return self._selections[key]


class Accrual:
    """What one registration has collected so far."""

    def __init__(self, history: History, registration: Registration) -> None:
        self._history, self._spec = history, registration.spec
        self.selection = history.after(self._spec.population, registration.at_ms)
        self._members = [one.member for one in self.selection.judged]
        self._counts = population.measure(self._members)
        self._ripeness = Ripeness(self._spec.population, registration.at_ms)

    def progress(self, name: str, *, at_a_glance: bool = False) -> Progress:
        need = self._spec.floors[name]
        have: int | None
        if name in self._counts:
            have = self._counts[name]
        elif name == "files":
            have = len(self._ripeness.ripe(self._history.memories, self._timeline))
        elif name == "t1_objects":
            have = self._t1_objects()
        else:
            have = self._notes(need, at_a_glance)
        if have is None or have >= need:
            return Progress(name, have, need, have is not None, None)
        at_ms = self._projected_ms(name, have, need)
        is_in_sight = at_ms is not None and at_ms < self._history.now_ms + _HORIZON_MS
        return Progress(name, have, need, False, moment_of(at_ms) if is_in_sight else None)

    @functools.cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._members)

    @functools.cached_property
    def _recent(self) -> list[population.Member]:
        """The sessions that set the pace, including those from before the registration."""
        since_ms = self._history.now_ms - PACE_DAYS * DAY_MS
        return [one.member for one in self._history.after(self._spec.population, since_ms).judged]

    def _t1_objects(self) -> int:
        sessions = json.dumps([member.session for member in self._members])
        (skills,) = self._history.db.execute(_SKILLS, (Kind.SKILL, sessions)).fetchone()
        dated = [(m.folder, m.created_ms) for m in self._history.memories if m.created_ms]
        return int(skills) + sum(self._timeline.later(*one) > 0 for one in dated)

    def _notes(self, need: int, at_a_glance: bool) -> int | None:
        """At a glance it counts only in the busiest projects, and opens or dates no note."""
        from gauged.research.studies import notes

        db, stores, have = self._history.db, self._history.stores, 0
        sessions = Counter(one.project for one in self.selection.judged if one.project)
        if not at_a_glance:
            listed = notes.listed(db, stores, sessions)
            return sum(self._timeline.later(note.project, note.created_ms) > 0 for note in listed)
        busiest = [project for project, _ in sessions.most_common(_GLANCED_PROJECTS)]
        for _, paths in notes.paths_in(db, stores, busiest):
            have += len(paths)
            if have >= need:
                return have
        return have if len(busiest) == len(sessions) else None

    def _projected_ms(self, name: str, have: int, need: int) -> int | None:
        now_ms = self._history.now_ms
        if name == "months":
            return self._month_ms(need - have)
        if name in COSTLY or not self._recent:
            return None
        span_ms = max(DAY_MS, now_ms - self._recent[0].started_ms)
        if name == "files":
            return self._ripe_ms(need, span_ms)
        if name == "sessions":
            return now_ms + (need - have) * span_ms // len(self._recent)
        recent = {member.project for member in self._recent}
        older = {m.project for m in self._members if m.started_ms < self._recent[0].started_ms}
        gained = len(recent - older - {None})
        return now_ms + (need - have) * span_ms // gained if gained else None

    def _month_ms(self, missing: int) -> int:
        """The first day of the month in which the floor on months is met."""
        now = datetime.fromtimestamp(self._history.now_ms / 1000, UTC)
        has_this_one = bool(self._members) and self._members[-1].month == f"{now:%Y-%m}"
        years, month = divmod(now.month - 1 + missing - (not has_this_one), 12)
        first = datetime(min(now.year + years, 9999), month + 1, 1, tzinfo=UTC)
        return max(self._history.now_ms, ms_of(first))

    def _ripe_ms(self, need: int, span_ms: int) -> int | None:
        """When enough memories will be old enough to judge, at each project's recent pace."""
        now_ms, wanted, recent = self._history.now_ms, self._spec.population, Timeline(self._recent)
        ripening, new = [], 0
        for memory in self._history.memories:
            missing = max(0, wanted.memory_sessions - memory.eligible(self._timeline))
            pace = recent.later(memory.folder, 0)
            if memory.is_index_known and memory.created_ms and (pace or not missing):
                enough_ms = now_ms + missing * span_ms // (pace or 1)
                ripening.append(max(enough_ms, self._ripeness.old_enough_ms(memory)))
                new += memory.created_ms > now_ms - span_ms
        ripening.sort()
        if len(ripening) >= need:
            return ripening[need - 1]
        if not new:
            return None
        written_ms = now_ms + (need - len(ripening)) * span_ms // new
        return max(written_ms + wanted.memory_days * DAY_MS, ripening[-1])


def summary(db: Connection, stores: Stores, now_ms: int) -> Summary | None:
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
        floor = _binding([accrual.progress(name) for name in names if name not in COSTLY])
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
        said = "Some studies have stopped collecting, because this release counts differently"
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
    looks, last = registry.looks_at(history.stores.ledger, registration), _binding(floors)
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


def _binding(floors: list[Progress]) -> Progress | None:
    """The unmet floor that should be met last, or failing a date the one furthest from met."""
    unmet = [floor for floor in floors if not floor.met]
    dated = [(floor.projected, n) for n, floor in enumerate(unmet) if floor.projected]
    undated = [floor for floor in unmet if not floor.projected]
    # The calendar by itself says nothing of when a study will have its data.
    if undated and all(unmet[n].measure == "months" for _, n in dated):
        return min(undated, key=lambda floor: (floor.have or 0) / (floor.need or 1))
    return unmet[max(dated)[1]] if dated else None
