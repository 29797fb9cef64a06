"""The predictions and verdict rules of C34, and of C29 before it. They compare exact fractions."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.research.stats.proportions import ratio
from gauged.research.studies.spec import Verdict

SCORED_FLOOR = 100
ACCURACY_MARGIN = Fraction(3, 100)
COST_LIMIT = 2
HEADROOM = 3
UNLOCATED_WRONG = Fraction(80, 100)
UNLOCATED_FLOOR = 20

Predictions = Mapping[str, bool | None]
"""None is not evaluable: it neither passes nor fails."""


class Tally(Struct):
    accuracy: Rate
    localization: Rate
    wrong_stop: Rate
    total_tokens: int
    marginal_tokens: int


class Tallies(Struct):
    search: Tally
    index: Tally
    oracle: Tally
    authoring_tokens: int | None

    @property
    def unlocated_wrong(self) -> Rate:
        """Of both arms' answers that were given without reading the document, the wrong ones."""
        arms = (self.search, self.index)
        unlocated = sum(arm.localization.out_of - arm.localization.hits for arm in arms)
        return rate(sum(arm.wrong_stop.hits for arm in arms), unlocated)


class Ruling(Struct):
    verdict: Verdict
    predictions: Predictions
    failed: list[str]


def rule_c34(tallies: Tallies) -> Ruling:
    stops_more = _compare(tallies.index.wrong_stop, operator.ge, tallies.search.wrong_stop)
    have_room = _have_room(tallies, lambda arm: arm.marginal_tokens)
    return _ruling(tallies, P3prime=stops_more, P4=have_room, P5=_locating_explains_it(tallies))


def rule_c29(tallies: Tallies) -> Ruling:
    """It set the index's wrong stops against all of search's errors, and counted cache reads."""
    correct = tallies.search.accuracy
    errors = rate(correct.out_of - correct.hits, correct.out_of)
    stops_more = _compare(tallies.index.wrong_stop, operator.ge, errors)
    return _ruling(tallies, P3=stops_more, P4=_have_room(tallies, lambda arm: arm.total_tokens))


def _ruling(tallies: Tallies, **own: bool | None) -> Ruling:
    """Both studies have the same P1 and P2, and then their `own` predictions."""
    search, index = tallies.search, tallies.index
    keeps_up = _compare(search.accuracy, _is_within_margin, index.accuracy)
    were_run = search.accuracy.out_of and index.accuracy.out_of
    is_cheap = search.total_tokens <= COST_LIMIT * index.total_tokens if were_run else None
    predictions = {"P1": keeps_up, "P2": is_cheap, **own}
    failed = [name for name, passed in predictions.items() if passed is False]
    index_cost = index.total_tokens + (tallies.authoring_tokens or 0)
    verdict: Verdict
    if any(arm.accuracy.out_of < SCORED_FLOOR for arm in (search, index, tallies.oracle)):
        verdict = "instrument-insufficient"
    elif "P1" in failed and COST_LIMIT * index_cost <= search.total_tokens:
        verdict = "refuted"
    else:
        verdict = "revised" if failed else "supported"
    return Ruling(verdict, predictions, failed)


def _compare(first: Rate, test: Callable[[Fraction, Fraction], bool], second: Rate) -> bool | None:
    one, other = ratio(first.hits, first.out_of), ratio(second.hits, second.out_of)
    return None if one is None or other is None else test(one, other)


def _is_within_margin(search: Fraction, index: Fraction) -> bool:
    return search >= index - ACCURACY_MARGIN


def _have_room(tallies: Tallies, tokens: Callable[[Tally], int]) -> bool | None:
    arms = (tallies.search, tallies.index)
    headrooms = [ratio(tokens(arm), tokens(tallies.oracle)) for arm in arms]
    if not all(headrooms):
        return None
    return all(headroom and headroom >= HEADROOM for headroom in headrooms)


def _locating_explains_it(tallies: Tallies) -> bool | None:
    finds_more = _compare(tallies.search.localization, operator.gt, tallies.index.localization)
    wrong = tallies.unlocated_wrong
    if wrong.out_of < UNLOCATED_FLOOR:
        return finds_more
    return finds_more and wrong.hits >= UNLOCATED_WRONG * wrong.out_of
