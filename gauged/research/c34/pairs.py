"""Two arms side by side, on the questions that both answered."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from gauged.core import intervals
from gauged.core.intervals import Estimate, MarginLabel
from gauged.research.c34.records import Arm
from gauged.research.c34.scoring import Score, Scores
from gauged.research.stats.proportions import fisher_exact, mcnemar_exact

_CONTRASTS = (
    (Arm.SEARCH, Arm.INDEX),
    (Arm.BOTH, Arm.SEARCH),
    (Arm.BOTH, Arm.INDEX),
    (Arm.REWORDED, Arm.INDEX),
)
_MEASURES: dict[str, Callable[[Score], bool]] = {
    "accuracy": lambda score: score.correct,
    "localization": lambda score: score.located,
    "wrong_stop": lambda score: score.wrong_stop,
}


class Comparison(Struct):
    measure: str
    first: Arm
    second: Arm
    pairs: int
    only_first: int
    only_second: int
    mcnemar_p: float
    fisher_p: float
    difference: Estimate
    """First minus second. Like Fisher's test and the risk ratio, it ignores the pairing."""
    risk_ratio: Estimate | None
    first_is_higher: bool
    margin: MarginLabel


class Regret(Struct):
    """An arm against the oracle, which was handed the document and so had nothing to find."""

    pairs: int
    total_tokens: float
    """Above the oracle's, per question."""
    marginal_tokens: float
    dearer: int
    """Questions on which it took more marginal tokens than the oracle."""
    cheaper: int
    sign_p: float
    overspend: float | None
    """The median of its marginal tokens over the oracle's, where the oracle's were enough."""
    overspend_pairs: int


def comparisons(scores: Scores) -> Iterator[Comparison]:
    for first, second in _CONTRASTS:
        for measure in _MEASURES:
            yield from _compare(scores, measure, first, second)
    for arm in scores:
        if arm is not Arm.ORACLE:
            yield from _compare(scores, "accuracy", arm, Arm.ORACLE)


def regret(scores: Sequence[Score], oracle: Sequence[Score]) -> Regret | None:
    pairs = _paired(scores, oracle)
    if not pairs:
        return None
    extra = [own.tokens.marginal - least.tokens.marginal for own, least in pairs]
    extra_total = [own.tokens.total - least.tokens.total for own, least in pairs]
    times = [
        own.tokens.marginal / least.tokens.marginal
        for own, least in pairs
        if least.correct and least.tokens.marginal
    ]
    dearer, cheaper = sum(each > 0 for each in extra), sum(each < 0 for each in extra)
    return Regret(
        pairs=len(pairs),
        total_tokens=rounded(statistics.fmean(extra_total)),
        marginal_tokens=rounded(statistics.fmean(extra)),
        dearer=dearer,
        cheaper=cheaper,
        sign_p=rounded(mcnemar_exact(dearer, cheaper)),
        overspend=rounded(statistics.median(times)) if times else None,
        overspend_pairs=len(times),
    )


def rounded(value: float) -> float:
    """To six digits, so that a result is the same bytes on every machine."""
    return float(f"{value:.6g}")


def _paired(first: Sequence[Score], second: Sequence[Score]) -> list[tuple[Score, Score]]:
    others = {score.question.id: score for score in second}
    return [(own, others[own.question.id]) for own in first if own.question.id in others]


def _compare(scores: Scores, measure: str, first: Arm, second: Arm) -> Iterator[Comparison]:
    pairs = _paired(scores.get(first, ()), scores.get(second, ()))
    if measure != "accuracy":
        pairs = [pair for pair in pairs if all(score.read is not None for score in pair)]
    if not pairs:
        return
    test = _MEASURES[measure]
    both = sum(test(one) and test(other) for one, other in pairs)
    hits, other_hits = (sum(map(test, side)) for side in zip(*pairs, strict=True))
    table = (hits, len(pairs), other_hits, len(pairs))
    difference, times = intervals.newcombe(*table), intervals.risk_ratio(*table)
    yield Comparison(
        measure=measure,
        first=first,
        second=second,
        pairs=len(pairs),
        only_first=hits - both,
        only_second=other_hits - both,
        mcnemar_p=rounded(mcnemar_exact(hits - both, other_hits - both)),
        fisher_p=rounded(fisher_exact(*table)),
        difference=Estimate(*map(rounded, astuple(difference))),
        risk_ratio=times and Estimate(*map(rounded, astuple(times))),
        first_is_higher=intervals.superiority(difference.low),
        margin=intervals.margin_label(difference.low, difference.high),
    )
