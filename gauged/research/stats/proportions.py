"""Statistics of proportions: exact tests, their power, and the Jeffreys interval.

The intervals that gauges use too are in `core/intervals.py`.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate, count
from statistics import NormalDist

# Tables that are equally likely may differ in the last digits of their computed probability.
_TIE = 1 + 1e-7
ALPHA, POWER = 0.05, 0.8
"""Every test here is two-sided at this level, and is planned for this power."""
_CONVERGED = 1e-14
_NEARLY_ZERO = 1e-300


def fisher_exact(hits: int, out_of: int, other_hits: int, other_out_of: int) -> float:
    """The p-value of two independent proportions being equal."""
    return _fisher_p_values(out_of, other_out_of, hits + other_hits)[hits]


def _fisher_p_values(out_of: int, other_out_of: int, all_hits: int) -> dict[int, float]:
    """The p-value of every table with these margins, by the hits in its first group."""
    tables = _log_choose(out_of + other_out_of, all_hits)
    chances = {
        hits: math.exp(
            _log_choose(out_of, hits) + _log_choose(other_out_of, all_hits - hits) - tables
        )
        for hits in range(max(0, all_hits - other_out_of), min(out_of, all_hits) + 1)
    }
    rarest_first = sorted(chances.values())
    sums = list(accumulate(rarest_first))
    return {
        hits: sums[bisect_right(rarest_first, chance * _TIE) - 1] / sums[-1]
        for hits, chance in chances.items()
    }


def mcnemar_exact(only_first: int, only_second: int) -> float:
    """The p-value of two paired proportions being equal, from the pairs that disagree."""
    pairs = only_first + only_second
    tail = sum(math.comb(pairs, fewer) for fewer in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * tail / (1 << pairs))


def p_in_words(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def two_proportion_power(size: int, share: float, other: float) -> float:
    """The power of a z-test with `size` trials of each, its variance pooled under the null."""
    normal = NormalDist()
    pooled = (share + other) / 2
    critical = normal.inv_cdf(1 - ALPHA / 2) * math.sqrt(2 * pooled * (1 - pooled) / size)
    error = math.sqrt((share * (1 - share) + other * (1 - other)) / size)
    gap = abs(share - other)
    if not error:
        return float(gap > critical)
    return normal.cdf((gap - critical) / error) + normal.cdf((-gap - critical) / error)


def fisher_power(size: int, share: float, other: float) -> float:
    """The power of Fisher's test, summed over every table. The work grows with `size` squared."""
    first, second = _binomial(size, share), _binomial(size, other)
    return sum(
        first[hits] * second[all_hits - hits]
        for all_hits in range(2 * size + 1)
        for hits, p_value in _fisher_p_values(size, size, all_hits).items()
        if p_value <= ALPHA
    )


def _binomial(size: int, share: float) -> list[float]:
    """The chance of each number of hits."""
    if share in (0, 1):
        return [float(hits == size * share) for hits in range(size + 1)]
    log_hit, log_miss = math.log(share), math.log1p(-share)
    return [
        math.exp(_log_choose(size, hits) + hits * log_hit + (size - hits) * log_miss)
        for hits in range(size + 1)
    ]


def jeffreys(hits: int, out_of: int) -> tuple[float, float]:
    """The 95% Jeffreys interval of a proportion. It reaches 0 with no hits and 1 with no misses."""
    a, b = hits + 0.5, out_of - hits + 0.5
    low = beta_quantile(ALPHA / 2, a, b) if hits else 0.0
    high = beta_quantile(1 - ALPHA / 2, a, b) if hits < out_of else 1.0
    return low, high


def beta_quantile(probability: float, a: float, b: float) -> float:
    return bisection(lambda x: _beta_cdf(x, a, b) < probability, high=1.0, halvings=60)


def bisection(is_too_low: Callable[[float], bool], high: float, halvings: int) -> float:
    """The least number from 0 to `high` that is not too low."""
    low = 0.0
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if is_too_low(middle) else (low, middle)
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


def ratio(above: Fraction | float | None, below: Fraction | float | None) -> Fraction | None:
    """Exact, so that rounding never decides a threshold. None if a side is unknown or `below` 0."""
    if above is None or not below:
        return None
    return Fraction(above) / Fraction(below)
