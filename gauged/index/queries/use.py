"""For each skill, agent, tool, MCP server and plugin: offered how often, and used how often?"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from gauged.core import items
from gauged.core.costs import Cost
from gauged.core.items import Key
from gauged.core.privacy import Own, Term
from gauged.core.rates import Rate, rate
from gauged.core.steps import CATALOGS, PLUGIN, SERVER, Kind
from gauged.core.window import moment_of
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.ever_used import AMBIGUOUS, EverUsed
from gauged.index.queries.trail import Spot
from gauged.index.queries.view import View
from gauged.index.scope import IN_WINDOW, within

_USED_SINCE = """
SELECT kind, name FROM uses WHERE ifnull(at_ms, 0) BETWEEN :cutoff AND :until
UNION SELECT 'tool', tool FROM calls WHERE ifnull(at_ms, 0) BETWEEN :cutoff AND :until
AND session IN (SELECT session FROM sessions WHERE ifnull(ended_ms, 0) >= :cutoff)"""


class UseRow(Struct):
    kind: Own
    name: str
    origin: Term | None
    owner: str | None
    form: Term | None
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
    use_rate: dict[Own, Rate]
    """By mode: of the sessions that were offered it, those that used it."""
    evidence: Own | None = None
    """`recorded`, `counted` by Claude Code alone, or `ambiguous`: a used name fits others too."""


class _Offer(NamedTuple):
    at_ms: int
    entry: Entry
    model: str | None


class Tally(Struct):
    """One item's offers and uses. Sets of sessions are masks of `Use.bits`, for quick unions."""

    offered: int = 0
    used: int = 0
    routes: Counter[str] = field(default_factory=Counter)
    uses_by_session: Counter[int] = field(default_factory=Counter)
    members: dict[Key, _Offer] = field(default_factory=dict)
    """The last offer of each item that it consists of."""


def offered_in(contents: Contents, holders: Mapping[int, int]) -> dict[Entry, int]:
    """Which contexts were offered each listed item? `holders` has a bit mask for each bundle."""
    offered: dict[Entry, int] = defaultdict(int)
    for bundle, mask in holders.items():
        for entry in contents.entries(bundle):
            if entry.kind in CATALOGS and entry.is_held:
                offered[entry] |= mask
    return offered


