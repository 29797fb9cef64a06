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
    def meet_floor(self) -> bool:
        arms = (self.search, self.index, self.oracle)
        return all(arm.accuracy.out_of >= SCORED_FLOOR for arm in arms)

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
    search, index, oracle = tallies.search, tallies.index, tallies.oracle
    headrooms = [ratio(arm.marginal_tokens, oracle.marginal_tokens) for arm in (search, index)]
    predictions = {
        "P1": _keeps_up(tallies),
        "P2": _costs_little_more(tallies),
        "P3prime": _compare(index.wrong_stop, operator.ge, search.wrong_stop),
        "P4": _have_room(headrooms),
        "P5": _locating_explains_it(tallies),
    }
    return _ruling(tallies, predictions)


def rule_c29(tallies: Tallies) -> Ruling:
    """It set the index's wrong stops against all of search's errors, and counted cache reads."""
    search, index, oracle = tallies.search, tallies.index, tallies.oracle
    errors = rate(search.accuracy.out_of - search.accuracy.hits, search.accuracy.out_of)
    headrooms = [ratio(arm.total_tokens, oracle.total_tokens) for arm in (search, index)]
    predictions = {
        "P1": _keeps_up(tallies),
        "P2": _costs_little_more(tallies),
        "P3": _compare(index.wrong_stop, operator.ge, errors),
        "P4": _have_room(headrooms),
    }
    return _ruling(tallies, predictions)


def _ruling(tallies: Tallies, predictions: Predictions) -> Ruling:
    failed = [name for name, passed in predictions.items() if passed is False]
    index_cost = tallies.index.total_tokens + (tallies.authoring_tokens or 0)
    verdict: Verdict
    if not tallies.meet_floor:
        verdict = "instrument-insufficient"
    elif "P1" in failed and COST_LIMIT * index_cost <= tallies.search.total_tokens:
        verdict = "refuted"
    else:
        verdict = "revised" if failed else "supported"
    return Ruling(verdict, predictions, failed)


def _compare(first: Rate, test: Callable[[Fraction, Fraction], bool], second: Rate) -> bool | None:
    one, other = ratio(first.hits, first.out_of), ratio(second.hits, second.out_of)
    return None if one is None or other is None else test(one, other)


def _keeps_up(tallies: Tallies) -> bool | None:
    def within_margin(search: Fraction, index: Fraction) -> bool:
        return search >= index - ACCURACY_MARGIN

    return _compare(tallies.search.accuracy, within_margin, tallies.index.accuracy)


def _costs_little_more(tallies: Tallies) -> bool | None:
    if not (tallies.search.accuracy.out_of and tallies.index.accuracy.out_of):
        return None
    return tallies.search.total_tokens <= COST_LIMIT * tallies.index.total_tokens


def _have_room(headrooms: list[Fraction | None]) -> bool | None:
    if not all(headrooms):
        return None
    return all(headroom and headroom >= HEADROOM for headroom in headrooms)


def _locating_explains_it(tallies: Tallies) -> bool | None:
    finds_more = _compare(tallies.search.localization, operator.gt, tallies.index.localization)
    wrong = tallies.unlocated_wrong
    if wrong.out_of < UNLOCATED_FLOOR:
        return finds_more
    return finds_more and wrong.hits >= UNLOCATED_WRONG * wrong.out_of
