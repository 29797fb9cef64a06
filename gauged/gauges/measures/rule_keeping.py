"""How often each rule was kept and broken while it was loaded."""

import functools
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.core.window import NEVER_MS
from gauged.gauges.measures.in_force import ASSUMED, Held, InForce, folders_of, text_on_disk
from gauged.gauges.measures.rule_book import RuleBook
from gauged.gauges.measures.rule_requests import Breach, who_asked
from gauged.index.queries.calls import CallRow, calls_of
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.trail import Line, Trail
from gauged.index.queries.view import View
from gauged.parsing.invocations import runs
from gauged.parsing.rules.checks import Act
from gauged.parsing.rules.find import Rule

_LATEST, _LATEST_KEPT, _SHOWN_CHARS = 50, 3, 500


class Evidence(Struct):
    """One tool call."""

    call: Line
    part: str | None
    """Of a call against the rule, the simple command that is."""
    failed: bool | None
    is_assumed: bool
    asked_by: Own | None = None
    """`user`, `typed skill` or `skill`."""
    request: Line | None = None


class RuleRow(Struct):
    path: str
    line: int | None
    """In today's file, if `is_current`. Otherwise in the text as it was loaded."""
    text: str
    shape: Own
    check: str
    """What gauged takes it to say."""
    source: Own
    """`parsed`, or `config`."""
    is_current: bool
    kept: int | None
    broken: int | None
    asked: int | None
    """Calls against it that were asked for. They are neither kept nor broken."""
    sessions: int
    assumed_sessions: int
    """Of those, the ones whose instructions are not on record."""
    unknown_sessions: int
    """Not counted: their instructions are not on record, and the file has changed since."""
    evidence: Own | None
    """The weakest of `observed`, `reconstructed` and `assumed` among its sessions."""
    latest_broken: list[Evidence]
    latest_asked: list[Evidence]
    latest_kept: list[Evidence]


class Unchecked(Struct):
    path: str
    line: int
    text: str


class Coverage(Struct):
    """Of the latest text of each file."""

    files: int = 0
    lines: int = 0
    checked: int = 0
    unchecked: int = 0
    conditional: list[Unchecked] = []
    """Unchecked ones that would be rules but for a condition."""


class _Tally(NamedTuple):
    rule: Rule
    sessions: dict[int, str]
    kept: list[CallRow]
    against: list[Breach]


