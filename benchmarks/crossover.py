"""The crossover's error rates on simulated sessions, and the time that `arm` adds to a launch.

python -m benchmarks.crossover [RUNS]
"""

import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gauged.core.intervals import wilson
from gauged.research.crossover.design import DEFAULT_HOUR, TREATMENT, draft
from gauged.research.stats import crossover
from gauged.research.stats.crossover import Tally
from gauged.research.stats.proportions import ALPHA
from gauged.research.stats.sample_size import Baseline, baseline_of, total_epochs

EFFECT = 0.3
FAILURES_AN_HOUR = 3.0
_MONDAY_NOON_MS = 1_767_614_400_000
_SESSIONS_A_DAY = (6.0, 6.0, 6.0, 6.0, 6.0, 1.5, 1.5)
_BUSYNESS_CV2 = 0.2
_DRAWS = 399
_LAUNCHES = 50


class Trial(NamedTuple):
    rejects: bool
    treated: list[Tally]
    control: list[Tally]


class Clustering(NamedTuple):
    """Squared coefficients of variation of the failure rate, and the mean length of a burst."""

    day_cv2: float
    session_cv2: float
    burst: float


BURSTS = Clustering(day_cv2=0.05, session_cv2=0.05, burst=2)
UNEVEN_RATES = Clustering(day_cv2=0.1, session_cv2=0.4, burst=1)


def simulate_day(
    rng: random.Random, clustering: Clustering, day: int, factor: float
) -> list[Tally]:
    """Its sessions. `factor` scales the rate of failures."""
    day_rate = FAILURES_AN_HOUR / clustering.burst * factor * _noise(rng, clustering.day_cv2)
    sessions = []
    for _ in range(_poisson(rng, _SESSIONS_A_DAY[day % 7] * _noise(rng, _BUSYNESS_CV2))):
        hours = rng.gammavariate(2, 0.35)
        bursts = _poisson(rng, day_rate * _noise(rng, clustering.session_cv2) * hours)
        retries = _poisson(rng, bursts * (clustering.burst - 1))
        sessions.append(Tally(bursts + retries, hours))
    return sessions


def planned_from(rng: random.Random, clustering: Clustering, days: int) -> Baseline:
    baseline = baseline_of([simulate_day(rng, clustering, day, 1) for day in range(days)])
    assert baseline
    return baseline


def run_trial(
    rng: random.Random,
    clustering: Clustering,
    days: int,
    effect: float,
    drift: float = 0,
    draws: int = _DRAWS,
) -> Trial:
    """With `drift`, the rate grows by that share from the first day to the last."""
    design = draft(_MONDAY_NOON_MS, _MONDAY_NOON_MS, DEFAULT_HOUR, days, "interactive")
    schedule = design.schedule(rng.randbytes(32).hex())
    treated = [day for day, arm in enumerate(schedule) if arm == TREATMENT]
    epochs = []
    for day, arm in enumerate(schedule):
        factor = (1 - effect * (arm == TREATMENT)) * (1 + drift * day / days)
        sessions = simulate_day(rng, clustering, day, factor)
        epochs.append(Tally(sum(s.events for s in sessions), sum(s.hours for s in sessions)))
    strata = design.strata()
    others = [crossover.assign_at_random(strata, rng) for _ in range(draws)]
    p_value = crossover.rerandomisation_p(epochs, treated, others)
    control = [epochs[day] for day, arm in enumerate(schedule) if arm != TREATMENT]
    return Trial(p_value is not None and p_value <= ALPHA, [epochs[d] for d in treated], control)


def poisson_test_rejects(trial: Trial) -> bool:
    """The test that takes every failure to be independent, for comparison."""
    events = [sum(epoch.events for epoch in arm) for arm in (trial.treated, trial.control)]
    hours = [sum(epoch.hours for epoch in arm) for arm in (trial.treated, trial.control)]
    error = math.sqrt(events[0] / hours[0] ** 2 + events[1] / hours[1] ** 2)
    return abs(events[0] / hours[0] - events[1] / hours[1]) > 1.96 * error


def _covers(rng: random.Random, trial: Trial, truth: float) -> bool:
    limits = crossover.bootstrap(trial.treated, trial.control, rng, 1000)
    return limits is not None and limits[0] <= truth <= limits[1]


def _noise(rng: random.Random, cv2: float) -> float:
    return rng.gammavariate(1 / cv2, cv2)


def _poisson(rng: random.Random, mean: float) -> int:
    count, waited = 0, rng.expovariate(1)
    while waited < mean:
        count, waited = count + 1, waited + rng.expovariate(1)
    return count


def _show(label: str, hits: Sequence[bool]) -> None:
    low, high = wilson(sum(hits), len(hits))
    print(f"{label:<62}{sum(hits) / len(hits):>6.1%} ({low:.1%} to {high:.1%})", flush=True)


def _error_rates(clustering: Clustering, runs: int) -> None:
    rng = random.Random(1)
    for days, drift in ((14, 0), (60, 0), (60, 1)):
        trials = [run_trial(rng, clustering, days, 0, drift) for _ in range(runs)]
        _show(f"No effect, {days} days{', rate doubles' * drift}", [t.rejects for t in trials])
        if not drift:
            _show("  a Poisson test rejects", list(map(poisson_test_rejects, trials)))
            _show("  the interval covers 0", [_covers(rng, trial, 0) for trial in trials])
    known = planned_from(rng, clustering, 20_000)
    plans = {"as planned": known, "planned without dispersion": replace(known, dispersion=1)}
    for label, baseline in plans.items():
        days = total_epochs(baseline, EFFECT)
        trials = [run_trial(rng, clustering, days, EFFECT) for _ in range(runs)]
        _show(f"{EFFECT:.0%} drop, {days} days {label}", [trial.rejects for trial in trials])
    lengths = [total_epochs(planned_from(rng, clustering, 60), EFFECT) for _ in range(runs)]
    label = (
        f"{EFFECT:.0%} drop, planned from 60 days (median {statistics.median(lengths):.0f} days)"
    )
    _show(label, [run_trial(rng, clustering, days, EFFECT).rejects for days in lengths])


def _launch_times() -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = {"HOME": folder, "GAUGED_HOME": f"{folder}/data", "PATH": os.defpath}
        gauged = [sys.executable, "-m", "gauged"]

        def milliseconds(*command: str) -> float:
            began = time.perf_counter()
            subprocess.run(command, env=env, cwd=folder, capture_output=True, check=True)
            return 1000 * (time.perf_counter() - began)

        start = ["start", "--treatment", "memory-off", "--days", "234", "--yes"]
        milliseconds(*gauged, "experiment", *start)
        commands = {
            "python, doing nothing": [sys.executable, "-c", ""],
            "gauged --version": [*gauged, "--version"],
            "gauged experiment arm": [*gauged, "experiment", "arm"],
        }
        # In turns, so that a busy spell on the machine slows all of them alike.
        turns = [
            [milliseconds(*command) for command in commands.values()] for _ in range(_LAUNCHES)
        ]
        for label, times in zip(commands, zip(*turns, strict=True), strict=True):
            print(f"{label:<62}{statistics.median(times):>6.0f} ms", flush=True)


if __name__ == "__main__":
    _launch_times()
    for kind in (BURSTS, UNEVEN_RATES):
        print(f"\n{kind}")
        _error_rates(kind, int(sys.argv[1]) if sys.argv[1:] else 2000)
