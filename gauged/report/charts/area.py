"""A context over its requests as stacked areas, in percent of the chart."""

import itertools
import math
from typing import NamedTuple

from gauged.core.timeline import Source
from gauged.gauges.measures.session_profile import Event, Point, SessionProfile
from gauged.report.charts import axes
from gauged.report.charts.axes import Axis

_MOST_STEPS = 800
_MOST_TIPS = 150


class Tip(NamedTuple):
    """A strip of the chart, which says its figures when pointed at."""

    left: float
    width: float
    point: Point


class Area(NamedTuple):
    x: Axis
    y: Axis
    layers: dict[str, str]
    """By source, the corners of its polygon."""
    real_size: str | None
    """The corners of a line, where the layers add up to more: some of them had left unexplained."""
    marks: list[tuple[float, Event]]
    tips: list[Tip]


def area(found: SessionProfile) -> Area | None:
    """Request N is the step from N - 1 to N."""
    if not found.growth:
        return None
    first, last = found.growth[0].request, found.growth[-1].request
    marked = {n for event in found.events for n in (event.request - 1, event.request)} | {last}
    every = math.ceil(len(found.growth) / _MOST_STEPS)
    points = [p for p in found.growth if (p.request - first) % every == 0 or p.request in marked]
    ticks = [
        (n - 0.5, f"{n:,.0f}") for n, _ in axes.amounts(first, last).ticks if first <= n <= last
    ]
    x = Axis(first - 1, last, ticks)
    tops = [sum(max(0, tokens) for tokens in point.by_source.values()) for point in points]
    y = axes.amounts(0, max(tops))
    edges = [x.at(point.request - 1) for point in points] + [100.0]

    def outline(heights: list[int]) -> list[str]:
        steps = zip(itertools.pairwise(edges), heights, strict=True)
        return [f"{at:g},{100 - y.at(height):.2f}" for ends, height in steps for at in ends]

    layers, floor = {}, [0] * len(points)
    for source in Source:
        sizes = [max(0, point.by_source.get(source, 0)) for point in points]
        if any(sizes):
            top = [below + size for below, size in zip(floor, sizes, strict=True)]
            layers[source.value], floor = " ".join(outline(top) + outline(floor)[::-1]), top
    real = [point.tokens for point in points]
    is_off = any(top - size > y.high / 100 for top, size in zip(tops, real, strict=True))
    every = math.ceil(len(points) / _MOST_TIPS)
    tips = [
        Tip(edges[n], round(edges[min(n + every, len(points))] - edges[n], 2), points[n])
        for n in range(0, len(points), every)
    ]
    marks = [(x.at(event.request - 1), event) for event in found.events]
    return Area(x, y, layers, " ".join(outline(real)) if is_off else None, marks, tips)
