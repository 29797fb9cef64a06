"""The whole set-up on one page: what each tier holds, what it costs to reach, and what returns."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.core.steps import INSTRUCTION_KINDS, UNKNOWN, Kind
from gauged.gauges import reads, stores, workspace
from gauged.gauges.boot_cost import carriage
from gauged.gauges.compaction import compactions
from gauged.gauges.memory import MemoryLedger
from gauged.gauges.staleness import staleness
from gauged.gauges.use import Use
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.view import View
from gauged.index.scope import within
from gauged.index.tracking import tracking_of
from gauged.system.projects import own_copy


class TierRow(Struct):
    tier: str
    holds: str
    mode: str
    returned: Rate
    returned_with_edits: Rate
    access_tokens: int | None = None
    """For T0, what a request carries. For the others, the median of one fetch."""
    objects: int | None = None
    tokens: int | None = None
    """Of the objects whose text or size is known."""


class Policy(Struct):
    policy: str
    measure: str
    hits: int
    out_of: int
    value: float | None


class Tiers(NamedTuple):
    mode: str
    rows: list[TierRow]
    policies: list[Policy]


def tiers(view: View, texts: MemoryTexts, now_ms: int) -> Tiers:
    """The scope must hold one mode, since rates are never pooled."""
    survey = _Survey(view, texts, now_ms)
    rows = [survey.boot(), survey.pointed_to(), survey.workspace(), survey.stores()]
    policies = [
        Policy(name, measure, hits, out_of, round(hits / out_of, 4) if out_of else None)
        for name, measure, hits, out_of in survey.policies()
    ]
    return Tiers(survey.mode, rows, policies)


class _Survey:
    def __init__(self, view: View, texts: MemoryTexts, now_ms: int) -> None:
        self.mode = str(view.scope.filter.mode)
        self._view, self._texts = view, texts
        self._tracking = tracking_of(view.stores)
        self._use = Use(view)
        self._rows = view.scope.rows
        self._ledger = MemoryLedger(view, texts, now_ms)
        self._model = view.boots[-1].model if view.boots else None
        self._per_char = view.meter.fit(self._model).tokens_per_char
        self._reads = self._rows(
            "SELECT tier, path, prepares_edit, chars, project, cwd FROM "
            f"{within('reads')} AND NOT failed"
        )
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
        echoed = self._rows(f"SELECT t.name, via FROM {within('echoes')} AND channel != 'user'")
        names = {name for row in echoed for name in row}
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

    def _resident_among(self, names: set[str]) -> set[str]:
        """A memory index is followed under its archived name, which may not be the loaded one."""
        trees = [tree for (tree,) in self._rows("SELECT DISTINCT tree FROM scope")]
        return {
            path
            for path in self._resident
            if any(self._tracking.subjects(tree).name_of(path) in names for tree in trees)
        }

    def pointed_to(self) -> TierRow:
        view = self._view
        memories = [
            row
            for row in self._ledger.rows
            if row.later_sessions and row.is_rated and not self._texts.by_path[row.path].is_index
        ]
        skills = [row for row in self._use.rows() if row.kind == Kind.SKILL and row.offered]
        back = [row.came_back for row in memories]
        edited = sum(bool(b or row.edit_reads) for b, row in zip(back, memories, strict=True))
        used, objects = sum(row.used > 0 for row in skills), len(memories) + len(skills)
        bodies = self._rows(
            f"SELECT t.name, text FROM {within('versions')} AND kind = 'skill_body'"
        )
        latest = (self._texts.by_path[row.path].latest for row in memories)
        known = [*(version.text for version in latest if version), *dict(bodies).values()]
        fetched = [
            *self._read_tokens(1),
            *(view.tokens(text, self._model) for _, text in bodies),
        ]
        tokens = round(sum(view.tokens(text, self._model) for text in known)) if known else None
        rates = rate(sum(back) + used, objects), rate(edited + used, objects)
        is_listed = any(Kind.SKILL not in boot.unknown.split() for boot in view.boots)
        sizes = objects if objects or is_listed else None, tokens
        return TierRow("T1", "memories, skills", self.mode, *rates, _median(fetched), *sizes)

    def workspace(self) -> TierRow:
        notes: dict[str, int] = {}
        for (project,) in self._rows("SELECT DISTINCT project FROM scope WHERE project NOT NULL"):
            notes |= workspace.notes_in(project)
        is_followed = self._tracking.subjects(None).of
        notes = {p: n for p, n in notes.items() if p not in self._resident and not is_followed(p)}
        read: dict[str, bool] = {}
        for _, path, edit, _, project, cwd in self._reads:
            same = own_copy(project, cwd, path or "")
            if same in notes:
                read[same] = read.get(same, False) or not edit
        sizes = (len(notes), round(sum(notes.values()) * self._per_char)) if notes else (None, None)
        rates = rate(sum(read.values()), len(notes)), rate(len(read), len(notes))
        access = _median(self._read_tokens(2, ".md"))
        return TierRow("T2", "workspace Markdown", self.mode, *rates, access, *sizes)

    def stores(self) -> TierRow:
        found = stores.stores(self._view)
        objects = sum(store.came_back.out_of for store in found)
        returned = rate(sum(store.came_back.hits for store in found), objects)
        tokens = sum(text.chars for store in found for text in store.texts) * self._per_char
        asked = sum(store.retrievals for store in found)
        access = (
            round(sum(s.retrieved_chars for s in found) * self._per_char / asked) if asked else None
        )
        sizes = (objects, round(tokens)) if found else (None, None)
        return TierRow("T3", "memory servers", self.mode, returned, returned, access, *sizes)

    def policies(self) -> Iterator[tuple[str, str, int, int]]:
        booted = carriage(self._view, self._use).of_input
        yield "residency", "input tokens were boot context", booted.hits, booted.out_of
        led = next((causes.led for causes in reads.causes(self._view.scope)), rate(0, 0))
        yield "paging", "reads followed a pointer, edits aside", led.hits, led.out_of
        back = next((returns.by_any_route for returns in self._ledger.returns()), rate(0, 0))
        yield "promotion", "memories old enough to judge came back", back.hits, back.out_of
        again = dropped = 0
        for row in compactions(self._view):
            paths = {file.path for file in row.files_dropped or ()}
            again += len(paths & {file.path for file in row.read_again or ()})
            dropped += len(paths)
        yield (
            "eviction",
            "files that a compaction dropped were read again unchanged",
            again,
            dropped,
        )
        checked, found = staleness(self._view, self._texts)
        yield (
            "validation",
            "memories and instructions look stale",
            len({s.path for s in found}),
            checked,
        )

    def _read_tokens(self, tier: int, suffix: str = "") -> list[float]:
        return [
            r[3] * self._per_char
            for r in self._reads
            if r[0] == tier and r[3] and r[1].endswith(suffix)
        ]


def _median(values: list[float]) -> int | None:
    return round(statistics.median(values)) if values else None
