"""Confidence intervals."""

import math

Z_95 = 1.959963984540054


def wilson(hits: int, out_of: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = hits + Z_95**2 / 2
    spread = Z_95 * math.sqrt(hits * (out_of - hits) / out_of + Z_95**2 / 4)
    scale = out_of + Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
