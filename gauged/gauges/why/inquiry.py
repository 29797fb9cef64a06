"""Everything on record about one item: its history, and the lines behind each figure."""

from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct

from gauged.advice.adviser import Advice, Withheld
from gauged.advice.applied import APPLIED
from gauged.advice.changes.measure import markers
from gauged.core.costs import Cost
from gauged.core.steps import Kind
from gauged.core.window import Window, moment_of
from gauged.gauges import items
from gauged.gauges.memory import MemoryLedger, MemoryRow
from gauged.gauges.use import Use, UseRow
from gauged.gauges.why.subjects import Subject, find_subject, label_of
from gauged.index.queries import trail
from gauged.index.queries.contents import Entry
from gauged.index.queries.ever_used import AMBIGUOUS
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.trail import Line, Spot, Trail
from gauged.index.queries.view import View
from gauged.index.scope import within

_ROUTES = {
    "invoked": ("Calls by the model", "Tool calls that name it, in subagents too."),
    "typed": ("Times typed", "Commands that you typed."),
    "read": ("Reads of its files", "Reads that succeeded, @-mentions, and commands that name one."),
    "assigned": ("Runs with no call", "For a forked skill, or as the session's own agent."),
    "preloaded": ("Loads into a subagent", "By a subagent that is defined to load it."),
    AMBIGUOUS: ("Ambiguous uses", "By a name that fits this and something else."),
}
_READS = {
    "read": ("Reads", "They succeeded, prepared no edit, and were not by a memory's writer."),
    "edit": ("Reads before an edit", "The context went on to change the file, so it is no return."),
    "writer": ("Reads by its writers", "By a session that wrote to it, so it is no return."),
    "failed": ("Failed reads", "No text came back."),
}


class Figure(Struct):
    name: str
    value: int | None
    method: str
    lines: list[Line]
    """The latest of those that it counts."""
    out_of: int | None = None
    """Sessions in the selection, for a figure that counts sessions."""


class Event(Struct):
    at: datetime | None
    what: str
    session: str | None = None


class Echo(Struct):
    channel: str
    where: str
    passage: str
    """As it stands in the item."""
    echo: Line
    delivered: Line | None


class Why(Struct):
    kind: str
    name: str
    path: str | None
    history: list[Event]
    figures: list[Figure]
    tokens: int | None
    carried: Cost | None
    reuse: list[Echo]
    memory: MemoryRow | None = None
    advice: Advice | None = None
    evidence: str | None = None
    """As in the tables of use."""
    withheld: Withheld | None = None


