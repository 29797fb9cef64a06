"""The tables of `gauged show`: for each, its rows, its columns and its method."""

from typing import NamedTuple

from gauged.gauges.holdings import Holdings


class Asked(NamedTuple):
    holdings: Holdings
    now_ms: int
    boot: int | None = None
    against: str | None = None
    item: str | None = None
