"""What is worth taking out of the boot, and has a change taken away something that is needed?"""

from collections.abc import Iterator

from gauged.advice import harm
from gauged.advice.adviser import Adviser, Ranking
from gauged.core.findings import Finding
from gauged.gauges import Gauge, Summary, View


def _measure(view: View) -> Ranking | None:
    """Advice is about today. Its numbers were fixed as it was ranked among the findings."""
    if not view.is_current:
        return None
    adviser = view.once(Adviser)
    return adviser.ranking.about(view.scope.filter.project)


def _findings(view: View) -> Iterator[Finding]:
    if view.is_current:
        yield from harm.findings(view.once(Adviser))


GAUGE = Gauge(
    question="what costs most and returns least",
    position=300,
    summary=Summary("advice", _measure),
    findings=_findings,
)
