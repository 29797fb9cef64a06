"""Every gauge that a report has. Only the command line may add those of research."""

from gauged import gauges
from gauged.research.gauges import GAUGES


def every_gauge() -> dict[str, gauges.Gauge]:
    return gauges.every(GAUGES)
