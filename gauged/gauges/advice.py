"""What is worth taking out of the boot, and has a change taken away something that is needed?"""

from collections.abc import Iterator

from gauged.advice import harm
from gauged.advice.adviser import Adviser
from gauged.core.findings import Finding
from gauged.gauges import Gauge, Summary, View
from gauged.gauges.measures.savings import shown_advice


def _findings(view: View) -> Iterator[Finding]:
    if view.is_current:
        yield from harm.findings(view.once(Adviser))


GAUGE = Gauge(
    question="what costs most and returns least",
    position=300,
    summary=Summary("advice", shown_advice),
    findings=_findings,
)
