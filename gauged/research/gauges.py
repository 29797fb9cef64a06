"""Research's lines of the report. They are about today, so a report on the past has none."""

from collections.abc import Iterator

from gauged.core import words
from gauged.gauges import Gauge, Report, Section, Summary, View
from gauged.index.narrowing import as_registered
from gauged.research.crossover import record as crossover
from gauged.research.studies import progress as studies
from gauged.research.studies.measures import FLOOR_NOUNS


def _applies(view: View) -> bool:
    return view.is_current and view.of_default_harness is not None


def _studies(view: View) -> studies.Summary | None:
    if not _applies(view):
        return None
    with as_registered(view.db, view.stores) as db:
        return studies.summary(db, view.stores, view.now_ms)


def _studies_lines(report: Report) -> Iterator[Section]:
    found: studies.Summary | None = report.figures["studies"]
    if found and (line := _progress(found)):
        yield Section("Studies", [line])


def _progress(found: studies.Summary) -> str | None:
    if found.ready:
        return f"Ready to judge: gauged study run {found.ready[0]}"
    if nearest := found.nearest:
        have, noun = words.number(nearest.have), FLOOR_NOUNS[nearest.floor]
        return f"Collecting, {have} of {nearest.need:,} new {noun}: gauged study status"
    if found.judged:
        judged = words.count(found.judged, "study has", "studies have")
        return f"{judged} a verdict. Run: gauged study list"
    return None


def _experiment(view: View) -> crossover.Summary | None:
    return crossover.summary(view.stores.ledger, view.now_ms) if _applies(view) else None


def _experiment_lines(report: Report) -> Iterator[Section]:
    if found := report.figures["experiment"]:
        state = f"Day {found.day:,} of {found.days:,}, {found.state}"
        yield Section("Experiment", [f"{state}. Run: gauged experiment status"])


GAUGES = {
    "studies": Gauge(
        question="how far the registered studies have come",
        position=400,
        is_pooled=True,
        summary=Summary("studies", _studies),
        lines=_studies_lines,
        findings=lambda view: studies.findings(view.stores) if _applies(view) else (),
    ),
    "experiment": Gauge(
        question="how far the crossover has come",
        position=410,
        is_pooled=True,
        summary=Summary("experiment", _experiment),
        lines=_experiment_lines,
    ),
}
