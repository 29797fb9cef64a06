"""The whole set-up on one page: what each tier holds, what it costs to reach, and what returns."""

import statistics
from collections.abc import Iterator

from msgspec import Struct

from gauged.core import words
from gauged.core.output import Bullet, figure
from gauged.core.rates import Rate, rate
from gauged.core.steps import INSTRUCTION_KINDS, UNKNOWN, Kind, Mode
from gauged.gauges import Column, Fields, Gauge, Own, Table, Topic, View
from gauged.gauges.compaction import compactions
from gauged.gauges.measures import memory_upkeep
from gauged.gauges.measures.boot_size import boot_bill
from gauged.gauges.measures.memory_history import MemoryHistory
from gauged.gauges.measures.staleness import staleness
from gauged.gauges.reads import causes
from gauged.harnesses import registry
from gauged.index import tables
from gauged.index.queries.memories import skill_bodies
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import Outcome, outcome, reads, succeeded
from gauged.index.queries.use import Use
from gauged.index.tracking import tracking_of
from gauged.system import projects
from gauged.system.projects import own_copy

_KINDS = {"T0": "instructions", "T1": "memories, skills", "T2": "other Markdown", "T3": "servers"}


class TierRow(Struct):
    tier: Own
    holds: Own
    mode: Own
    returned: Rate
    returned_with_edits: Rate
    access_tokens: int | None = None
    """For T0, what a request carries. For the others, the median of one fetch."""
    objects: int | None = None
    tokens: int | None = None
    """The size of the objects, as far as it is known."""


class Policy(Struct):
    policy: Own
    measure: Own
    hits: int
    out_of: int
    value: float | None


class _Survey:
    """The view must hold one mode, since rates are never pooled."""

    def __init__(self, view: View) -> None:
        self.mode = str(view.scope.filter.mode)
        self._view, self._texts = view, view.once(MemoryTexts)
        self._tracking = tracking_of(view.stores)
        self._use = view.once(Use)
        self._sessions = view.scope.sessions
        self._history = view.once(MemoryHistory)
        self._model = view.boots[-1].model if view.boots else None
        self._per_char = view.meter.fit(self._model).tokens_per_char
        self._reads = [(key, read) for key, read in view.once(reads) if succeeded(read)]
        self._resident = {
            entry.path: entry
            for boot in view.boots
            for load in view.loads(boot)
            if load.at_boot and not load.pushed
            for entry in view.entries(load.bundle)
            if entry.kind in INSTRUCTION_KINDS and entry.is_held and entry.path
        }

    def boot(self) -> TierRow:
        """Listings are resident too, but their return is that of the bodies that they point to."""
        view = self._view
        reuses = (reuse for _, reuse in view.scope.facts(tables.Reuse) if reuse.channel != "user")
        names = {name for reuse in reuses for name in (reuse.name, reuse.via)}
        returned = rate(len(self._resident_among(names)), len(self._resident))
        known = [boot for boot in view.boots if boot.evidence != UNKNOWN and boot.requests]
        carried = sum(cost.total for e, cost in view.carried.items() if e.path in self._resident)
        tokens = sum(view.tokens(entry.text, self._model) for entry in self._resident.values())
        row = TierRow("T0", "instructions, memory index", self.mode, returned, returned)
        # Some subagents are known to get no instructions, which says nothing of the set-up.
        if any(not boot.context for boot in known):
            row.objects, row.tokens = len(self._resident), round(tokens)
            row.access_tokens = round(carried / sum(boot.requests for boot in known))
        return row

    def _resident_among(self, names: set[str | None]) -> set[str]:
        """A memory index is followed under its archived name, which may not be the loaded one."""
        places = {(session.tree, session.harness) for session in self._sessions.values()}
        subjects = [self._tracking.subjects(tree, registry.by_name().get(h)) for tree, h in places]
        return {path for path in self._resident if any(s.name_of(path) in names for s in subjects)}

    def pointed_to(self) -> TierRow:
        view = self._view
        memories = [
            row
            for row in self._history.rows
            if row.later_sessions and row.is_rated and not self._texts.by_path[row.path].is_index
        ]
        skills = [row for row in self._use.rows if row.kind == Kind.SKILL and row.offered]
        back = [row.came_back for row in memories]
        edited = sum(bool(b or row.edit_reads) for b, row in zip(back, memories, strict=True))
        used, objects = sum(row.used > 0 for row in skills), len(memories) + len(skills)
        bodies = skill_bodies(view.scope)
        latest = (self._texts.by_path[row.path].latest for row in memories)
        known = [*(version.text for version in latest if version), *dict(bodies).values()]
        fetched = [
            *self._read_tokens(1),
            *(view.tokens(text, self._model) for _, text in bodies),
        ]
        tokens = round(sum(view.tokens(text, self._model) for text in known)) if known else None
        rates = rate(sum(back) + used, objects), rate(edited + used, objects)
        is_listed = any(Kind.SKILL not in boot.unknown_kinds for boot in view.boots)
        sizes = objects if objects or is_listed else None, tokens
        return TierRow("T1", "memories, skills", self.mode, *rates, _median(fetched), *sizes)

    def workspace(self) -> TierRow:
        notes: dict[str, int] = {}
        for project in filter(None, {session.project for session in self._sessions.values()}):
            notes |= projects.notes_in(project)
        is_followed = self._tracking.subjects(None).of
        notes = {p: n for p, n in notes.items() if p not in self._resident and not is_followed(p)}
        opened: dict[str, bool] = {}
        for key, read in self._reads:
            session, path = self._sessions[key], read.path or ""
            same = path.endswith(".md") and own_copy(session.project, session.cwd, path)
            if same and same in notes:
                opened[same] = opened.get(same, False) or outcome(read) is Outcome.READ
        sizes = (len(notes), round(sum(notes.values()) * self._per_char)) if notes else (None, None)
        rates = rate(sum(opened.values()), len(notes)), rate(len(opened), len(notes))
        access = _median(self._read_tokens(2, ".md"))
        return TierRow("T2", "workspace Markdown", self.mode, *rates, access, *sizes)

    def servers(self) -> TierRow:
        found = memory_upkeep.memory_servers(self._view)
        objects = sum(store.came_back.out_of for store in found)
        returned = rate(sum(store.came_back.hits for store in found), objects)
        tokens = sum(text.chars for store in found for text in store.texts) * self._per_char
        asked = sum(store.retrievals for store in found)
        retrieved = sum(store.retrieved_chars for store in found) * self._per_char
        access = round(retrieved / asked) if asked else None
        sizes = (objects, round(tokens)) if found else (None, None)
        return TierRow("T3", "memory servers", self.mode, returned, returned, access, *sizes)

    def policies(self) -> Iterator[tuple[str, str, int, int]]:
        booted = boot_bill(self._view).of_input
        yield (
            "residency",
            "input tokens were start-up text, sent again with every request",
            booted.hits,
            booted.out_of,
        )
        led = next((found.led for found in causes(self._view)), rate(0, 0))
        yield (
            "paging",
            "reads, edits aside, were of a file that something had named",
            led.hits,
            led.out_of,
        )
        back = next((returns.by_any_route for returns in self._history.returns()), rate(0, 0))
        yield "promotion", "memories old enough to judge came back", back.hits, back.out_of
        again = dropped = 0
        for row in compactions(self._view):
            paths = {file.path for file in row.files_dropped or ()}
            again += len(paths & {file.path for file in row.read_again or ()})
            dropped += len(paths)
        evicted = "files that a compaction dropped were read again unchanged"
        yield "eviction", evicted, again, dropped
        checked, found = self._view.once(staleness)
        stale = {one.path for one in found if one.is_gone}
        yield (
            "validation",
            "memories and instructions name a file that is gone",
            len(stale),
            checked,
        )

    def _read_tokens(self, tier: int, suffix: str = "") -> list[float]:
        return [
            read.chars * self._per_char
            for _, read in self._reads
            if read.tier == tier and read.chars and (read.path or "").endswith(suffix)
        ]


