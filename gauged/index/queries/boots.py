"""What the contexts in a scope held: the common ground of the gauges on boots and use."""

import functools
from collections import defaultdict
from typing import Any, NamedTuple

import msgspec

from gauged.core.costs import Cost
from gauged.core.prices import TARIFF
from gauged.core.steps import Kind
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.costs import CARRIED
from gauged.index.scope import Scope, within

SAID = (Kind.FILE, Kind.SKILL_BODY)
"""A mentioned file and a typed skill's body are part of what was said, and not of a boot."""
_BUNDLES = msgspec.msgpack.Decoder(tuple[int, ...])


class Boot(NamedTuple):
    session: int
    number: int
    session_name: str
    project: str | None
    mode: str
    context: int
    place: int
    at_ms: int | None
    cause: str
    version: str | None
    model: str | None
    first_tokens: int | None
    requests: int
    conversation: bytes
    packed_bundles: bytes
    evidence: str
    unknown: str
    carried_tokens: int
    repeated_chars: int
    superseded_chars: int

    @property
    def bundles(self) -> tuple[int, ...]:
        """What its first request held."""
        return _BUNDLES.decode(self.packed_bundles)

    @property
    def is_start(self) -> bool:
        """Fresh, and with a first request. A fork begins with a history."""
        return self.cause == "session" and bool(self.first_tokens)


class Load(NamedTuple):
    number: int
    place: int
    at_ms: int | None
    bundle: int
    evidence: str
    at_boot: bool
    pushed: bool


BOOT_COLUMNS = (
    "s.session, t.number, s.name, project, mode, context, place, at_ms, cause, t.version, model,"
    " first_tokens, requests, conversation, bundles, t.evidence, unknown, carried_tokens,"
    " repeated_chars, superseded_chars"
)


class Holdings(Contents):
    def __init__(self, scope: Scope, stores: Stores) -> None:
        super().__init__(scope.db, stores)
        self.scope = scope
        self._carriage: tuple[int | None, dict[int, list[Any]]] = None, {}

    @functools.cached_property
    def boots(self) -> list[Boot]:
        """Those that began in the window, oldest first."""
        query = f"SELECT {BOOT_COLUMNS} FROM {within('boots')} ORDER BY at_ms, s.name, t.number"
        return [Boot(*row) for row in self.scope.rows(query)]

    @functools.cached_property
    def boots_in_use(self) -> list[Boot]:
        """Those too that began earlier, and that a request of the window carried."""
        rows = self.scope.rows(
            f"SELECT {BOOT_COLUMNS} FROM scope s CROSS JOIN boots t USING (session)"
            f" WHERE ifnull(at_ms, -1) < :since AND (session, number) IN"
            f" (SELECT session, boot FROM {within('boots_carried')}) ORDER BY at_ms, s.name, number"
        )
        return [*map(Boot._make, rows), *self.boots]

    def loads(self, boot: Boot) -> list[Load]:
        return self._loads.get((boot.session, boot.number)) or self._read_loads(boot)

    def carriage(self, session: int, load: int) -> list[tuple[str | None, Cost]]:
        """For each model, what carrying one token of the load cost."""
        if session != self._carriage[0]:
            self._carriage = session, defaultdict(list)
            query = f"SELECT load, {CARRIED} FROM carried t WHERE session = ? GROUP BY 1, {TARIFF}"
            rows = self.scope.db.execute(query, (session,)).fetchall()
            for (number, model), per_token in self.meter.priced(rows).items():
                self._carriage[1][number].append((model, per_token))
        return self._carriage[1][load]

    def cost_of(self, session: int, load: int, entry: Entry) -> Cost:
        cost = Cost()
        for model, per_token in self.carriage(session, load):
            cost.add(per_token, self.tokens(entry.text, model))
        return cost

    @functools.cached_property
    def carried(self) -> dict[Entry, Cost]:
        """What each version of each item cost in the window."""
        return self._by_entry(at_boot_only=False)

    @functools.cached_property
    def carried_from_boot(self) -> dict[Entry, Cost]:
        """The same, without what was loaded after a boot's first request."""
        return self._by_entry(at_boot_only=True)

    def _by_entry(self, *, at_boot_only: bool) -> dict[Entry, Cost]:
        costs: dict[Entry, Cost] = defaultdict(Cost)
        for (bundle, at_boot, model), per_token in self._per_token.items():
            for entry in self.entries(bundle) if at_boot or not at_boot_only else ():
                if entry.is_held and not (at_boot_only and entry.kind in SAID):
                    costs[entry].add(per_token, self.tokens(entry.text, model))
        return dict(costs)

    @functools.cached_property
    def _per_token(self) -> dict[tuple[Any, ...], Cost]:
        query = (
            f"SELECT bundle, at_boot, {CARRIED} FROM {within('carried')} GROUP BY 1, 2, {TARIFF}"
        )
        return self.meter.priced(self.scope.rows(query))

    @functools.cached_property
    def _loads(self) -> dict[tuple[int, int], list[Load]]:
        by_boot = defaultdict(list)
        for session, boot, *load in self.scope.rows(
            "SELECT session, boot, number, place, at_ms, bundle, l.evidence, at_boot, pushed"
            " FROM scope CROSS JOIN loads l USING (session)"
        ):
            by_boot[session, boot].append(Load(*load))
        return by_boot

    def _read_loads(self, boot: Boot) -> list[Load]:
        rows = self.scope.db.execute(
            "SELECT number, place, at_ms, bundle, evidence, at_boot, pushed FROM loads"
            " WHERE session = ? AND boot = ?",
            (boot.session, boot.number),
        )
        return list(map(Load._make, rows))
