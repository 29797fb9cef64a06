"""95% confidence intervals of proportions, and what an interval allows one to conclude."""

import math
from typing import Literal

from msgspec import Struct

Z_95 = 1.959963984540054
MARGIN = 0.10
MarginLabel = Literal["within", "beyond", "unresolved"]


class Estimate(Struct, frozen=True):
    """A difference or a ratio, and its 95% interval."""

    value: float
    low: float
    high: float


def wilson(hits: int, out_of: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = hits + Z_95**2 / 2
    spread = Z_95 * math.sqrt(hits * (out_of - hits) / out_of + Z_95**2 / 4)
    scale = out_of + Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def newcombe(hits: int, out_of: int, other_hits: int, other_out_of: int) -> Estimate:
    """The first proportion minus the other, with Newcombe's 95% hybrid score interval."""
    share, other = hits / out_of, other_hits / other_out_of
    low, high = wilson(hits, out_of)
    other_low, other_high = wilson(other_hits, other_out_of)
    difference = share - other
    return Estimate(
        difference,
        difference - math.hypot(share - low, other_high - other),
        difference + math.hypot(high - share, other - other_low),
    )


def risk_ratio(hits: int, out_of: int, other_hits: int, other_out_of: int) -> Estimate | None:
    """The first proportion over the other, with its 95% interval by the log method.

    None when either has no hits: the logarithm then has no finite variance.
    """
    if not hits or not other_hits:
        return None
    value = (hits / out_of) / (other_hits / other_out_of)
    error = math.sqrt(1 / hits - 1 / out_of + 1 / other_hits - 1 / other_out_of)
    factor = math.exp(Z_95 * error)
    return Estimate(value, value / factor, value * factor)


def superiority(low: float) -> bool:
    """Whether the first is shown to be higher. A lower limit of exactly 0 does not show it."""
    return low > 0


def margin_label(low: float, high: float, margin: float = MARGIN) -> MarginLabel:
    """Whether the interval is wholly inside the margin or wholly outside. Touching is neither."""
    if -margin < low and high < margin:
        return "within"
    if low > margin or high < -margin:
        return "beyond"
    return "unresolved"
