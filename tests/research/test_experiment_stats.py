"""The crossover's statistics: against published values, SciPy, and simulated truth."""

import itertools
import json
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from benchmarks.crossover import BURSTS, EFFECT, planned_from, poisson_test_rejects, run_trial
from gauged.research.stats import crossover, sample_size
from gauged.research.stats.crossover import Tally


def baseline(given):
    rate = given["opportunities_per_hour"] * given["repeat_probability"]
    shape = (given[key] for key in ("hours_per_epoch", "mean_cluster_size", "cv2", "icc"))
    return sample_size.Baseline(rate, *shape)


PUBLISHED = {
    "design_effect": lambda given: sample_size.Baseline(1, 1, **given).design_effect,
    "total_epochs": lambda given: sample_size.total_epochs(baseline(given), given["mde"]),
    "detectable_effect": lambda given: sample_size.detectable_effect(
        baseline(given), given["epochs_per_arm"]
    ),
}


def test_the_published_sample_sizes_are_reproduced(shared):
    cases = json.loads((shared / "known-answers.json").read_text())
    cases = [case for case in cases if case["function"] in PUBLISHED]
    assert len(cases) == 9
    assert 234 in [case["expected"] for case in cases]
    for case in cases:
        found = PUBLISHED[case["function"]](case["input"])
        assert found == pytest.approx(case["expected"], abs=case["tolerance"]), case["name"]


def test_too_few_epochs_detect_no_effect():
    assert sample_size.detectable_effect(sample_size.Baseline(0.1, 1, 2, 0, 0.1), 7) is None


def test_the_icc_and_its_limit_match_an_analysis_of_variance():
    rng = random.Random(3)
    clusters = [[mean + rng.gauss() for _ in range(5)] for mean in [rng.gauss() for _ in range(12)]]
    ratio = stats.f_oneway(*clusters).statistic
    largest = ratio / stats.f.ppf(0.025, 11, 48)
    expected = [(f - 1) / (f + 4) for f in (ratio, largest)]
    assert sample_size.intraclass_correlation(clusters) == pytest.approx(expected)
    assert sample_size.intraclass_correlation([[1], [2], [5]]) is None


def test_independent_failures_need_no_allowance():
    counts = np.random.default_rng(1).poisson(4, (2000, 5)).tolist()
    found = sample_size.baseline_of([[Tally(n, 2) for n in day] for day in counts] + [[]] * 2000)
    assert (found.events_per_hour, found.dispersion) == pytest.approx((2, 1), abs=0.05)
    assert (found.hours_per_epoch, found.mean_cluster_size, found.cv2) == (5, 5, 0)
    assert found.icc < 0.04


def test_every_balanced_assignment_is_equally_likely():
    strata, rng = [[0, 1, 2], [3, 4], [5], [6]], random.Random(1)
    seen = Counter(frozenset(crossover.assign_at_random(strata, rng)) for _ in range(7200))
    possible = {
        frozenset(chosen)
        for size in (3, 4)
        for chosen in itertools.combinations(range(7), size)
        if all(abs(2 * len(set(chosen) & set(s)) - len(s)) <= 1 for s in strata)
    }
    assert set(seen) == possible
    assert stats.chisquare(list(seen.values())).pvalue > 0.01


def test_the_p_value_and_interval_match_scipy():
    rng = random.Random(5)
    epochs = [
        Tally(rng.randint(5, 20) + day + 4 * (day % 2), rng.uniform(2, 4)) for day in range(14)
    ]
    events, hours = np.array(epochs).T
    days, treated, control = np.arange(14), list(range(1, 14, 2)), list(range(0, 14, 2))
    trend = np.polyval(np.polyfit(days, events / hours, 1, w=np.sqrt(hours)), days)

    def gap(values):
        def statistic(*arms):
            first, second = (values[a.astype(int)].sum() / hours[a.astype(int)].sum() for a in arms)
            return first - second

        return statistic

    exact = stats.permutation_test((treated, control), gap(events - trend * hours)).pvalue
    every = list(itertools.combinations(range(14), 7))
    assert crossover.rerandomisation_p(epochs, treated, every) == pytest.approx(exact, abs=1e-3)
    expected = stats.bootstrap((treated, control), gap(events), method="percentile", random_state=1)
    found = crossover.bootstrap(epochs[1::2], epochs[::2], rng)
    assert found == pytest.approx(tuple(expected.confidence_interval), abs=0.15)


def test_without_events_or_without_an_arm_there_is_no_test():
    rng, others = random.Random(1), list(itertools.combinations(range(4), 2))
    quiet, lopsided = [Tally(0, 1)] * 4, [Tally(3, 1), Tally(1, 1), Tally(0, 0), Tally(0, 0)]
    for epochs in (quiet, lopsided):
        assert crossover.rerandomisation_p(epochs, [0, 1], others) is None
        assert crossover.bootstrap(epochs[:2], epochs[2:], rng) is None


def test_a_pure_trend_is_no_effect():
    epochs = [Tally(0.1 * (day + 1), 0.7) for day in range(8)]
    others = list(itertools.combinations(range(8), 4))
    assert crossover.rerandomisation_p(epochs, [0, 1, 2, 3], others) == 1


def test_holm_steps_down():
    assert crossover.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_under_no_effect_it_rejects_about_one_time_in_twenty():
    rng = random.Random(1)
    trials = [run_trial(rng, BURSTS, 42, effect=0, drift=0.5, draws=99) for _ in range(1000)]
    assert 30 <= sum(trial.rejects for trial in trials) <= 70
    assert sum(map(poisson_test_rejects, trials)) > 150, "the sessions are not clustered"


def test_a_planted_effect_is_found_about_as_often_as_planned():
    rng = random.Random(1)
    days = sample_size.total_epochs(planned_from(rng, BURSTS, 10_000), EFFECT)
    found = sum(run_trial(rng, BURSTS, days, EFFECT, draws=199).rejects for _ in range(300))
    assert 0.74 <= found / 300 <= 0.88
