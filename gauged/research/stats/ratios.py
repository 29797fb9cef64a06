"""Quotients as exact fractions, so that rounding never decides which side of a threshold."""

from fractions import Fraction


def proportion(hits: int, out_of: int) -> Fraction | None:
    """None when there was nothing to count."""
    return ratio(hits, out_of)


def ratio(above: Fraction | float | None, below: Fraction | float | None) -> Fraction | None:
    """None, for not evaluable, when either side is unknown or `below` is zero."""
    if above is None or not below:
        return None
    return Fraction(above) / Fraction(below)
