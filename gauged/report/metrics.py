"""The gauges' metrics for the last seven days, in a file that the daemon serves."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

import msgspec

from gauged import gauges
from gauged.core.window import last_days
from gauged.harnesses import registry
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.system import disk


def write(synced: Synced) -> None:
    """As a JSON list of `[name, meaning, samples]`, where a sample is `[labels, value]`."""
    now = datetime.now(UTC)
    view = View(synced, Filter(last_days(7, now)), now)
    metrics = (metric for gauge in gauges.every().values() for metric in _of(gauge, view))
    readings = [(metric.name, metric.meaning, list(_samples(metric))) for metric in metrics]
    disk.write_atomically(synced.stores.home.metrics, msgspec.json.encode(readings))


def _of(gauge: gauges.Gauge, view: View) -> Iterator[gauges.Metric]:
    """Another harness's metrics begin with its name, so that no query pools them."""
    for its in gauge.views(view):
        is_plain = gauge.is_pooled or its.harness is registry.default()
        prefix = "" if is_plain else f"{its.harness.name}_"
        yield from (metric._replace(name=prefix + metric.name) for metric in gauge.metrics(its))


def _samples(metric: gauges.Metric) -> Iterator[tuple[dict[str, str], float]]:
    found = metric.value
    for key, value in found.items() if isinstance(found, Mapping) else [((), found)]:
        if value is not None:
            values = key if isinstance(key, tuple) else [key]
            yield dict(zip(metric.labels, values, strict=True)), value
