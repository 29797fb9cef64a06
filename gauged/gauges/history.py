"""What does gauged have in all, and is it seeing and keeping everything?"""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.capture import health
from gauged.core import words
from gauged.core.output import Grid
from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.core.words import count
from gauged.gauges import Gauge, Metric, Report, Section, Summary, View
from gauged.index.queries import history as queries


class History(Struct):
    """All that is indexed, whatever the selection."""

    roots: list[str]
    sessions: int
    last_active_at: datetime | None
    hooks_installed: bool
    damaged_files: int
    unreadable_transcripts: int
    """Transcripts with no conversation, and with lines or token counts that could not be read."""
    has_left_out: bool
    """Something was excluded or forgotten."""
    is_ignored: bool
    """The config says to archive nothing of the report's harness."""


def _measure(view: View) -> History:
    totals, roots = queries.totals(view.db), view.synced.roots
    if view.scope.filter.harness:
        its = [root for root in roots if view.stores.trees.harness_of(root) is view.harness]
        roots = its or [view.harness.current_root()]
    ignored = view.stores.settings.archive.ignore_harnesses
    return History(
        roots=[clean(str(root)) for root in roots],
        sessions=totals.sessions,
        last_active_at=moment_of(totals.last_active_ms),
        hooks_installed=health.has_hooks(view.synced),
        damaged_files=len(queries.damaged_paths(view.db)),
        unreadable_transcripts=totals.unreadable_transcripts,
        has_left_out=view.stores.has_left_out(),
        is_ignored=view.harness.name in ignored,
    )


def _lines(report: Report) -> Iterator[Section]:
    """Only for a selection in which nothing happened."""
    history: History = report.figures["history"]
    if report.is_active:
        return
    if history.is_ignored and not history.sessions:
        said = f"{report.harness.title} is left out, by ignore_harnesses in config.toml."
        yield Section("Sessions", [said])
        return
    if history.sessions:
        found = f"{count(history.sessions, 'session')} in all"
        last = f"the last active on {words.day(history.last_active_at)}"
        verb = "is" if history.sessions == 1 else "are"
        yield Section("Sessions", [f"None in this selection. There {verb} {found}, {last}."])
        next_steps: list[str | Grid] = ["To see everything, run: gauged report --all"]
    else:
        but = ", beside what you excluded or forgot" if history.has_left_out else ""
        yield Section("Sessions", [f"No {report.harness.title} history was found{but}."])
        next_steps = [
            f"If it is somewhere else, run: {report.harness.root_variable}=FOLDER gauged report",
            "To see a report on generated data, run: gauged report --demo",
        ]
    yield Section("Looked in", [words.path(root) for root in history.roots])
    yield Section("Next", next_steps)


def _metrics(view: View) -> Iterator[Metric]:
    meaning = "When the week's and the boots' figures were last worked out."
    yield Metric("readings_timestamp_seconds", meaning, view.now.timestamp())
    meaning = "Transcript lines, in all history, that could not be read."
    yield Metric("unparsed_lines", meaning, queries.totals(view.db).unparsed_lines)


GAUGE = Gauge(
    question="what is on record in all",
    position=10,
    is_pooled=True,
    summary=Summary("history", _measure),
    lines=_lines,
    findings=lambda view: () if view.demo else health.findings(view.synced, view.now_ms),
    metrics=_metrics,
)
