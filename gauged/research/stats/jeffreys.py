"""The Jeffreys interval, and the beta distribution that it needs."""

import math
from itertools import count

_TAIL = 0.025
_HALVINGS = 60
_CONVERGED = 1e-14
_NEARLY_ZERO = 1e-300


def jeffreys(hits: int, out_of: int) -> tuple[float, float]:
    """The 95% Jeffreys interval of a proportion. It reaches 0 with no hits and 1 with no misses."""
    a, b = hits + 0.5, out_of - hits + 0.5
    low = beta_quantile(_TAIL, a, b) if hits else 0.0
    high = beta_quantile(1 - _TAIL, a, b) if hits < out_of else 1.0
    return low, high


def beta_quantile(probability: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _beta_cdf(middle, a, b) < probability:
            low = middle
        else:
            high = middle
    return high


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if x <= 0:
        return 0.0
    # The fraction converges quickly only below this point; above it, use the symmetry.
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    # Lentz's method: carry the ratios of successive numerators and of successive denominators.
    fraction, numerators, denominators = 1.0, 1.0, 0.0
    for step in count(1):
        m = step // 2
        rising = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = rising * x / ((a + step - 1) * (a + step))
        numerators = 1 + term / numerators or _NEARLY_ZERO
        denominators = 1 / (1 + term * denominators or _NEARLY_ZERO)
        fraction *= numerators * denominators
        if abs(numerators * denominators - 1) < _CONVERGED:
            break
    return front / fraction
