"""The statistics, against published values and against SciPy."""

import json
import math
import random
from fractions import Fraction

import pytest
from scipy import stats
from scipy.stats.contingency import relative_risk

from gauged.core.intervals import margin_label, newcombe, risk_ratio, superiority, wilson
from gauged.research.stats.proportions import (
    fisher_exact,
    fisher_power,
    jeffreys,
    mcnemar_exact,
    ratio,
    two_proportion_power,
)


def limits(pair):
    return dict(zip(("low", "high"), pair, strict=True))


def named(name, estimate):
    return {name: estimate.value, "low": estimate.low, "high": estimate.high}


def fisher_of_table(table):
    return fisher_exact(table[0][0], sum(table[0]), table[1][0], sum(table[1]))


PUBLISHED = {
    "fisher_exact": fisher_of_table,
    "fisher_power": lambda n, p1, p2, alpha: fisher_power(n, p1, p2),
    "jeffreys": lambda k, n: limits(jeffreys(k, n)),
    "margin_label": margin_label,
    "mcnemar_exact": mcnemar_exact,
    "newcombe": lambda k1, n1, k2, n2: named("diff", newcombe(k1, n1, k2, n2)),
    "proportion": lambda k, n: float(ratio(k, n)),
    "ratio": lambda a, b: float(ratio(a, b)),
    "risk_ratio_ci": lambda k1, n1, k2, n2: named("ratio", risk_ratio(k1, n1, k2, n2)),
    "superiority": superiority,
    "two_proportion_power": lambda n, p1, p2, alpha: two_proportion_power(n, p1, p2),
    "wilson": lambda k, n: limits(wilson(k, n)),
}


@pytest.mark.parametrize("function", PUBLISHED)
def test_published_values_are_reproduced(shared, function):
    known = json.loads((shared / "known-answers.json").read_text())
    cases = [case for case in known if case["function"] == function]
    assert cases
    for case in cases:
        found = PUBLISHED[function](**case["input"])
        if isinstance(found, dict):
            found = {key: found[key] for key in case["expected"]}
        assert found == pytest.approx(case["expected"], abs=case["tolerance"]), case["name"]


def counts(seed, how_many=150):
    """Hits and trials of every size, often with no hits or no misses."""
    chance = random.Random(seed)
    for _ in range(how_many):
        out_of = chance.randint(1, chance.choice([5, 40, 300, 20_000]))
        yield chance.choice([0, out_of, *chance.choices(range(out_of + 1), k=6)]), out_of


def tables():
    return [(*first, *second) for first, second in zip(counts(1), counts(2), strict=True)]


def scipy_wilson(hits, out_of):
    return tuple(stats.binomtest(hits, out_of).proportion_ci(method="wilson"))


def scipy_fisher(hits, out_of, other_hits, other_out_of):
    table = [[hits, out_of - hits], [other_hits, other_out_of - other_hits]]
    return stats.fisher_exact(table).pvalue


def test_wilson_agrees_with_scipy():
    for hits, out_of in counts(3):
        assert wilson(hits, out_of) == pytest.approx(scipy_wilson(hits, out_of), abs=1e-12)


def test_jeffreys_agrees_with_scipy():
    for hits, out_of in [*counts(4), (91, 409_404)]:
        low, high = stats.beta.interval(0.95, hits + 0.5, out_of - hits + 0.5)
        expected = (low if hits else 0, high if hits < out_of else 1)
        assert jeffreys(hits, out_of) == pytest.approx(expected, rel=1e-7)


def test_newcombe_agrees_with_its_definition_on_scipys_wilson_limits():
    for k1, n1, k2, n2 in tables():
        (l1, u1), (l2, u2) = scipy_wilson(k1, n1), scipy_wilson(k2, n2)
        z, difference = stats.norm.ppf(0.975), k1 / n1 - k2 / n2
        below = z * math.sqrt(abs(l1 * (1 - l1) / n1 + u2 * (1 - u2) / n2))
        above = z * math.sqrt(abs(u1 * (1 - u1) / n1 + l2 * (1 - l2) / n2))
        found = newcombe(k1, n1, k2, n2)
        expected = (difference, difference - below, difference + above)
        assert (found.value, found.low, found.high) == pytest.approx(expected, abs=1e-7)


