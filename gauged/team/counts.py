"""One project's history as daily counts. These structs are all that ever leaves the machine."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from uuid import UUID

import msgspec
from msgspec import Struct

from gauged.core.costs import Cost
from gauged.core.items import Key
from gauged.core.steps import Kind
from gauged.index import tables
from gauged.index.queries.boots import loads_so_far, waiting_bundles
from gauged.index.queries.contents import Entry
from gauged.index.queries.sessions import usage
from gauged.index.queries.use import Use
from gauged.index.queries.view import View
from gauged.system.projects import own_copy
from gauged.team.repository import CheckedIn

_FILES = (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE)
DayKey = tuple[date, str]


class ItemDay(Struct):
    kind: str
    name: str
    offered: int | None
    used: int | None
    """Sessions, like `offered`. A rule with `paths` is used where a path matched."""
    uses: int | None
    carried_tokens: float | None
    unpriced_tokens: float
    dollars: float | None


class Day(Struct):
    day: date
    mode: str
    sessions: int
    requests: int | None
    tokens: int | None
    items: list[ItemDay]
    digest: str = ""


class Counts(Struct):
    machine: UUID
    clone: UUID
    marks: list[str]
    name: str | None
    days: list[Day]


@dataclass
class _FileUse:
    """An instruction file's sessions, as masks of `Use.bits`."""

    loaded: int = 0
    waiting: int = 0
    """It is a rule with `paths`, and these sessions had it."""


def days(view: View, checked_in: CheckedIn, listed: set[Key]) -> list[Day]:
    """The scope is one project's whole history. A session counts on the UTC day that it began."""
    return _Counter(view, checked_in, listed).days()


class _Counter:
    def __init__(self, view: View, checked_in: CheckedIn, listed: set[Key]) -> None:
        self._view, self._sessions, self._use = view, view.scope.sessions, view.once(Use)
        self._paths, self._shared = checked_in.paths, checked_in.items | listed
        self._members: dict[tuple[int, str | None], list[tuple[Key, Entry]]] = {}
        self._days = {key: _day_of(session) for key, session in self._sessions.items()}
        self._files: dict[Key, _FileUse] = defaultdict(_FileUse)
        for load in loads_so_far(view.scope):
            for key in self._files_in(load.bundle, load.session):
                self._files[key].loaded |= self._use.bits[load.session]
        for session, bundle in waiting_bundles(view.scope):
            for key in self._files_in(bundle, session):
                self._files[key].waiting |= self._use.bits[session]
        self._carried: dict[tuple[DayKey, Key], Cost] = defaultdict(Cost)
        for (session, bundle, model), per_token in view.paid("session, bundle").items():
            for key, entry in self._shared_in(bundle, session):
                cost = self._carried[self._days[session], key]
                cost.add(per_token, view.tokens(entry.text, model))

    def days(self) -> list[Day]:
        by_day, used = defaultdict(list), usage(self._view.scope)
        for session, day in self._days.items():
            by_day[day].append(session)
        found = []
        for day, keys in sorted(by_day.items()):
            evidence = [self._sessions[key].evidence for key in keys]
            requests = sum(used[key].requests for key in keys if key in used)
            tokens = [
                n for key in keys if key in used and (n := used[key].tokens.total) is not None
            ]
            counts = Day(
                *day,
                sessions=len(evidence) - evidence.count(None),
                requests=None if set(evidence) == {"hooks"} else requests,
                tokens=sum(tokens) if tokens else None,
                items=list(self._items(day, keys)),
            )
            counts.digest = _digest(counts)
            found.append(counts)
        return found

    def _files_in(self, bundle: int, session: int) -> list[Key]:
        return [key for key, entry in self._shared_in(bundle, session) if entry.kind in _FILES]

    def _shared_in(self, bundle: int, session: int) -> list[tuple[Key, Entry]]:
        cwd = self._sessions[session].cwd
        if (bundle, cwd) not in self._members:
            entries = (entry for entry in self._view.entries(bundle) if entry.is_held)
            self._members[bundle, cwd] = [(key, e) for e in entries for key in self._keys(e, cwd)]
        return self._members[bundle, cwd]

    def _keys(self, entry: Entry, cwd: str | None) -> set[Key]:
        if entry.kind not in _FILES:
            return self._shared.intersection(self._use.keys_of(entry))
        project = self._view.scope.filter.project
        # A path outside the project keeps its leading slash, and so is never among those tracked.
        path = own_copy(project, cwd, entry.path or "").removeprefix(f"{project}/")
        return {(entry.kind, path)} if path in self._paths else set()

    def _items(self, day: DayKey, sessions: list[int]) -> Iterator[ItemDay]:
        among = sum(self._use.bits[session] for session in sessions)
        for key in sorted({*self._files, *self._shared.intersection(self._use.tallies)}):
            uses = None
            if file := self._files.get(key):
                offered, used = (file.loaded | file.waiting) & among, file.loaded & among
                on_record, shows_use = True, bool(file.waiting & among)
            else:
                tally = self._use.tallies[key]
                offered, used = tally.offered & among, tally.used & among
                on_record, shows_use = self._use.is_on_record(key, among), True
                uses = sum(tally.uses_by_session[session] for session in sessions) if used else 0
            if offered or used:
                cost = self._carried[day, key]
                yield ItemDay(
                    *key,
                    offered=offered.bit_count() if on_record else None,
                    used=used.bit_count() if shows_use else None,
                    uses=uses,
                    carried_tokens=round(cost.total, 3) if on_record else None,
                    unpriced_tokens=round(cost.unpriced, 3),
                    dollars=None if cost.dollars is None else round(cost.dollars, 8),
                )


def _day_of(session: tables.Session) -> DayKey:
    return datetime.fromtimestamp((session.started_ms or 0) / 1000, UTC).date(), session.mode


def _digest(day: Day) -> str:
    """Without the estimates, which move a little with every new fit of the tokens."""
    items = [(item.kind, item.name, item.offered, item.used, item.uses) for item in day.items]
    exact = msgspec.json.encode([day.sessions, day.requests, day.tokens, items])
    return hashlib.sha256(exact).hexdigest()[:16]
