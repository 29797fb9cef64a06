"""A randomised crossover: assigning epochs to two arms, and comparing the arms' densities."""

import random
from collections.abc import Callable, Iterable, Sequence
from statistics import quantiles
from typing import NamedTuple

from gauged.research.stats.proportions import ALPHA

DRAWS = 10_000
NO_EPOCH = -1
_TIE = 1 - 1e-9

Strata = Sequence[Sequence[int]]
Shuffle = Callable[[str, Sequence[int]], list[int]]
"""Puts epochs in a random order. Orders that are given different labels are independent."""


class Tally(NamedTuple):
    """The events and active hours of a session, or of an epoch's sessions."""

    events: float
    hours: float


def density(tallies: Iterable[Tally]) -> float | None:
    """Events an hour. None if there were no hours."""
    events = hours = 0.0
    for tally in tallies:
        events += tally.events
        hours += tally.hours
    return events / hours if hours else None


def assign(strata: Strata, shuffle: Shuffle) -> list[int]:
    """The epochs that get the treatment: half of each stratum, and half of what is left over."""
    treated: list[int] = []
    spare: list[int] = []
    for stratum in strata:
        order, half = shuffle("stratum", stratum), len(stratum) // 2
        treated += order[:half]
        spare += order[2 * half :]
    if len(spare) % 2:
        spare.append(NO_EPOCH)
    treated += shuffle("spare", spare)[: len(spare) // 2]
    return [epoch for epoch in treated if epoch != NO_EPOCH]


def assign_at_random(strata: Strata, rng: random.Random) -> list[int]:
    return assign(strata, lambda _, epochs: sorted(epochs, key=lambda _: rng.random()))


def bootstrap(
    treated: Sequence[Tally], control: Sequence[Tally], rng: random.Random, draws: int = DRAWS
) -> tuple[float, float] | None:
    """The 95% percentile interval of the difference in density, resampling each arm's epochs.

    None without an event, or without two epochs that have hours in each arm.
    """
    arms = [[epoch for epoch in arm if epoch.hours] for arm in (treated, control)]
    if min(map(len, arms)) < 2 or not density([*treated, *control]):
        return None

    def resampled(arm: list[Tally]) -> float:
        return density(rng.choices(arm, k=len(arm))) or 0.0

    differences = [resampled(arms[0]) - resampled(arms[1]) for _ in range(draws)]
    cuts = quantiles(differences, n=round(2 / ALPHA), method="inclusive")
    return cuts[0], cuts[-1]


def rerandomisation_p(
    epochs: Sequence[Tally], treated: Sequence[int], others: Sequence[Sequence[int]]
) -> float | None:
    """The two-sided p-value of the assignment `treated`, among `others` that might have been.

    The statistic is the difference in density once a linear trend over the epochs is taken out.
    None without an event, or if an arm has no hours.
    """
    residuals, hours = detrended(epochs), [epoch.hours for epoch in epochs]
    all_residuals, all_hours = sum(residuals), sum(hours)

    def gap(chosen: Sequence[int]) -> float | None:
        its_hours = sum(map(hours.__getitem__, chosen))
        if not 0 < its_hours < all_hours * _TIE:
            return None
        its_residuals = sum(map(residuals.__getitem__, chosen))
        rest = (all_residuals - its_residuals) / (all_hours - its_hours)
        return abs(its_residuals / its_hours - rest)

    observed = gap(treated)
    if observed is None or not density(epochs):
        return None
    # Where the trend explains everything, what is left is rounding and must count as a tie.
    threshold = observed * _TIE - (1 - _TIE) * (density(epochs) or 0)
    as_large = sum((gap(chosen) or 0) >= threshold for chosen in others)
    return (1 + as_large) / (1 + len(others))


def detrended(epochs: Sequence[Tally]) -> list[float]:
    """Each epoch's events beyond a straight line through the densities, weighted by hours."""
    mean = density(epochs)
    if mean is None:
        return [0.0] * len(epochs)
    days = list(enumerate(epochs))
    middle = sum(day * epoch.hours for day, epoch in days) / sum(epoch.hours for epoch in epochs)
    spread = sum(epoch.hours * (day - middle) ** 2 for day, epoch in days)
    rise = sum((day - middle) * (epoch.events - mean * epoch.hours) for day, epoch in days)
    slope = rise / spread if spread else 0.0
    return [epoch.events - epoch.hours * (mean + slope * (day - middle)) for day, epoch in days]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for their number by Holm's step-down method, in the order given."""
    adjusted, floor = [0.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[position]))
        adjusted[position] = floor
    return adjusted
