"""Everything on record about one item: its history, and the lines behind each figure."""

from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from gauged.advice import numbering
from gauged.advice.adviser import Advice, Adviser, Withheld
from gauged.advice.applied import APPLIED
from gauged.advice.changes import markers
from gauged.core.costs import Cost
from gauged.core.errors import GaugedError
from gauged.core.steps import PLUGIN, SERVER, Kind, Mode
from gauged.core.window import Window, moment_of
from gauged.gauges.measures import boot_items
from gauged.gauges.measures.memory_flags import Flag, flagged, flags
from gauged.gauges.measures.memory_history import MemoryHistory, MemoryRow
from gauged.gauges.measures.stacks import COMMAND
from gauged.gauges.why import traffic
from gauged.gauges.why.subjects import Subject, find_subject, label_of
from gauged.index import tables
from gauged.index.queries import trail
from gauged.index.queries.boots import loads_so_far
from gauged.index.queries.contents import Entry
from gauged.index.queries.ever_used import AMBIGUOUS
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import Outcome, outcome
from gauged.index.queries.sessions import title_of
from gauged.index.queries.trail import Line, Spot, Trail
from gauged.index.queries.use import Use, UseRow
from gauged.index.queries.view import View
from gauged.index.scope import Filter

_ADVISED = (Kind.SKILL, Kind.AGENT, Kind.MCP_TOOL, SERVER, PLUGIN)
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
    title: str | None = None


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
    results: traffic.Traffic | None = None
    """What came back from it. `tokens` and `carried` are those of its listing, or its loads."""
    inputs: traffic.Traffic | None = None
    subagents: traffic.Traffic | None = None
    flags: list[Flag] = []


def ask(view: View, typed: str, most: int) -> Why:
    """`typed` names an item, or is the number of a line of advice that has been shown."""
    if not (typed.isascii() and typed.isdigit() and len(typed) < 6):
        why = Inquiry(view, most).about(typed)
        if why.kind in _ADVISED and view.of_default_harness:
            why.withheld = Adviser(view).withheld((why.kind, why.name))
        return why
    if not view.of_default_harness:
        raise GaugedError(f"No advice is given on {view.harness.title}, so {typed} names none.")
    adviser, number = Adviser(view), int(typed)
    row = numbering.find(adviser, numbering.recall(adviser, number), number).advice
    # Advice cites the chances of its item that had the fewest.
    least = min(row.items, key=lambda item: item.uses.out_of)
    inquiry = Inquiry(view.of(Filter(mode=Mode(row.mode))), most)
    return replace(inquiry.about(label_of(least.kind, least.name, None)), advice=row)


