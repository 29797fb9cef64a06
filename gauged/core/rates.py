"""A rate, with its denominator and its interval."""

from msgspec import Struct

from gauged.core.intervals import wilson


class Rate(Struct):
    hits: int
    out_of: int
    value: float | None
    """None when there was nothing to count: unmeasured, which is not zero."""
    low: float | None
    high: float | None
    """With `low`, the 95% Wilson interval."""


def rate(hits: int, out_of: int) -> Rate:
    if not out_of:
        return Rate(hits, out_of, None, None, None)
    low, high = wilson(hits, out_of)
    return Rate(hits, out_of, round(hits / out_of, 6), round(low, 6), round(high, 6))
