"""Research's lines of the report. They are about today, so a report on the past has none."""

from collections.abc import Iterator

from gauged.core import words
from gauged.gauges import Gauge, Report, Section, Summary, View
from gauged.index.narrowing import as_registered
from gauged.research.crossover import record as crossover
from gauged.research.studies import progress as studies


def _applies(view: View) -> bool:
    return view.is_current and view.of_default_harness is not None


def _studies(view: View) -> studies.Summary | None:
    if not _applies(view):
        return None
    with as_registered(view.db, view.stores) as db:
        return studies.summary(db, view.stores, view.now_ms)


def _studies_lines(report: Report) -> Iterator[Section]:
    found: studies.Summary | None = report.figures["studies"]
    if found and found.ready:
        run = f"gauged study run {found.ready[0]}"
        yield Section("Studies", [f"{len(found.ready):,} ready to judge. Run: {run}"])
    elif found and (nearest := found.nearest):
        due = f", due about {words.short_day(nearest.projected)}" if nearest.projected else ""
        floor = (
            f"{words.number(nearest.have)} of {nearest.need:,} {nearest.floor.replace('_', ' ')}"
        )
        yield Section("Studies", [f"{found.accruing:,} accruing; {nearest.study} has {floor}{due}"])
    elif found and found.judged:
        yield Section("Studies", [f"{found.judged:,} judged. Run: gauged study list"])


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
