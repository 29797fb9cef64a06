"""For each skill, agent, tool, MCP server and plugin: offered how often, and used how often?"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct, field

from gauged.core import items
from gauged.core.costs import Cost
from gauged.core.rates import Rate, rate
from gauged.core.steps import CATALOGS, PLUGIN, SERVER, Kind
from gauged.core.window import moment_of
from gauged.index.queries.contents import Entry
from gauged.index.queries.ever_used import AMBIGUOUS, EverUsed
from gauged.index.queries.ever_used import Key as Key
from gauged.index.queries.view import View
from gauged.index.scope import IN_WINDOW, within


class UseRow(Struct):
    kind: str
    name: str
    origin: str | None
    owner: str | None
    form: str | None
    offered: int | None
    """Sessions. None if no session that used it has a record of what it was offered."""
    used: int
    """Sessions, by any route."""
    invoked: int
    """Calls by the model, in subagents too."""
    typed: int | None
    """None if no session left a transcript: typing fires no hook."""
    in_subagents: int
    read: int
    last_used_at: datetime | None
    """In all history, whatever the window."""
    ever_used: bool
    """False only if nothing points to a use."""
    tokens: int | None
    """What it added to the latest boot that offered it."""
    carried: Cost | None
    use_rate: dict[str, Rate]
    """By mode: of the sessions that were offered it, those that used it."""
    evidence: str | None = None
    """`recorded`, `counted` by Claude Code alone, or `ambiguous`: a used name fits others too."""


class _Tally(Struct):
    """Sets of sessions are bit masks, so that a union costs next to nothing."""

    offered: int = 0
    used: int = 0
    routes: Counter[str] = field(default_factory=Counter)
    members: dict[Key, tuple[int, Entry, str | None]] = field(default_factory=dict)
    """For each item that it consists of: when it was last offered, as what, and to which model."""


class Use:
    def __init__(self, view: View) -> None:
        self._view = view
        scope = view.scope
        sessions = scope.rows("SELECT session, mode FROM scope")
        self._bits = {session: 1 << number for number, (session, _) in enumerate(sessions)}
        self._modes: dict[str, int] = defaultdict(int)
        for session, mode in sessions:
            self._modes[mode] |= self._bits[session]
        self._sees_typing = bool(
            scope.rows("SELECT 1 FROM scope WHERE evidence IS NOT 'hooks' LIMIT 1")
        )
        self._tallies: dict[Key, _Tally] = defaultdict(_Tally)
        self._recorded: dict[str, int] = defaultdict(int)
        self.ever = EverUsed(view.db, view.stores.trees)
        self.last_used = self.ever.last_ms
        self._count_offers()
        self._count_uses()

    def rows(self) -> list[UseRow]:
        """The most used first, and among the unused the costliest."""
        costs: dict[Key, Cost] = defaultdict(Cost)
        for entry, cost in self._view.carried.items():
            for key in self.keys_of(entry):
                costs[key].add(cost)
        rows = [self._row(key, tally, costs[key]) for key, tally in self._tallies.items()]
        return sorted(rows, key=lambda r: (-r.used, -(r.carried.total if r.carried else 0), r.name))

    @staticmethod
    def own_key(entry: Entry) -> Key:
        is_instructions = entry.kind == Kind.MCP_INSTRUCTIONS
        return (SERVER, entry.owner or "") if is_instructions else (entry.kind, entry.name)

    def has_listing(self, kind: str, sessions: Iterable[int]) -> bool:
        """Is it on record, for any of these, what it was offered of this kind?"""
        return any(self._bits[session] & self._with_listing(kind) for session in sessions)

    def _with_listing(self, kind: str) -> int:
        return self._recorded[Kind.TOOL if kind in (SERVER, Kind.MCP_TOOL) else kind]

    def _row(self, key: Key, tally: _Tally, cost: Cost) -> UseRow:
        members = list(tally.members.values())
        entry = max(members, key=lambda member: member[0])[1] if members else None
        whole = key[0] in (SERVER, PLUGIN)
        on_record = tally.offered or tally.used & self._with_listing(key[0])
        tokens = sum(self._view.tokens(e.text, model) for _, e, model in members)
        confirmed = any(e.origin == "plugin" or e.kind == Kind.MCP_TOOL for _, e, _ in members)
        evidence = self.ever.evidence.get(key)
        return UseRow(
            *key,
            origin=("plugin" if key[0] == PLUGIN and confirmed else None)
            if whole
            else entry and entry.origin,
            owner=None if whole else items.server_of(key[1]) or self.ever.names.plugin_of(key),
            form=entry.form if entry and not whole else None,
            offered=tally.offered.bit_count() if on_record else None,
            used=tally.used.bit_count(),
            invoked=tally.routes["invoked"],
            typed=tally.routes["typed"] if self._sees_typing else None,
            in_subagents=tally.routes["subagent"],
            read=tally.routes["read"],
            last_used_at=None
            if evidence == AMBIGUOUS
            else moment_of(self.last_used.get(key) or None),
            ever_used=key in self.last_used,
            tokens=round(tokens) if on_record else None,
            carried=cost.rounded() if on_record else None,
            use_rate={
                mode: rate((tally.used & offered).bit_count(), offered.bit_count())
                for mode, sessions in sorted(self._modes.items())
                if (offered := tally.offered & sessions)
            },
            evidence=evidence,
        )

    def _count_offers(self) -> None:
        sessions: dict[int, int] = defaultdict(int)
        latest: dict[int, tuple[int, str | None]] = {}
        for session, bundle, at_ms, model in self._view.scope.rows(
            "SELECT session, bundle, ifnull(b.at_ms, 0), model FROM scope"
            " CROSS JOIN loads l USING (session) JOIN boots b USING (session)"
            " WHERE b.number = l.boot AND ifnull(b.at_ms, -1) <= :until ORDER BY 3"
        ):
            sessions[bundle] |= self._bits[session]
            latest[bundle] = at_ms, model
        offers: dict[Entry, tuple[int, int, str | None]] = {}
        for bundle, (at_ms, model) in sorted(
            latest.items(), key=lambda pair: (pair[1][0], pair[0])
        ):
            for entry in self._view.entries(bundle):
                if entry.kind in CATALOGS and entry.is_held:
                    offers[entry] = (offers.get(entry, (0,))[0] | sessions[bundle], at_ms, model)
        for entry, (offered, at_ms, model) in sorted(offers.items(), key=lambda pair: pair[1][1]):
            for key in self.keys_of(entry):
                self._tallies[key].offered |= offered
                if entry.form != "on_demand":
                    self._tallies[key].members[entry.kind, entry.name] = at_ms, entry, model
        for session, unknown in self._view.scope.rows(
            "SELECT session, unknown FROM scope CROSS JOIN boots USING (session) WHERE number = 0"
        ):
            for kind in {Kind.SKILL, Kind.AGENT, Kind.TOOL} - set(unknown.split()):
                self._recorded[kind] |= self._bits[session]

    def counted(self) -> list[tuple[int, str, str, str, int, int]]:
        """By session, kind, name and route: the uses in the scope, and those in subagents."""
        return self._view.scope.rows(
            f"SELECT session, kind, t.name, route, count(*), sum(context > 0) FROM {within('uses')}"
            " GROUP BY 1, 2, 3, 4 UNION ALL"
            " SELECT session, 'tool', tool, 'invoked', count(*), sum(context > 0) FROM calls"
            f" WHERE session IN (SELECT session FROM scope) AND {IN_WINDOW} GROUP BY 1, 3"
        )

    def _count_uses(self) -> None:
        for session, kind, name, route, count, in_subagents in self.counted():
            for key in self.keys_of_use(kind, name, session):
                tally = self._tallies[key]
                tally.used |= self._bits[session]
                tally.routes[route] += count
                tally.routes["subagent"] += in_subagents

    def keys_of(self, entry: Entry) -> list[Key]:
        return self.ever.names.with_wholes(self.own_key(entry)) if entry.kind in CATALOGS else []

    def keys_of_use(self, kind: str, name: str, session: int | None = None) -> list[Key]:
        return self.ever.names.meaning(kind, name, session).sure
