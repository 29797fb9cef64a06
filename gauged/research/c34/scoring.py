"""Scoring one answer, adding up an arm's, and comparing two arms on the questions of both."""

import posixpath
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from gauged.core import intervals
from gauged.core.intervals import Estimate, MarginLabel
from gauged.core.rates import Rate, rate
from gauged.research.c34.records import JUDGED_ARMS, Arm, Question, Records, Tokens
from gauged.research.stats.proportions import fisher_exact, mcnemar_exact

ANSWER_MARK = "ANSWER:"
FLAT_CHARS = 100_000
_FALLBACK_CHARS = 500
_CONTRASTS = (
    (Arm.SEARCH, Arm.INDEX),
    (Arm.BOTH, Arm.SEARCH),
    (Arm.BOTH, Arm.INDEX),
    (Arm.REWORDED, Arm.INDEX),
)


class Score(Struct):
    question: Question
    correct: bool
    read: list[str] | None
    """None when the run kept no record of its reads."""
    tokens: Tokens
    gold: str
    """The document with the answer, named as the reads are."""

    @property
    def located(self) -> bool:
        return self.gold in (self.read or ())

    @property
    def wrong_stop(self) -> bool:
        return not (self.correct or self.located)


Scores = Mapping[Arm, Sequence[Score]]


class Locating(Struct):
    """How an arm went about finding the document, over its answers that have a read record."""

    localization: Rate
    first_read_gold: Rate
    non_hydrated: Rate
    wrong_stop: Rate
    mis_routed: Rate
    true_stop: Rate
    accuracy_when_located: Rate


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


def normalized(text: str) -> str:
    return " ".join(text.lower().split())


def holds(text: str, gold: str) -> bool:
    """The study's one rule for matching: no word boundaries, and punctuation counts."""
    return normalized(gold) in normalized(text)


def marked(reply: str, mark: str) -> str | None:
    """What follows `mark` on the last line that starts with it, in any case."""
    for line in reversed(reply.split("\n")):
        if line.strip().upper().startswith(mark):
            return line.partition(":")[2].strip()
    return None


def answer_in(reply: str) -> str:
    answer = marked(reply, ANSWER_MARK)
    return reply[-_FALLBACK_CHARS:] if answer is None else answer


def is_valid(question: Question, texts: Mapping[str, str]) -> bool:
    """Whether its answer stands in its document, as far as `texts` has that."""
    return holds(texts.get(question.gold_file, ""), question.expected_answer)


def flat_texts(texts: Mapping[str, str]) -> dict[str, str]:
    """What the flat arm is shown: documents in path order, until its room is used up."""
    shown, room = {}, FLAT_CHARS
    for path in sorted(texts):
        if room <= 0:
            break
        shown[path] = texts[path][:room]
        room -= len(texts[path])
    return shown


def score(records: Records) -> dict[Arm, list[Score]]:
    """The answers to confirmatory questions, for each arm that ran or that the verdict needs."""
    runs = records.last_runs()
    arms = {*JUDGED_ARMS, *(arm for _, arm in runs)}
    scores: dict[Arm, list[Score]] = {arm: [] for arm in sorted(arms)}
    for question in records.confirmatory():
        for arm, scored in scores.items():
            run = runs.get((question.id, arm))
            if run and run.tokens and not run.is_error:
                read = run.files_read and [posixpath.normpath(path) for path in run.files_read]
                correct = holds(run.answer or "", question.expected_answer)
                gold = posixpath.normpath(question.gold_file)
                scored.append(Score(question, correct, read, run.tokens, gold))
    return scores


def share_of(scores: Iterable[Score], test: Callable[[Score], bool]) -> Rate:
    passed = [test(each) for each in scores]
    return rate(sum(passed), len(passed))


def accuracy(scores: Iterable[Score]) -> Rate:
    return share_of(scores, lambda each: each.correct)


def locating(scores: Iterable[Score]) -> Locating:
    known = [each for each in scores if each.read is not None]
    return Locating(
        localization=share_of(known, lambda each: each.located),
        first_read_gold=share_of(known, lambda each: (each.read or [])[:1] == [each.gold]),
        non_hydrated=share_of(known, lambda each: not each.located),
        wrong_stop=share_of(known, lambda each: each.wrong_stop),
        mis_routed=share_of(known, lambda each: each.wrong_stop and bool(each.read)),
        true_stop=share_of(known, lambda each: each.wrong_stop and not each.read),
        accuracy_when_located=accuracy(each for each in known if each.located),
    )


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
