"""Each section of each instruction file: what it cost, and the sessions that show a trace of it."""

import functools
import posixpath
import re
from collections import Counter, defaultdict

from msgspec import Struct, field

from gauged.core.costs import Cost
from gauged.core.privacy import Own
from gauged.core.rates import Rate, rate
from gauged.core.steps import Kind
from gauged.core.tokens import pieces_of
from gauged.gauges.measures.in_force import ASSUMED, Held, InForce, as_read, text_on_disk
from gauged.gauges.measures.section_traces import COMMANDS, PATHS, WORDS, SessionTraces, Trace
from gauged.index.queries import spend
from gauged.index.queries.trail import Line, Trail
from gauged.index.queries.view import View
from gauged.parsing import outline
from gauged.parsing.named import Named, named_in
from gauged.parsing.rules.find import rules_in

COSTLY_TOKENS, ENOUGH_SESSIONS, FEW = 150, 10, 0.2
_KINDS = (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE)
_LATEST, _MOST_FOLDERS = 3, 3
_ALWAYS_APPLIES = re.compile(
    r"(?i)anti-?pattern|critical|important|never|forbidden|security|safety|style|principle|overview"
    r"|convention|guidelines|rules|quality|communicat|language|tone|before|always|every"
)
_WARNS = re.compile(
    r"\b(NEVER|MUST|ALWAYS|CRITICAL|IMPORTANT)\b|^\W*(Always|Never|Do not|Don't)\b", re.M
)


class TraceRow(Struct):
    by: Own
    what: str | None
    line: Line


class Suggestion(Struct):
    move_to: Own
    """`path rule` or `skill`."""
    paths: list[str]
    """For a path rule, its patterns."""


class SectionRow(Struct):
    path: str
    heading: str
    line: int | None = None
    """In today's file. None if that no longer has the section."""
    chars: int = 0
    tokens: int = 0
    """With `chars`, of its latest text."""
    carried: Cost | None = None
    sessions: int = 0
    assumed_sessions: int = 0
    unknown_sessions: int = 0
    traced: Rate = field(default_factory=lambda: rate(0, 0))
    """The sessions with any trace, of those that had it loaded."""
    traced_by: dict[Own, int] = {}
    commands: list[str] = []
    paths: list[str] = []
    """With `commands`, what it names."""
    suggestion: Suggestion | None = None
    latest_traces: list[TraceRow] = []


class _Tally(Struct):
    text: str = ""
    cost: Cost = field(default_factory=Cost)
    sessions: dict[int, str] = {}
    traces: dict[int, list[Trace]] = {}
    is_at_boot: bool = False