class Inquiry:
    """`most` limits the lines that are fetched for each figure."""

    def __init__(self, view: View, most: int) -> None:
        self._view, self._most = view, most
        self._use = view.once(Use)
        self._uses = self._use.rows
        self._trail = Trail(view.db, view.stores)

    def about(self, typed: str) -> Why:
        texts = self._view.once(MemoryTexts)
        subject = find_subject(self._view, self._uses, texts, typed)
        row = next((r for r in self._uses if (r.kind, r.name) == subject[:2]), None)
        if subject.kind in (COMMAND, Kind.TOOL) and not row:
            why = Why(*subject, [], [], None, None, [])
        else:
            why = self._listed(subject, row) if row else self._loaded(subject, texts)
        flows = traffic.flows_of(self._view, subject, self._most, self._trail)
        why.results, why.inputs, why.subagents = flows
        why.history += self._changes({subject.name, subject.path})
        why.history.sort(key=lambda event: event.at.timestamp() if event.at else 0)
        for event in why.history:
            event.title = event.session and title_of(self._view.db, event.session)
        why.reuse = list(self._echoes(subject.path or subject.name))
        self._trail.fill()
        return why

    def _changes(self, names: set[str | None]) -> list[Event]:
        """Changes made through gauged. The journal is asked first, since markers are slow."""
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
        for spot, name, route in self._use.uses_of(key):
            routes[route].append(spot)
            names.add(name)
        sessions = sum(one.evidence is not None for one in self._view.scope.sessions.values())
        method = "Those whose recorded or reconstructed listing held it."
        offered = self._figure("Sessions offered", method, offers, names)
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
        used = sorted((spot for spots in routes.values() for spot in spots), key=_order)
        history = self._versions(subject) or self._events("first offered", offers[:1])
        history += self._events("first used", used[:1]) + self._events("last used", used[1:][-1:])
        history += self._events("last offered", offers[1:][-1:])
        return Why(*subject, history, figures, row.tokens, row.carried, [], evidence=row.evidence)

    def _loaded(self, subject: Subject, texts: MemoryTexts) -> Why:
        loads, _ = self._loads(lambda entry: label_of(*entry[:3]) == subject.label)
        names = {subject.path or subject.name}
        method = "At a boot or in mid-session, where that is recorded or reconstructed."
        figures = [self._figure("Loads", method, loads, names)]
        memory = texts.by_path.get(subject.path or "")
        written = memory.writes if memory else []
        writes = sorted((Spot(one.at_ms, one.session, one.place) for one in written), key=_order)
        if subject.path:
            figures += self._reads(subject.path, {spot.session for spot in writes})
        if writes:
            figures.append(self._figure("Writes", "Write, Edit and shell calls.", writes, names))
        if used := self._view.scope.facts(tables.LiteralUse, name=subject.path):
            spots = [Spot(one.at_ms, session, one.place) for session, one in used]
            method = "Each wrote a command, path or name of it before anything else had shown that."
            literals = {one.literal for _, one in used}
            figures.append(self._figure("Sessions that used a literal", method, spots, literals))
        loaded = boot_items.items(self._view)
        same = [row for row in loaded if label_of(row.kind, row.name, row.path) == subject.label]
        tokens, carried = (same[0].tokens, same[0].carried) if same else (None, None)
        why = Why(*subject, self._versions(subject), figures, tokens, carried, [])
        if memory:
            history = self._view.once(MemoryHistory)
            why.memory = next((r for r in flagged(self._view) if r.path == subject.path), None)
            why.flags = [one for one in self._view.once(flags) if one.path == subject.path]
        if why.memory:
            first = "already there" if why.memory.written_evidence == "first seen" else "written"
            why.history = [
                Event(v.at, _sized("changed" if n else first, v.chars, v.evidence), v.session)
                for n, v in enumerate(why.memory.versions)
            ]
            why.history += [
                Event(moment_of(one.at_ms), f"first came back: {one.route}")
                for one in history.returns_of(why.memory.path)[:1]
            ]
        return why

    def _reads(self, path: str, writers: set[int]) -> Iterator[Figure]:
        reads: dict[str, list[Spot]] = {kind: [] for kind in _READS}
        for session, read in self._view.scope.facts(tables.Read, path=path):
            spot = Spot(read.at_ms, session, read.place)
            reads[outcome(read, by_writer=session in writers)].append(spot)
        for kind, spots in reads.items():
            if spots or kind == Outcome.READ:
                names = {path, path.rpartition("/")[2]}
                yield self._figure(*_READS[kind], sorted(spots, key=_order), names)
        if cited := self._view.scope.facts(tables.Citation, path=path):
            spots = [Spot(one.at_ms, session, one.place) for session, one in cited]
            method = "Replies that named it as a source, which is the model's own claim."
            yield self._figure("Citations", method, spots, {path.rpartition("/")[2]})

    def _echoes(self, name: str) -> Iterator[Echo]:
        """The latest first."""
        found = self._view.scope.facts(tables.Reuse, name=name)
        found.sort(key=lambda pair: (-(pair[1].at_ms or 0), pair[0]))
        for session, echo in found[: self._most]:
            words = echo.words.split()
            pick = trail.holding(words)
            delivered = Spot(None, session, echo.delivered) if echo.delivered else None
            yield Echo(
                echo.channel,
                "tool input" if echo.in_tool_input else "reply",
                trail.stretch(self._view.text(echo.text), words) or echo.words,
                self._trail.line(Spot(echo.at_ms, session, echo.place), pick),
                delivered and self._trail.line(delivered, pick),
            )

    def _loads(self, is_ours: Callable[[Entry], bool]) -> tuple[list[Spot], set[str]]:
        """Oldest first, with the names that it was loaded under."""
        loads = loads_so_far(self._view.scope)
        ours = {
            bundle: [e.name for e in self._view.entries(bundle) if e.is_held and is_ours(e)]
            for bundle in {load.bundle for load in loads}
        }
        spots = [Spot(load.at_ms, load.session, load.place) for load in loads if ours[load.bundle]]
        return spots, {name for names in ours.values() for name in names}

    def _figure(self, name: str, method: str, spots: list[Spot], names: set[str]) -> Figure:
        pick = trail.about(*names)
        lines = [self._trail.line(spot, pick) for spot in spots[::-1][: self._most]]
        return Figure(name, len(spots), method, lines)

    def _versions(self, subject: Subject) -> list[Event]:
        return [
            Event(v.first_at, _sized(v.change, v.chars, v.evidence), v.session)
            for v in boot_items.versions_of(self._view, subject)
        ]

    def _events(self, what: str, spots: list[Spot]) -> list[Event]:
        lines = [self._trail.line(spot) for spot in spots]
        return [Event(line.at, what, line.session) for line in lines]


def _order(spot: Spot) -> tuple[int, int, int]:
    return spot.at_ms or 0, spot.session, spot.place


def _sized(change: str, chars: int, evidence: str) -> str:
    return f"{change}: {chars:,} characters ({evidence})"