def test_the_risk_ratio_agrees_with_scipy_and_needs_hits_on_both_sides():
    for k1, n1, k2, n2 in tables():
        found = risk_ratio(k1, n1, k2, n2)
        if not k1 or not k2:
            assert found is None
            continue
        theirs = relative_risk(k1, n1, k2, n2)
        expected = (theirs.relative_risk, *theirs.confidence_interval())
        assert (found.value, found.low, found.high) == pytest.approx(expected)


def test_fisher_agrees_with_scipy():
    tied = [(hits, 30, 30 - hits, 30) for hits in range(31)]
    for table in [*tables(), *tied, (33, 102, 91, 409_404), (0, 0, 3, 9)]:
        assert fisher_exact(*table) == pytest.approx(scipy_fisher(*table), rel=1e-6, abs=1e-250)


def test_mcnemar_agrees_with_scipy():
    chance = random.Random(5)
    for _ in range(150):
        first, second = chance.randint(0, 60), chance.randint(1, 60)
        expected = stats.binomtest(first, first + second).pvalue
        assert mcnemar_exact(first, second) == pytest.approx(expected)
    assert mcnemar_exact(0, 0) == 1
    assert mcnemar_exact(700, 800) == pytest.approx(stats.binomtest(700, 1500).pvalue)


def test_fishers_power_is_the_chance_that_scipy_rejects():
    chance = random.Random(6)
    for size, share in ((5, 1.0), (9, chance.random()), (14, chance.random())):
        other = chance.random()
        expected = sum(
            stats.binom.pmf(first, size, share) * stats.binom.pmf(second, size, other)
            for first in range(size + 1)
            for second in range(size + 1)
            if scipy_fisher(first, size, second, size) <= 0.05
        )
        assert fisher_power(size, share, other) == pytest.approx(expected)


def test_the_approximate_power_is_how_often_a_simulated_z_test_rejects():
    chance = random.Random(7)
    for seed in range(20):
        size, share = chance.randint(300, 900), chance.uniform(0.3, 0.7)
        other = share + chance.uniform(-0.1, 0.1)
        drawn = stats.binom.rvs(size, [[share], [other]], size=(2, 20_000), random_state=seed)
        pooled = drawn.sum(axis=0) / (2 * size)
        z = (drawn[0] - drawn[1]) / (2 * size * pooled * (1 - pooled)) ** 0.5
        rejected = (abs(z) > stats.norm.ppf(0.975)).mean()
        assert two_proportion_power(size, share, other) == pytest.approx(rejected, abs=0.025)
    assert two_proportion_power(50, 0.4, 0.4) == pytest.approx(0.05)
    assert (two_proportion_power(50, 1, 0), two_proportion_power(50, 1, 1)) == (1, 0)


@pytest.mark.parametrize(
    ("low", "high", "label"),
    [
        (-0.099, 0.099, "within"),
        (-0.1, 0.05, "unresolved"),
        (0.0, 0.1, "unresolved"),
        (0.1, 0.3, "unresolved"),
        (0.101, 0.3, "beyond"),
        (-0.3, -0.101, "beyond"),
        (-0.3, 0.3, "unresolved"),
    ],
)
def test_an_interval_that_touches_the_margin_is_unresolved(low, high, label):
    assert margin_label(low, high) == label


def test_quotients_are_exact_and_unknown_without_a_denominator():
    assert ratio(ratio(3, 10), ratio(1, 10)) == 3
    assert ratio(1, 3) == Fraction(1, 3)
    assert ratio(0, 5) == 0
    assert [ratio(0, 0), ratio(1, 0), ratio(None, 2), ratio(2, None)] == [None] * 4
