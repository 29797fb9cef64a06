"""What decides a verdict: checks on the records, and the predictions of C34 and of C29 before it.

They compare exact fractions.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.harnesses.claude_code.headless_reply import Failure
from gauged.research.c34.records import FREEZE, JUDGED_ARMS, Attempt, Freeze, Records, Run, sha256
from gauged.research.c34.scoring import Scores, is_valid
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
VALID_FLOOR = 115
VOIDING = ("blind", "frozen_first")
_DISTURBED = re.compile("drift|outage|budget", re.IGNORECASE)
_NEED_A_FREEZE = (*VOIDING, "frozen_files", "prompt", "finished")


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


class Check(Struct):
    name: str
    passed: bool | None
    """None when the records do not say."""
    finding: str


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


def is_settled(attempt: Attempt | None) -> bool:
    """Whether it need not be tried again: it was answered, or its request was rejected."""
    return attempt is not None and (not attempt.is_error or attempt.error_class == Failure.REJECTED)


def edited_since_freeze(records: Records) -> list[str]:
    hashes = {each.file: each.sha256 for each in records.manifest}
    frozen = records.freeze.sha256 if records.freeze else {}
    return [name for name in frozen if hashes.get(name) != frozen[name]]


def check(records: Records, texts: Mapping[str, str], scores: Scores) -> Iterator[Check]:
    answers = records.answers()
    scored = ", ".join(f"{arm.label} {len(scores[arm])}" for arm in JUDGED_ARMS)
    is_enough = all(len(scores[arm]) >= SCORED_FLOOR for arm in JUDGED_ARMS)
    yield Check("scored", is_enough, f"Scored answers: {scored}. Each arm needs {SCORED_FLOOR}.")
    valid = sum(is_valid(question, texts) for question in records.questions)
    said = f"Questions whose answer stands in their document: {valid}. It takes {VALID_FLOOR}."
    yield Check("valid_questions", valid >= VALID_FLOOR, said)
    yield _corpus(records)
    unread = sum(run.arm.reads and run.files_read is None for run in answers)
    yield Check("read_records", not unread, f"Answers without a record of their reads: {unread}.")
    models = sorted({model for run in answers for model in run.models or ["none recorded"]})
    same = len(models) <= 1 and all(run.models for run in answers)
    yield Check("model", same, f"One model must give every answer. Found: {', '.join(models)}.")
    errors = (run.error_class or "" for run in records.last_runs().values() if run.is_error)
    cut = sum(bool(_DISTURBED.search(error)) for error in errors)
    yield Check("undisturbed", not cut, f"Runs lost to drift, an outage or the budget: {cut}.")
    if records.freeze:
        yield from _against_freeze(records, records.freeze, answers)
    else:
        yield from (Check(name, None, f"No {FREEZE}.") for name in _NEED_A_FREEZE)


def _corpus(records: Records) -> Check:
    listed = {file.stored_as: file.sha256 for file in records.index.files}
    found = {name: sha256(data) for name, data in records.stored.items()}
    faults = {
        "missing": listed.keys() - found.keys(),
        "not listed": found.keys() - listed.keys(),
        "changed": {name for name in listed.keys() & found.keys() if listed[name] != found[name]},
    }
    named = [f"{len(names)} {how} (first: {min(names)})" for how, names in faults.items() if names]
    state = ", ".join(named) or "all match their hashes"
    return Check("corpus", not named, f"Of {len(listed)} documents, {state}.")


def _against_freeze(records: Records, freeze: Freeze, answers: list[Run]) -> Iterator[Check]:
    sight = {True: "without", False: "with", None: "with or without"}[freeze.blind]
    yield Check("blind", freeze.blind, f"The questions were written {sight} sight of the digests.")
    early = sum(run.started_at < freeze.frozen_at for run in records.runs)
    yield Check("frozen_first", not early, f"Runs that began before the freeze: {early}.")
    edited = edited_since_freeze(records)
    named = ", ".join(edited) or "nothing"
    yield Check("frozen_files", not edited, f"Changed since the freeze: {named}.")
    other = sum(run.prompt_sha256 != freeze.prompts.get(run.arm) for run in answers)
    yield Check("prompt", not other, f"Answers to a prompt other than the frozen one: {other}.")
    runs = records.last_runs()
    planned = [(question.id, arm) for question in records.confirmatory() for arm in freeze.prompts]
    done = sum(is_settled(runs.get(key)) for key in planned)
    yield Check("finished", done == len(planned), f"Runs done: {done} of {len(planned)} planned.")
