"""How many epochs a crossover needs, and the figures of a history that decide it."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

from msgspec import Struct

from gauged.research.stats.crossover import Tally, density
from gauged.research.stats.proportions import ALPHA, POWER, beta_quantile, bisection

# Past this reduction the formula asks for more epochs again, as the treated arm runs out of events.
LARGEST_EFFECT = 0.89


class Baseline(Struct, frozen=True):
    """What epochs look like without the treatment. A cluster is the sessions of one epoch."""

    events_per_hour: float
    hours_per_epoch: float
    mean_cluster_size: float
    cv2: float
    """The squared coefficient of variation of the cluster sizes."""
    icc: float
    """The intraclass correlation to plan with: its upper 95% limit."""
    dispersion: float = 1.0
    """The variance of a session's count over a Poisson count's. The published formula takes 1."""
    icc_estimate: float | None = None

    @property
    def design_effect(self) -> float:
        """How much clusters of unequal size inflate a variance."""
        return 1 + ((1 + self.cv2) * self.mean_cluster_size - 1) * self.icc


def total_epochs(baseline: Baseline, effect: float) -> int:
    """For both arms together, to detect this relative reduction in a two-sided test."""
    return 2 * math.ceil(_epochs_per_arm(baseline, effect))


def detectable_effect(baseline: Baseline, epochs_per_arm: float) -> float | None:
    """The smallest relative reduction that so many epochs detect. None if they detect none."""

    def is_too_small(effect: float) -> bool:
        return _epochs_per_arm(baseline, effect) > epochs_per_arm

    return None if is_too_small(LARGEST_EFFECT) else bisection(is_too_small, LARGEST_EFFECT, 40)


def baseline_of(epochs: Sequence[Sequence[Tally]]) -> Baseline | None:
    """From the sessions of each epoch, idle ones too. None without events or two busy epochs."""
    busy = [sessions for sessions in epochs if sessions]
    everyone = [session for sessions in busy for session in sessions]
    rate = density(everyone)
    if not rate or len(busy) < 2:
        return None
    # Sessions differ in length, so what is compared is each one's excess over its expected count.
    excesses = [[one.events - rate * one.hours for one in sessions] for sessions in busy]
    variance = pvariance([excess for cluster in excesses for excess in cluster])
    sizes = [len(sessions) for sessions in busy]
    icc, icc_limit = intraclass_correlation(excesses) or (None, 1.0)
    return Baseline(
        events_per_hour=rate,
        hours_per_epoch=sum(one.hours for one in everyone) / len(epochs),
        mean_cluster_size=fmean(sizes),
        cv2=pvariance(sizes) / fmean(sizes) ** 2,
        icc=icc_limit,
        dispersion=max(1.0, variance / fmean(one.events for one in everyone)),
        icc_estimate=icc,
    )


def intraclass_correlation(clusters: Sequence[Sequence[float]]) -> tuple[float, float] | None:
    """By one-way analysis of variance, with the upper end of its 95% interval from the F ratio.

    Neither is below 0. None if nothing varies within any cluster.
    """
    count = sum(map(len, clusters))
    means = [fmean(cluster) for cluster in clusters]
    grand_mean = sum(map(sum, clusters)) / count
    pairs = list(zip(clusters, means, strict=True))
    within = sum((value - mean) ** 2 for cluster, mean in pairs for value in cluster)
    between = sum(len(cluster) * (mean - grand_mean) ** 2 for cluster, mean in pairs)
    if not within:
        return None
    within_df, between_df = count - len(clusters), len(clusters) - 1
    ratio = (between / between_df) / (within / within_df)
    size = (count - sum(len(cluster) ** 2 for cluster in clusters) / count) / between_df
    share = beta_quantile(1 - ALPHA / 2, within_df / 2, between_df / 2)
    f_quantile = share / (1 - share) * between_df / within_df

    def correlation(f_ratio: float) -> float:
        return max(0.0, (f_ratio - 1) / (f_ratio + size - 1))

    return correlation(ratio), correlation(ratio * f_quantile)


def _epochs_per_arm(baseline: Baseline, effect: float) -> float:
    normal = NormalDist()
    z_sum = normal.inv_cdf(1 - ALPHA / 2) + normal.inv_cdf(POWER)
    control_events = baseline.events_per_hour * baseline.hours_per_epoch
    log_ratio_variance = 1 / control_events + 1 / (control_events * (1 - effect))
    inflation = baseline.design_effect * baseline.dispersion
    return inflation * z_sum**2 * log_ratio_variance / math.log(1 - effect) ** 2
