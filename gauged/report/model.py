"""Everything that the report says. Each format renders this and nothing else."""

from datetime import datetime

from msgspec import Struct

from gauged.facts import Kind
from gauged.gauges import instructions
from gauged.gauges.boot_cost import BootCost, Carriage, boot_costs, carriage
from gauged.gauges.corpus import Corpus, corpus
from gauged.gauges.costs import Estimate
from gauged.gauges.holdings import Holdings
from gauged.gauges.memory_texts import MemoryTexts
from gauged.gauges.memory_week import (
    CompactionSummary,
    MemorySummary,
    compaction_summary,
    memory_summary,
)
from gauged.gauges.safety import Safety, safety
from gauged.gauges.use import Use, UseRow
from gauged.index.scope import Filter, Scope
from gauged.ingest.sync import Synced
from gauged.report.table import SCHEMA_VERSION
from gauged.text import clean
from gauged.window import moment_of

_TOP = 3


class Selection(Struct):
    since: datetime | None
    until: datetime | None
    time_zone: str
    project: str | None
    session: str | None
    mode: str | None


class History(Struct):
    """All that is indexed, whatever the selection."""

    roots: list[str]
    sessions: int
    last_active_at: datetime | None
    hooks_installed: bool
    damaged_files: int
    unreadable_transcripts: int
    """They gave no conversation, and hold lines or record types that could not be read."""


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
    archive: Safety
    boot: BootSection
    memory: MemorySummary
    compaction: CompactionSummary
    top_skills: list[UseRow]


def selection(scope: Scope, now: datetime) -> Selection:
    window, project, session, mode = scope.filter
    zone = now.astimezone().tzname() or "UTC"
    since, until = map(moment_of, window)
    return Selection(since, until, zone, project, session, mode)


def build(synced: Synced, wanted: Filter, now: datetime, *, demo: bool = False) -> Report:
    scope = Scope(synced.db, wanted)
    holdings = Holdings(scope, synced.stores)
    use, now_ms = Use(holdings), round(now.timestamp() * 1000)
    sessions, last_ms = scope.row("SELECT count(evidence), max(ended_ms) FROM sessions")
    (damaged,) = scope.row("SELECT count(DISTINCT name) FROM notes WHERE kind = 'damaged'")
    (unreadable,) = scope.row(
        "SELECT count(DISTINCT session) FROM notes CROSS JOIN sessions USING (session)"
        " WHERE evidence IS NOT 'transcript' AND place >> 32 = 0"
        " AND kind IN ('unknown', 'unparsed', 'failed')"
    )
    roots = [clean(str(root)) for root in synced.roots]
    installed = synced.stores.ledger.has_install()
    return Report(
        schema_version=SCHEMA_VERSION,
        demo=demo,
        generated_at=now,
        selection=selection(scope, now),
        history=History(roots, sessions, moment_of(last_ms), installed, damaged, unreadable),
        corpus=corpus(scope),
        archive=safety(synced.stores.archive),
        boot=_boot(holdings, use, now_ms),
        memory=memory_summary(holdings, MemoryTexts(holdings), now_ms),
        compaction=compaction_summary(holdings),
        top_skills=[row for row in use.rows() if row.kind == Kind.SKILL and row.used][:_TOP],
    )


def _boot(holdings: Holdings, use: Use, now_ms: int) -> BootSection:
    known = holdings.scope.rows(
        "SELECT ifnull(b.evidence, 'unknown'), count(*) FROM scope s LEFT JOIN boots b"
        " ON b.session = s.session AND number = 0 WHERE s.evidence NOT NULL GROUP BY 1"
    )
    return BootSection(
        by_mode=boot_costs(holdings, use, now_ms),
        carried=carriage(holdings, use),
        unmatched_rules=instructions.unmatched_rules(holdings),
        loaded_twice=instructions.repeats(holdings),
        evidence=dict.fromkeys(("observed", "reconstructed", "unknown"), 0) | dict(known),
        estimates=holdings.meter.estimates(),
    )
