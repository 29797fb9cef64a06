"""The gauges' metrics for the last seven days, in a file that the daemon serves."""

from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from gauged import gauges
from gauged.core.window import last_days
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.system import disk


def metrics() -> list[gauges.Metric]:
    return [metric for gauge in gauges.every().values() for metric in gauge.metrics]


def write(synced: Synced) -> None:
    """As a JSON list of `[name, labels, value]`."""
    now = datetime.now(UTC)
    view, readings = View(synced, Filter(last_days(7, now)), now), []
    for metric in metrics():
        found = metric.measure(view)
        for key, value in found.items() if isinstance(found, Mapping) else [((), found)]:
            if value is not None:
                labels = zip(metric.labels, key if isinstance(key, tuple) else [key], strict=True)
                readings.append((metric.name, dict(labels), value))
    disk.write_atomically(synced.stores.home.metrics, msgspec.json.encode(readings))