class Use:
    """The one count of offers and uses. The tables, `why` and a team's counts all read it."""

    def __init__(self, view: View) -> None:
        self._view = view
        sessions = view.scope.sessions
        self.bits = {key: 1 << number for number, key in enumerate(sessions)}
        self._modes: dict[str, int] = defaultdict(int)
        for key, session in sessions.items():
            self._modes[session.mode] |= self.bits[key]
        self._sees_typing = any(session.evidence != "hooks" for session in sessions.values())
        self.tallies: dict[Key, Tally] = defaultdict(Tally)
        self._recorded: dict[str, int] = defaultdict(int)
        self.ever = EverUsed(view.db, view.stores.trees)
        self.last_used = self.ever.last_ms
        self._count_offers()
        self._count_uses()

    @functools.cached_property
    def rows(self) -> list[UseRow]:
        """The most used first, and among the unused the costliest."""
        costs: dict[Key, Cost] = defaultdict(Cost)
        for entry, cost in self._view.carried.items():
            for key in self.keys_of(entry):
                costs[key].add(cost)
        rows = [self._row(key, tally, costs[key]) for key, tally in self.tallies.items()]
        return sorted(rows, key=lambda r: (-r.used, -(r.carried.total if r.carried else 0), r.name))

    @staticmethod
    def own_key(entry: Entry) -> Key:
        is_instructions = entry.kind == Kind.MCP_INSTRUCTIONS
        return (SERVER, entry.owner or "") if is_instructions else (entry.kind, entry.name)

    def is_on_record(self, key: Key, among: int = -1) -> bool:
        """Among these sessions: was it offered, or used by one whose offers are on record?"""
        tally, kind = self.tallies[key], key[0]
        with_listing = self._recorded[Kind.TOOL if kind in (SERVER, Kind.MCP_TOOL) else kind]
        return bool(among & (tally.offered | tally.used & with_listing))

    def used_since(self, cutoff_ms: int) -> set[Key]:
        """What any session used, from then to the end of the window."""
        rows = self._view.scope.rows(_USED_SINCE, cutoff=cutoff_ms)
        return {key for kind, name in rows for key in self._keys_of_use(kind, name)}

    def uses_of(self, key: Key) -> Iterator[tuple[Spot, str, str]]:
        """Where each use in the window stands, the name that it went by, and its route."""
        for at_ms, session, place, kind, name, route in self._view.scope.rows(
            f"SELECT at_ms, session, place, kind, t.name, route FROM {within('uses')} UNION ALL"
            f" SELECT at_ms, session, place, 'tool', tool, 'invoked' FROM {within('calls')}"
            " ORDER BY 1, 2, 3"
        ):
            meaning = self.ever.names.meaning(kind, name, session)
            if key in meaning.sure or key in meaning.possible:
                yield Spot(at_ms, session, place), name, route if key in meaning.sure else AMBIGUOUS

    def _row(self, key: Key, tally: Tally, cost: Cost) -> UseRow:
        members = list(tally.members.values())
        whole = key[0] in (SERVER, PLUGIN)
        entry = max(members, key=lambda one: one.at_ms).entry if members and not whole else None
        on_record = self.is_on_record(key)
        tokens = sum(self._view.tokens(e.text, model) for _, e, model in members)
        confirmed = any(e.origin == "plugin" or e.kind == Kind.MCP_TOOL for _, e, _ in members)
        evidence = self.ever.evidence.get(key)
        last_ms = None if evidence == AMBIGUOUS else self.last_used.get(key)
        return UseRow(
            *key,
            origin="plugin" if key[0] == PLUGIN and confirmed else entry and entry.origin,
            owner=None if whole else items.server_of(key[1]) or self.ever.names.plugin_of(key),
            form=entry and entry.form,
            offered=tally.offered.bit_count() if on_record else None,
            used=tally.used.bit_count(),
            invoked=tally.routes["invoked"],
            typed=tally.routes["typed"] if self._sees_typing else None,
            in_subagents=tally.routes["subagent"],
            read=tally.routes["read"],
            last_used_at=moment_of(last_ms or None),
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
            " WHERE b.key = l.boot AND ifnull(b.at_ms, -1) <= :until ORDER BY 3"
        ):
            sessions[bundle] |= self.bits[session]
            latest[bundle] = at_ms, model
        offered = offered_in(self._view, sessions)
        last: dict[Entry, _Offer] = {}
        for bundle in sorted(latest, key=lambda bundle: (latest[bundle][0], bundle)):
            at_ms, model = latest[bundle]
            held = (entry for entry in self._view.entries(bundle) if entry in offered)
            last |= {entry: _Offer(at_ms, entry, model) for entry in held}
        for offer in sorted(last.values(), key=lambda offer: offer.at_ms):
            entry = offer.entry
            for key in self.keys_of(entry):
                self.tallies[key].offered |= offered[entry]
                if entry.form != "on_demand":
                    self.tallies[key].members[entry.kind, entry.name] = offer
        for session, unknown in self._view.scope.rows(
            "SELECT session, unknown FROM scope CROSS JOIN boots USING (session) WHERE number = 0"
        ):
            for kind in {Kind.SKILL, Kind.AGENT, Kind.TOOL} - set(unknown.split()):
                self._recorded[kind] |= self.bits[session]

    def _count_uses(self) -> None:
        for session, kind, name, route, count, in_subagents in self._view.scope.rows(
            f"SELECT session, kind, t.name, route, count(*), sum(context > 0) FROM {within('uses')}"
            " GROUP BY 1, 2, 3, 4 UNION ALL"
            " SELECT session, 'tool', tool, 'invoked', count(*), sum(context > 0) FROM calls"
            f" WHERE session IN (SELECT session FROM scope) AND {IN_WINDOW} GROUP BY 1, 3"
        ):
            for key in self._keys_of_use(kind, name, session):
                tally = self.tallies[key]
                tally.used |= self.bits[session]
                tally.uses_by_session[session] += count
                tally.routes[route] += count
                tally.routes["subagent"] += in_subagents

    def keys_of(self, entry: Entry) -> list[Key]:
        return self.ever.names.with_owners(self.own_key(entry)) if entry.kind in CATALOGS else []

    def _keys_of_use(self, kind: str, name: str, session: int | None = None) -> list[Key]:
        return self.ever.names.meaning(kind, name, session).sure