class SectionUse:
    def __init__(self, view: View) -> None:
        self._view, self._force = view, view.once(InForce)
        self._tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
        self._trail = Trail(view.db, view.stores)
        self._model = view.boots_in_use[-1].model if view.boots_in_use else None
        self._sections, self._named = functools.cache(_sections), functools.cache(named_in)
        self._tokens = functools.cache(
            lambda text, model: view.meter.fit(model).tokens(pieces_of(text))
        )
        own: dict[str | None, str] = {}
        for session in view.scope.sessions:
            held = [one for one in self._force.by_session[session] if one.kind in _KINDS]
            own |= {one.loaded_from: one.path for one in held}
            self._count(session, held)
        for entry, cost in view.carried.items():
            if entry.kind in _KINDS and entry.path in own and entry.text is not None:
                self._share(own[entry.path], as_read(view.text(entry.text)), cost)
        for path, item in self._force.today.items():
            for name, text in (
                self._sections(as_read(item.text)).items() if item.kind in _KINDS else ()
            ):
                self._tallies[path, name].text = text
        lines = functools.cache(_lines_today)
        self.rows = [
            self._row(*key, one, lines(key[0]).get(key[1])) for key, one in self._tallies.items()
        ]
        self.rows.sort(
            key=lambda r: (-(r.carried.total if r.carried else 0), -r.tokens, r.path, r.heading)
        )

    def _count(self, session: int, held: list[Held]) -> None:
        view = self._view
        traces = SessionTraces(view, session, held) if held else None
        for one in {(one.path, one.text): one for one in reversed(held)}.values():
            for name, text in self._sections(one.text).items():
                tally = self._tallies[one.path, name]
                tally.text, tally.is_at_boot = text, not one.since_ms
                tally.sessions.setdefault(session, one.evidence)
                if traces and (found := list(traces.of(one, name, self._named(text)))):
                    tally.traces.setdefault(session, found)
        for one in (one for one in held if one.evidence == ASSUMED):
            paid = view.meter.priced(spend.of_prefix(view.scope, session, one.boot.key))
            for (model,), per_token in paid.items():
                for name, text in self._sections(one.text).items():
                    self._tallies[one.path, name].cost.add(per_token, self._tokens(text, model))

    def _share(self, path: str, whole: str, cost: Cost) -> None:
        """So that a file's sections add up to its row of `show boot`."""
        sizes = {
            name: self._tokens(text, self._model) for name, text in self._sections(whole).items()
        }
        for name, tokens in sizes.items():
            self._tallies[path, name].cost.add(cost, tokens / (sum(sizes.values()) or 1))

    def _row(self, path: str, heading: str, tally: _Tally, line: int | None) -> SectionRow:
        named, unknown = self._named(tally.text), len(self._force.unknown[path])
        kinds = Counter(trace.by for some in tally.traces.values() for trace in some)
        firsts = [some[0] for some in tally.traces.values()][::-1][:_LATEST]
        row = SectionRow(
            path,
            heading,
            line,
            len(tally.text),
            round(self._tokens(tally.text, self._model)),
            tally.cost.rounded() if tally.sessions or not unknown else None,
            len(tally.sessions),
            list(tally.sessions.values()).count(ASSUMED),
            unknown,
            rate(len(tally.traces), len(tally.sessions)),
            {kind: kinds[kind] for kind in (WORDS, COMMANDS, PATHS)},
            list(map(str, named.commands)),
            named.paths,
            latest_traces=[TraceRow(t.by, t.what, self._trail.line(t.spot)) for t in firsts],
        )
        is_costly = row.tokens >= COSTLY_TOKENS and tally.is_at_boot and line
        if is_costly and row.sessions >= ENOUGH_SESSIONS and row.traced.hits <= FEW * row.sessions:
            row.suggestion = _suggestion(heading, tally.text, named, is_traced=bool(tally.traces))
        return row


def _sections(text: str) -> dict[str, str]:
    """Those of one name count as one."""
    found: dict[str, str] = defaultdict(str)
    for section in outline.sections(text):
        found[section.name] += section.text
    return found


def _lines_today(path: str) -> dict[str, int]:
    return {one.name: one.line for one in reversed(outline.sections(text_on_disk(path) or ""))}


def _suggestion(heading: str, text: str, named: Named, *, is_traced: bool) -> Suggestion | None:
    """A warning works by leaving no trace, and so can a section that names nothing."""
    found = rules_in(text)
    if found.rules or found.conditional:
        return None
    if folders := _folders(named):
        return Suggestion("path rule", [f"{folder}/**" for folder in folders])
    is_warning = _ALWAYS_APPLIES.search(heading) or 4 * len(_WARNS.findall(text)) > len(found.lines)
    can_be_seen = named.commands or named.paths or is_traced
    return Suggestion("skill", []) if can_be_seen and not is_warning else None


def _folders(named: Named) -> list[str]:
    """The few folders that most of its paths lie in, if it is about files more than commands."""
    inner = [one.removeprefix("./") for one in named.paths if "/" in one and one[0] not in "/~@"]
    # A document that it refers to does not say what it is about.
    inner = [one for one in inner if "*" in one or not one.endswith(".md")]
    folders = [re.sub(r"/?[^/]*[*<{].*", "", posixpath.dirname(one)) for one in inner]
    tops = Counter(folder.partition("/")[0] for folder in folders if folder)
    main = [top for top, times in tops.most_common(_MOST_FOLDERS) if 4 * times >= len(inner)]
    if len(inner) <= len(named.commands) or 3 * sum(tops[top] for top in main) < 2 * len(inner):
        return []
    return [
        posixpath.commonpath([f for f in folders if f.partition("/")[0] == top]) for top in main
    ]