class Inquiry:
    """`most` limits the lines that are fetched for each figure."""

    def __init__(self, view: View, now_ms: int, most: int) -> None:
        self._view, self._now_ms, self._most = view, now_ms, most
        self._rows = view.scope.rows
        self._use = Use(view)
        self._uses = self._use.rows()
        self._trail = Trail(view.db, view.stores)

    def about(self, typed: str) -> Why:
        texts = MemoryTexts(self._view)
        subject = find_subject(self._view, self._uses, texts, typed)
        row = next((r for r in self._uses if (r.kind, r.name) == subject[:2]), None)
        why = self._listed(subject, row) if row else self._loaded(subject, texts)
        why.history += self._changes({subject.name, subject.path})
        why.history.sort(key=lambda event: event.at.timestamp() if event.at else 0)
        why.reuse = list(self._echoes(subject.path or subject.name))
        self._trail.fill()
        return why

    def behind(self, advice: Advice) -> Why:
        """The chances of its item that had the fewest, which are those that the advice cites."""
        least = min(advice.items, key=lambda item: item.uses.out_of)
        why = self.about(label_of(least.kind, least.name, None))
        why.advice = advice
        return why

    def _changes(self, names: set[str | None]) -> list[Event]:
        """Those made through gauged. The journal is asked first: markers read every start."""
        applied = APPLIED.entries(self._view.stores.ledger)
        if all(names.isdisjoint(entry.body.names) for entry in applied):
            return []
        return [
            Event(marker.at, marker.what)
            for marker in markers(self._view, Window())
            if marker.source != "noticed" and not names.isdisjoint(marker.names)
        ]

    def _listed(self, subject: Subject, row: UseRow) -> Why:
        key = subject.kind, subject.name
        offers, names = self._loads(lambda entry: key in self._use.keys_of(entry))
        offers = list({spot.session: spot for spot in reversed(offers)}.values())[::-1]
        routes: dict[str, list[Spot]] = {route: [] for route in _ROUTES}
        found = self._rows(
            f"SELECT at_ms, session, place, kind, t.name, route FROM {within('uses')} UNION ALL"
            f" SELECT at_ms, session, place, 'tool', tool, 'invoked' FROM {within('calls')}"
            " ORDER BY 1, 2, 3"
        )
        for at_ms, session, place, kind, name, route in found:
            meaning = self._use.ever.names.meaning(kind, name, session)
            if key in meaning.sure or key in meaning.possible:
                routes[route if key in meaning.sure else AMBIGUOUS].append(
                    Spot(at_ms, session, place)
                )
                names.add(name)
        (sessions,) = self._view.scope.row("SELECT count(evidence) FROM scope")
        offered = self._figure(
            "Sessions offered",
            "Those whose recorded or reconstructed listing held it.",
            offers,
            names,
        )
        offered.value, offered.out_of = row.offered, sessions
        figures = [offered] + [
            self._figure(*_ROUTES[route], spots, names)
            for route, spots in routes.items()
            if spots or route == "invoked" or (route == "typed" and subject.kind == Kind.SKILL)
        ]
        for figure in figures if row.typed is None else ():
            figure.value = None if figure.name == _ROUTES["typed"][0] else figure.value
        if counted := self._use.ever.counted[key]:
            method = "From .claude.json, in all time. It outlasts the transcripts."
            figures.append(Figure("Uses that Claude Code counted", counted, method, []))
        del routes[AMBIGUOUS]
        used = sorted((spot for spots in routes.values() for spot in spots), key=_time)
        history = self._versions(subject) or self._events("first offered", offers[:1])
        history += self._events("first used", used[:1]) + self._events("last used", used[1:][-1:])
        history += self._events("last offered", offers[1:][-1:])
        return Why(*subject, history, figures, row.tokens, row.carried, [], evidence=row.evidence)

    def _loaded(self, subject: Subject, texts: MemoryTexts) -> Why:
        loads, _ = self._loads(lambda entry: label_of(*entry[:3]) == subject.label)
        names = {subject.path or subject.name}
        method = "At a boot or in mid-session, where that is recorded or reconstructed."
        figures = [self._figure("Loads", method, loads, names)]
        query = (
            "SELECT at_ms, session, place FROM memory_writes WHERE path = :path ORDER BY 1, 2, 3"
        )
        writes = list(map(Spot._make, self._rows(query, path=subject.path)))
        if subject.path:
            figures += self._reads(subject.path, {spot.session for spot in writes})
        if writes:
            figures.append(self._figure("Writes", "Write, Edit and shell calls.", writes, names))
        same = [
            r for r in items.items(self._view) if label_of(r.kind, r.name, r.path) == subject.label
        ]
        tokens, carried = (same[0].tokens, same[0].carried) if same else (None, None)
        why = Why(*subject, self._versions(subject), figures, tokens, carried, [])
        if subject.path in texts.by_path:
            ledger = MemoryLedger(self._view, texts, self._now_ms)
            why.memory = next((row for row in ledger.rows if row.path == subject.path), None)
        if why.memory:
            first = "already there" if why.memory.written_evidence == "first seen" else "written"
            why.history = [
                Event(
                    v.at,
                    f"{'changed' if n else first}: {v.chars:,} characters ({v.evidence})",
                    v.session,
                )
                for n, v in enumerate(why.memory.versions)
            ]
            why.history += [
                Event(moment_of(one.at_ms), f"first came back: {one.route}")
                for one in ledger.returns_of(why.memory.path)[:1]
            ]
        return why

    def _reads(self, path: str, writers: set[int]) -> Iterator[Figure]:
        reads: dict[str, list[Spot]] = {outcome: [] for outcome in _READS}
        for *where, failed, edit in self._rows(
            "SELECT at_ms, session, place, ifnull(failed, 1), prepares_edit"
            f" FROM {within('reads')} AND path = :path ORDER BY 1, 2, 3",
            path=path,
        ):
            spot = Spot(*where)
            by_writer = "writer" if spot.session in writers else "read"
            reads["failed" if failed else "edit" if edit else by_writer].append(spot)
        for outcome, spots in reads.items():
            if spots or outcome == "read":
                yield self._figure(*_READS[outcome], spots, {path, path.rpartition("/")[2]})

    def _echoes(self, name: str) -> Iterator[Echo]:
        for at_ms, session, place, text, in_tool, channel, delivered, found in self._rows(
            "SELECT at_ms, session, place, text, in_tool_input, channel, delivered, words"
            f" FROM {within('echoes')} AND t.name = :item ORDER BY at_ms DESC, session, number"
            " LIMIT :most",
            item=name,
            most=self._most,
        ):
            words = found.split()
            pick = trail.holding(words)
            yield Echo(
                channel,
                "tool input" if in_tool else "reply",
                trail.stretch(self._view.text(text), words) or found,
                self._trail.line(Spot(at_ms, session, place), pick),
                delivered and self._trail.line(Spot(None, session, delivered), pick),
            )

    def _loads(self, is_ours: Callable[[Entry], bool]) -> tuple[list[Spot], set[str]]:
        """Oldest first, with the names that it was loaded under."""
        loads = self._rows(
            "SELECT at_ms, session, place, bundle FROM scope CROSS JOIN loads USING (session)"
            " WHERE ifnull(at_ms, -1) <= :until ORDER BY 1, 2, 3"
        )
        ours = {
            bundle: [e.name for e in self._view.entries(bundle) if e.is_held and is_ours(e)]
            for bundle in {load[3] for load in loads}
        }
        spots = [Spot(*load[:3]) for load in loads if ours[load[3]]]
        return spots, {name for names in ours.values() for name in names}

    def _figure(self, name: str, method: str, spots: list[Spot], names: set[str]) -> Figure:
        pick = trail.about(*names)
        lines = [self._trail.line(spot, pick) for spot in spots[::-1][: self._most]]
        return Figure(name, len(spots), method, lines)

    def _versions(self, subject: Subject) -> list[Event]:
        return [
            Event(v.first_at, f"{v.change}: {v.chars:,} characters ({v.evidence})", v.session)
            for v in items.versions_of(self._view, subject)
        ]

    def _events(self, what: str, spots: list[Spot]) -> list[Event]:
        lines = [self._trail.line(spot) for spot in spots]
        return [Event(line.at, what, line.session) for line in lines]


def _time(spot: Spot) -> int:
    return spot.at_ms or 0
