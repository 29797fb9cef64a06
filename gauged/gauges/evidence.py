"""How far can the report's figures be trusted, and what asks for attention?"""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import Alert, Grid
from gauged.core.words import count
from gauged.gauges import Gauge, Report, Section


def _evidence(report: Report) -> Iterator[str]:
    for its in report.by_harness:
        sessions, files = its.figures["boot"].evidence, its.harness.instruction_files
        whose = f"{its.harness.title} " if report.by_harness[1:] else ""
        total = count(sum(sessions.values()), f"{whose}session")
        if unknown := sessions["unknown"]:
            yield f"{unknown:,} of {total} did not record which {files} they loaded."
        if copied := sessions["reconstructed"]:
            yield f"For {copied:,} of {total}, {files} is known from a copy made at the start."


def _notes(report: Report) -> Iterator[Section]:
    corpus, history = report.corpus, report.figures["history"]
    notes: list[str | Grid] = []
    if corpus.sessions_from_hooks_only:
        sessions = count(corpus.sessions_from_hooks_only, "session")
        notes.append(f"{sessions} left no transcript: requests and tokens there are unknown.")
    if corpus.requests_without_usage:
        notes.append(f"{count(corpus.requests_without_usage, 'request')} recorded no token usage.")
    faults = []
    if corpus.unparsed_lines:
        faults.append(f"{count(corpus.unparsed_lines, 'line')} could not be read")
    if unreadable := history.unreadable_transcripts:
        faults.append(f"No conversation was found in {count(unreadable, 'archived transcript')}")
    if damaged := history.damaged_files:
        faults.append(f"Damage in {count(damaged, 'archived file')} leaves these counts short")
    notes += [Alert(f"{fault}. Run: gauged doctor") for fault in faults]
    notes += [Alert(words.finding(finding)) for finding in report.findings if not finding.action]
    yield Section("Note", notes)


GAUGE = Gauge(
    question="how far the figures can be trusted",
    position=990,
    is_pooled=True,
    lines=_notes,
    details=lambda report: [Section("Evidence", [*_evidence(report)])],
)
