"""What each day cost, as bars."""

import math
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from gauged.core import words
from gauged.core.costs import known_sum
from gauged.core.window import DAY_MS, day_of
from gauged.index.queries.spend import Spend, by_quarter_hour
from gauged.index.queries.view import View

_MOST_BARS = 92


class Bar(NamedTuple):
    day: str
    """Its first."""
    value: str
    percent: float
    """Of the tallest."""


class Chart(NamedTuple):
    bars: list[Bar]
    days_per_bar: int
    is_in_dollars: bool
    """If not, nothing has a price, and the bars are tokens."""


def chart(view: View) -> Chart | None:
    spent = by_quarter_hour(view.scope, view.meter.prices)
    if not spent:
        return None
    first, last = day_of(min(spent)), day_of(max(spent))
    since_ms, until_ms = view.scope.filter.window
    if since_ms is not None and until_ms is None and view.now_ms - since_ms < 366 * DAY_MS:
        first, last = min(first, day_of(since_ms)), max(last, day_of(view.now_ms))
    step = math.ceil(((last - first).days + 1) / _MOST_BARS)
    rows: dict[int, list[Spend]] = defaultdict(list)
    for at_ms, row in spent.items():
        rows[(day_of(at_ms) - first).days // step].append(row)
    is_in_dollars = any(row.dollars for row in spent.values())
    sums = [_sum(rows[n], is_in_dollars) for n in range((last - first).days // step + 1)]
    tallest = max(size for size, _ in sums) or 1
    label = "{0.day} {0:%b}" if (last - first).days < 300 else "{0.day} {0:%b %Y}"
    bars = [
        Bar(label.format(first + timedelta(n * step)), said, round(100 * size / tallest, 1))
        for n, (size, said) in enumerate(sums)
    ]
    return Chart(bars, step, is_in_dollars)


def _sum(rows: list[Spend], is_in_dollars: bool) -> tuple[float, str]:
    if not is_in_dollars:
        tokens = sum(row.unpriced for row in rows)
        return tokens, words.short(tokens)
    dollars = known_sum(row.dollars for row in rows) if rows else 0.0
    return dollars or 0, words.priced(dollars, sum(row.unpriced for row in rows))
