"""Exact two-sided tests on counts."""

import math
from bisect import bisect_right
from itertools import accumulate

# Tables that are equally likely may differ in the last digits of their computed probability.
_TIE = 1 + 1e-7


def fisher_exact(hits: int, out_of: int, other_hits: int, other_out_of: int) -> float:
    """The p-value of two independent proportions being equal."""
    return fisher_p_values(out_of, other_out_of, hits + other_hits)[hits]


def fisher_p_values(out_of: int, other_out_of: int, all_hits: int) -> dict[int, float]:
    """The p-value of every table with these margins, by the hits in its first group."""
    tables = log_choose(out_of + other_out_of, all_hits)
    chances = {
        hits: math.exp(
            log_choose(out_of, hits) + log_choose(other_out_of, all_hits - hits) - tables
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


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
