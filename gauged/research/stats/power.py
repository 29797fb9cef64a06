"""The chance that a two-sided test tells two proportions apart, with `size` trials of each."""

import math
from statistics import NormalDist

from gauged.research.stats.exact import fisher_p_values, log_choose


def two_proportion_power(size: int, share: float, other: float, alpha: float = 0.05) -> float:
    """By the normal approximation, with the variance pooled under the null."""
    normal = NormalDist()
    pooled = (share + other) / 2
    critical = normal.inv_cdf(1 - alpha / 2) * math.sqrt(2 * pooled * (1 - pooled) / size)
    error = math.sqrt((share * (1 - share) + other * (1 - other)) / size)
    gap = abs(share - other)
    if not error:
        return float(gap > critical)
    return normal.cdf((gap - critical) / error) + normal.cdf((-gap - critical) / error)


def fisher_power(size: int, share: float, other: float, alpha: float = 0.05) -> float:
    """Of Fisher's exact test, summed over every table. The work grows with `size` squared."""
    first, second = _binomial(size, share), _binomial(size, other)
    return sum(
        first[hits] * second[all_hits - hits]
        for all_hits in range(2 * size + 1)
        for hits, p_value in fisher_p_values(size, size, all_hits).items()
        if p_value <= alpha
    )


def _binomial(size: int, share: float) -> list[float]:
    """The chance of each number of hits."""
    if share in (0, 1):
        return [float(hits == size * share) for hits in range(size + 1)]
    log_hit, log_miss = math.log(share), math.log1p(-share)
    return [
        math.exp(log_choose(size, hits) + hits * log_hit + (size - hits) * log_miss)
        for hits in range(size + 1)
    ]