def _median(values: list[float]) -> int | None:
    return round(statistics.median(values)) if values else None


def _measure(view: View) -> Table:
    present = {session.mode for session in view.scope.sessions.values() if session.evidence}
    rows, lead, policies = [], [], {}
    for mode in (mode for mode in Mode if mode in present):
        survey = _Survey(view.of(view.scope.filter._replace(mode=mode)))
        rows += [survey.boot(), survey.pointed_to(), survey.workspace(), survey.servers()]
        policies[mode.value] = [
            Policy(name, measure, hits, out_of, round(hits / out_of, 4) if out_of else None)
            for name, measure, hits, out_of in survey.policies()
        ]
        if counted := [_line(one) for one in policies[mode] if one.out_of]:
            lead += [f"In {words.mode(mode)} sessions:", *counted]
    mode_column = [Column("mode", lambda row: row.mode)] if len(policies) > 1 else []
    return Table(
        rows, [*mode_column, *GAUGE.columns], lead=lead, extra=Fields(policies=Fields(policies))
    )


def _interval(row: TierRow) -> str:
    rate = row.returned
    return f"{words.percent(rate.low)}-{words.percent(rate.high)}" if rate.out_of else "?"


def _line(policy: Policy) -> str:
    counted = f"{words.short(policy.hits)} of {words.short(policy.out_of)}"
    return Bullet(f"{counted} {policy.measure} ({words.percent(policy.value)}).")


GAUGE = Gauge(
    title="Kinds of memory",
    topic=Topic.MEMORY,
    question="instructions, memories, notes and memory servers compared",
    position=150,
    measure=_measure,
    columns=[
        Column("kind", lambda row: _KINDS[row.tier]),
        figure("items", lambda row: row.objects),
        figure("tokens", lambda row: row.tokens, words.short),
        figure("per use", lambda row: row.access_tokens, words.short),
        figure("came back", lambda row: row.returned.value, words.percent),
        Column(
            "95% range", _interval, right=True, value=lambda row: row.returned.low, is_spare=True
        ),
        figure("+ edits", lambda row: row.returned_with_edits.value, words.percent, is_spare=True),
    ],
    method=(
        "Instructions and the memory index load at the start: per use is their tokens in each "
        "request, and they come back when their words are reused. For the others, per use is the "
        "tokens of one fetch. Other Markdown is from today's disk, and memory servers are "
        "those named in config.toml. Came back is a share of the items, and tokens cover only "
        "those whose text is on record. + edits also counts reads that only prepared an edit. "
        "Memories old enough to judge take in those that are always loaded, and leave out those "
        "known only because a session opened them."
    ),
    is_in_html_report=False,
)
