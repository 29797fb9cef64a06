"""What is worth taking out of the boot, and has a change taken away something that is needed?"""

from collections.abc import Iterator

from gauged.advice import harm
from gauged.core.findings import Finding
from gauged.gauges import Gauge, Summary, View
from gauged.gauges.measures.savings import adviser_of, shown_advice


def _findings(view: View) -> Iterator[Finding]:
    if view.is_current and (adviser := view.once(adviser_of)):
        yield from harm.findings(adviser)


GAUGE = Gauge(
    question="what costs most and returns least",
    position=300,
    is_pooled=True,
    summary=Summary("advice", shown_advice),
    findings=_findings,
)
