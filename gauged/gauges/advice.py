"""What is worth taking out of the boot, and has a change taken away something that is needed?"""

from collections.abc import Iterator

from gauged.advice import harm, numbering, wording
from gauged.advice.adviser import Adviser, Ranking
from gauged.core.findings import Finding
from gauged.core.words import short
from gauged.gauges import Gauge, Report, Section, Summary, View

_SHOWN = 2


def _measure(view: View) -> Ranking | None:
    """Advice is about today. Once measured it counts as shown, which fixes its numbers."""
    if not view.is_current:
        return None
    adviser = view.once(Adviser)
    numbering.keep_numbers(adviser)
    return adviser.ranking.about(view.scope.filter.project)


def _findings(view: View) -> Iterator[Finding]:
    if view.is_current:
        yield from harm.findings(view.once(Adviser))


def _lines(report: Report) -> Iterator[Section]:
    ranking: Ranking | None = report.figures["advice"]
    if ranking and ranking.rows:
        first = [
            f"{row.number}. {wording.headline(row)}: 0 of {row.uses.out_of:,} sessions, "
            f"{short(row.saving.tokens)} a boot"
            for row in ranking.rows[:_SHOWN]
        ]
        more = f"{len(ranking.rows) - _SHOWN:,} more, and the" if ranking.rows[_SHOWN:] else "The"
        yield Section("Worth a look", [*first, f"{more} exact changes: gauged advise"])
    elif ranking and ranking.waiting:
        nearest = min(ranking.waiting, key=lambda one: (one.more_sessions, one.more_days))
        yield Section("Worth a look", [f"Nothing yet: advice needs {wording.needs(nearest)}."])


GAUGE = Gauge(
    question="what costs most and returns least",
    position=300,
    summary=Summary("advice", _measure),
    lines=_lines,
    findings=_findings,
)
