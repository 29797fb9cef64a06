"""Everything that the report says. Each format renders this and nothing else."""

from datetime import datetime

from msgspec import Struct

from gauged.advice import harm, numbering
from gauged.advice.adviser import Adviser, Ranking, recent_starts
from gauged.advice.applied import APPLIED
from gauged.advice.changes.measure import Marker, markers
from gauged.capture import health
from gauged.core.costs import Estimate
from gauged.core.findings import Finding
from gauged.core.steps import Kind
from gauged.core.text import clean
from gauged.core.window import moment_of, ms_of
from gauged.gauges import instructions
from gauged.gauges.archive_status import Safety, safety
from gauged.gauges.boot_cost import BootCost, Carriage, boot_costs, carriage
from gauged.gauges.memory import MemoryLedger
from gauged.gauges.memory_week import (
    CompactionSummary,
    MemorySummary,
    compaction_summary,
    memory_summary,
)
from gauged.gauges.previous import Previous, previous
from gauged.gauges.use import Use, UseRow
from gauged.index.queries import agreement, spend
from gauged.index.queries.corpus import Corpus, corpus
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.spend import PeriodSpend
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report.selection import Selection, selection_of
from gauged.report.table import SCHEMA_VERSION
from gauged.research.crossover import progress as experiments
from gauged.research.studies import progress as studies
from gauged.research.studies.progress import Summary as StudiesSummary

_TOP = 3
_MEASURED_WITHIN_DAYS = 14


class History(Struct):
    """All that is indexed, whatever the selection."""

    roots: list[str]
    sessions: int
    last_active_at: datetime | None
    hooks_installed: bool
    damaged_files: int
    unreadable_transcripts: int
    """They gave no conversation, and hold lines or token counts that could not be read."""
    has_left_out: bool
    """Something was excluded or forgotten."""


class BootSection(Struct):
    by_mode: list[BootCost]
    carried: Carriage
    unmatched_rules: list[instructions.UnmatchedRule]
    loaded_twice: list[instructions.Repeat]
    evidence: dict[str, int]
    """Sessions, by how their instruction files are known."""
    estimates: list[Estimate]


class Report(Struct):
    schema_version: int
    demo: bool
    generated_at: datetime
    selection: Selection
    history: History
    corpus: Corpus
    cost: PeriodSpend
    archive: Safety
    boot: BootSection
    memory: MemorySummary
    compaction: CompactionSummary
    top_skills: list[UseRow]
    changes: list[Marker]
    """Those of the window, and those applied shortly before it, which take time to measure."""
    advice: Ranking | None
    studies: StudiesSummary | None
    experiment: experiments.Summary | None
    """With `advice` and `studies`: about today, so not in a report on the past or on a session."""
    findings: list[Finding]
    previous: Previous | None = None


def build(
    synced: Synced, wanted: Filter, now: datetime, *, demo: bool = False, advise: bool = True
) -> Report:
    """Advice that is built counts as shown, which fixes its numbers for `gauged apply`."""
    view = View(synced, wanted)
    scope = view.scope
    use, now_ms = Use(view), ms_of(now)
    sessions, last_ms = scope.row("SELECT count(evidence), max(ended_ms) FROM sessions")
    (damaged,) = scope.row("SELECT count(DISTINCT name) FROM notes WHERE kind = 'damaged'")
    (unreadable,) = scope.row(
        "SELECT count(DISTINCT session) FROM notes CROSS JOIN sessions USING (session)"
        " WHERE evidence IS NOT 'transcript' AND place >> 32 = 0"
        " AND kind IN ('unexplained', 'unparsed', 'failed')"
    )
    roots = [clean(str(root)) for root in synced.roots]
    installed = health.has_hooks(synced)
    left_out = bool(synced.stores.settings.archive.exclude or synced.stores.ledger.tombstones())
    texts = MemoryTexts(view)
    memories = MemoryLedger(view, texts, now_ms)
    is_current = not wanted.session and wanted.window.holds(now_ms)
    counted = corpus(scope)
    cost = spend.spend(scope, view.meter.prices, counted)
    found = [*spend.findings(cost), *agreement.findings(scope)]
    if is_current:
        found += harm.refusals(synced.db, synced.stores.ledger)
        found += studies.findings(synced.stores)
    adviser = Adviser(view, recent_starts(view)) if is_current and advise else None
    found += harm.findings(view, adviser) if adviser else []
    report = Report(
        schema_version=SCHEMA_VERSION,
        demo=demo,
        generated_at=now,
        selection=selection_of(scope, now),
        history=History(
            roots, sessions, moment_of(last_ms), installed, damaged, unreadable, left_out
        ),
        corpus=counted,
        cost=cost,
        archive=safety(synced),
        boot=_boot(view, use, now_ms),
        memory=memory_summary(memories, texts, scope),
        compaction=compaction_summary(view),
        top_skills=[row for row in use.rows() if row.kind == Kind.SKILL and row.used][:_TOP],
        changes=_changes(view),
        advice=_advice(view, adviser) if adviser else None,
        studies=studies.summary(synced.db, synced.stores, now_ms) if is_current else None,
        experiment=experiments.summary(synced.stores.ledger, now_ms) if is_current else None,
        findings=found if demo else [*health.findings(synced, now_ms), *found],
    )
    if not wanted.session and (before := wanted.window.previous(now_ms)):
        report.previous = previous(view, memories, wanted._replace(window=before))
    return report


def _changes(view: View) -> list[Marker]:
    wanted = view.scope.filter
    if wanted.session:
        return []
    longer = wanted.window.widened(_MEASURED_WITHIN_DAYS)
    has_applied = any(longer.holds(e.at_ms) for e in APPLIED.entries(view.stores.ledger))
    return [
        marker
        for marker in markers(view, longer if has_applied else wanted.window)
        if marker.source != "noticed" or wanted.window.holds(ms_of(marker.at))
        if marker.concerns(wanted.project)
    ]


def _advice(view: View, adviser: Adviser) -> Ranking:
    numbering.keep_numbers(view.stores.home, adviser)
    return adviser.ranking.about(view.scope.filter.project)


def _boot(view: View, use: Use, now_ms: int) -> BootSection:
    known = view.scope.rows(
        "SELECT ifnull(b.evidence, 'unknown'), count(*) FROM scope s LEFT JOIN boots b"
        " ON b.session = s.session AND number = 0 WHERE s.evidence NOT NULL GROUP BY 1"
    )
    return BootSection(
        by_mode=boot_costs(view, use, now_ms),
        carried=carriage(view, use),
        unmatched_rules=instructions.unmatched_rules(view),
        loaded_twice=instructions.repeats(view),
        evidence=dict.fromkeys(("observed", "reconstructed", "unknown"), 0) | dict(known),
        estimates=view.meter.estimates(),
    )