class RuleKeeping:
    def __init__(self, view: View) -> None:
        self._view, self._force, self.book = view, view.once(InForce), RuleBook(view.stores)
        self._tallies: dict[tuple[str, str], _Tally] = {}
        self._trail, self._on_disk = Trail(view.db, view.stores), functools.cache(text_on_disk)
        texts = dict(self._current_texts())
        for session in view.scope.sessions:
            self._count(session)
            texts |= {
                h.path: h.text for h in self._force.by_session[session] if h.path not in texts
            }
        self.coverage = Coverage()
        for path, text in texts.items():
            self._cover(path, text)
        breaches = [one for tally in self._tallies.values() for one in tally.against]
        self._asked = who_asked(view, breaches)
        self.rows = [self._row(path, tally) for (path, _), tally in self._tallies.items()]
        self.rows.sort(
            key=lambda row: (-(row.broken or 0), -(row.kept or 0), row.path, row.line or 0)
        )

    def _current_texts(self) -> Iterator[tuple[str, str]]:
        memories = self._view.once(MemoryTexts).selected()
        loaded = (held.path for some in self._force.by_session.values() for held in some)
        for path in {*self._force.today, *loaded, *(one.path for one in memories if one.exists)}:
            if (text := self._on_disk(path)) is not None:
                yield path, text

    def _cover(self, path: str, text: str) -> None:
        rules, conditional, lines = self.book.of(path, text)
        for rule in rules:
            self._tally(path, rule)
        checked, total = {rule.line for rule in rules}, self.coverage
        total.files, total.checked = total.files + 1, total.checked + len(checked)
        total.lines += len(checked.union(lines))
        total.unchecked = total.lines - total.checked
        total.conditional += [Unchecked(path, *r[:2]) for r in conditional if r.line not in checked]

    def _tally(self, path: str, rule: Rule) -> _Tally:
        return self._tallies.setdefault((path, _plain(rule.text)), _Tally(rule, {}, [], []))

    def _count(self, session: int) -> None:
        header = self._view.scope.sessions[session]
        loaded: dict[tuple[str, str], list[tuple[Held, Rule]]] = defaultdict(list)
        for held, rule in self._rules_of(session):
            loaded[held.path, _plain(rule.text)].append((held, rule))
            self._tally(held.path, rule).sessions.setdefault(session, held.evidence)
        calls = calls_of(self._view.scope, session) if loaded else []
        act_of = functools.cache(_act_of)
        for key, some in loaded.items():
            tally, by_context = self._tallies[key], defaultdict(list)
            for held, rule in some:
                by_context[held.boot.context].append((held, rule.check, folders_of(held, header)))
            for call in calls:
                for held, check, folders in by_context.get(call.context, ()):
                    if held.holds(call.context, call.at_ms):
                        is_broken = check.is_broken_by(act := act_of(call), folders)
                        if is_broken:
                            tally.against.append(Breach(call, check, act))
                        elif is_broken is not None:
                            tally.kept.append(call)
                        break

    def _rules_of(self, session: int) -> Iterator[tuple[Held, Rule]]:
        for held in self._force.by_session[session]:
            yield from ((held, rule) for rule in self.book.of(held.path, held.text).rules)
        for boot in self._force.boots[session] if self.book.everywhere else ():
            held = Held(
                self.book.path, self.book.path, Kind.FILE, "", boot, 0, NEVER_MS, "observed"
            )
            yield from ((held, rule) for rule in self.book.everywhere)

    def _row(self, path: str, tally: _Tally) -> RuleRow:
        today = self.book.everywhere
        if path != self.book.path:
            today = self.book.of(path, self._on_disk(path) or "").rules
        same = [rule for rule in today if _plain(rule.text) == _plain(tally.rule.text)]
        rule, evidence = same[0] if same else tally.rule, set(tally.sessions.values())
        asked = [one.call for one in tally.against if one.key in self._asked]
        broken = [one.call for one in tally.against if one.key not in self._asked]
        unknown = len(self._force.unknown[path]) if same else 0
        is_measured = tally.sessions or not unknown

        def latest(calls: list[CallRow], most: int) -> list[Evidence]:
            calls = sorted(calls, key=lambda call: -call.at_ms)[:most]
            return [self._evidence(call, tally) for call in calls]

        return RuleRow(
            path,
            rule.line or None,
            rule.text,
            rule.check.shape,
            rule.check.described(),
            "config" if self.book.is_own(rule.check) else "parsed",
            bool(same),
            kept=len(tally.kept) if is_measured else None,
            broken=len(broken) if is_measured else None,
            asked=len(asked) if is_measured else None,
            sessions=len(tally.sessions),
            assumed_sessions=list(tally.sessions.values()).count(ASSUMED),
            unknown_sessions=unknown,
            evidence=next(
                (e for e in (ASSUMED, "reconstructed", "observed") if e in evidence), None
            ),
            latest_broken=latest(broken, _LATEST),
            latest_asked=latest(asked, _LATEST),
            latest_kept=latest(tally.kept, _LATEST_KEPT),
        )

    def _evidence(self, call: CallRow, tally: _Tally) -> Evidence:
        line = self._trail.line(call.spot)
        line.says = f"{call.tool} {call.command or call.writes}".strip()[:_SHOWN_CHARS]
        breach = next((one for one in tally.against if one.call is call), None)
        asked = self._asked.get(breach.key) if breach else None
        ran = next(filter(breach.check.forbids, breach.act.runs), None) if breach else None
        part = shlex.join(ran.layers[0].words)[:_SHOWN_CHARS] if ran else None
        failed = None if call.failed is None else bool(call.failed)
        return Evidence(line, part, failed, tally.sessions[call.session] == ASSUMED, *asked or ())


def _act_of(call: CallRow) -> Act:
    writes, removes = (paths.split("\n") if paths else [] for paths in (call.writes, call.removes))
    return Act(call.tool, list(runs(call.command)), writes, removes)


def _plain(line: str) -> str:
    """A rule stays the same when its list is numbered anew."""
    return line.lstrip("0123456789.)-*+> \t")
