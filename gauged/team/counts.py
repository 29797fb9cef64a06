"""One project's history as daily counts. These structs are all that ever leaves the machine."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from uuid import UUID

import msgspec
from msgspec import Struct

from gauged.core.costs import Cost
from gauged.core.steps import Kind
from gauged.gauges.use import Key, Use
from gauged.index.queries.contents import Entry
from gauged.index.queries.costs import CARRIED, TARIFF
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
    """With `offered`: sessions. For a rule with `paths`, those in which a path matched."""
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
class _Tally:
    offered: set[int] = field(default_factory=set)
    used: set[int] = field(default_factory=set)
    uses: int = 0
    waited: bool = False
    carried: Cost = field(default_factory=Cost)


def days(view: View, checked_in: CheckedIn, listed: set[Key]) -> list[Day]:
    """The scope is one project's whole history. A session counts on the UTC day that it began."""
    return _Counter(view, checked_in, listed).days()


class _Counter:
    def __init__(self, view: View, checked_in: CheckedIn, listed: set[Key]) -> None:
        self._view, self._rows, self._use = view, view.scope.rows, Use(view)
        self._paths, self._shared = checked_in.paths, checked_in.items | listed
        self._days: dict[int, DayKey] = {}
        self._cwds: dict[int, str | None] = {}
        for session, at_ms, mode, cwd in self._rows(
            "SELECT session, ifnull(started_ms, 0), mode, cwd FROM scope"
        ):
            self._days[session] = datetime.fromtimestamp(at_ms / 1000, UTC).date(), mode
            self._cwds[session] = cwd
        self._tallies: dict[DayKey, dict[Key, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
        self._members: dict[tuple[int, str | None], list[tuple[Key, Entry]]] = {}

    def days(self) -> list[Day]:
        self._count_offers()
        self._count_uses()
        self._count_carriage()
        found = {
            key: Day(*key, 0, None, None, self._items(key)) for key in set(self._days.values())
        }
        for session, evidence, requests, tokens in self._rows(
            "SELECT session, evidence, count(number), sum(input + cache_creation + cache_read"
            " + output) FROM scope LEFT JOIN requests USING (session) GROUP BY 1"
        ):
            day = found[self._days[session]]
            day.sessions += evidence is not None
            if evidence != "hooks":
                day.requests = (day.requests or 0) + requests
            if tokens is not None:
                day.tokens = (day.tokens or 0) + tokens
        for day in found.values():
            day.digest = _digest(day)
        return [found[key] for key in sorted(found)]

    def _count_offers(self) -> None:
        for session, bundle, is_waiting in self._rows(
            "SELECT DISTINCT session, bundle, 0 FROM scope CROSS JOIN loads USING (session)"
            " UNION ALL SELECT session, bundle, 1 FROM scope CROSS JOIN waiting USING (session)"
        ):
            for key, _ in self._shared_in(bundle, session):
                tally = self._tallies[self._days[session]][key]
                tally.offered.add(session)
                tally.waited |= bool(is_waiting)
                tally.used.update([session] if key[0] in _FILES and not is_waiting else [])

    def _count_uses(self) -> None:
        for session, kind, name, _, count, _ in self._use.counted():
            for key in self._shared.intersection(self._use.keys_of_use(kind, name, session)):
                tally = self._tallies[self._days[session]][key]
                tally.used.add(session)
                tally.uses += count

    def _count_carriage(self) -> None:
        rows = self._rows(
            f"SELECT session, bundle, {CARRIED} FROM scope CROSS JOIN carried t USING (session)"
            f" GROUP BY 1, 2, {TARIFF}"
        )
        for (session, bundle, model), per_token in self._view.meter.priced(rows).items():
            for key, entry in self._shared_in(bundle, session):
                tally = self._tallies[self._days[session]][key]
                tally.carried.add(per_token, self._view.tokens(entry.text, model))

    def _shared_in(self, bundle: int, session: int) -> list[tuple[Key, Entry]]:
        cwd = self._cwds[session]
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

    def _items(self, day: DayKey) -> list[ItemDay]:
        found = []
        for (kind, name), tally in sorted(self._tallies[day].items()):
            cost, is_file = tally.carried, kind in _FILES
            on_record = tally.offered or self._use.has_listing(kind, tally.used)
            found.append(
                ItemDay(
                    kind,
                    name,
                    offered=len(tally.offered) if on_record else None,
                    used=None if is_file and not tally.waited else len(tally.used),
                    uses=None if is_file else tally.uses,
                    carried_tokens=round(cost.total, 3) if on_record else None,
                    unpriced_tokens=round(cost.unpriced, 3),
                    dollars=None if cost.dollars is None else round(cost.dollars, 8),
                )
            )
        return found


def _digest(day: Day) -> str:
    """Without the estimates, which move a little with every new fit of the tokens."""
    items = [(item.kind, item.name, item.offered, item.used, item.uses) for item in day.items]
    exact = msgspec.json.encode([day.sessions, day.requests, day.tokens, items])
    return hashlib.sha256(exact).hexdigest()[:16]
