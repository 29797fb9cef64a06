"""Scoring one answer, and adding up an arm's."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.research.c34.records import JUDGED_ARMS, Arm, Question, Records, Tokens

ANSWER_MARK = "ANSWER:"
FLAT_CHARS = 100_000
_FALLBACK_CHARS = 500


class Score(Struct):
    question: Question
    correct: bool
    read: list[str] | None
    """None when the run kept no record of its reads."""
    tokens: Tokens

    @property
    def located(self) -> bool:
        return posixpath.normpath(self.question.gold_file) in (self.read or ())

    @property
    def located_first(self) -> bool:
        return [posixpath.normpath(self.question.gold_file)] == (self.read or [])[:1]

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
                scored.append(Score(question, correct, read, run.tokens))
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
        first_read_gold=share_of(known, lambda each: each.located_first),
        non_hydrated=share_of(known, lambda each: not each.located),
        wrong_stop=share_of(known, lambda each: each.wrong_stop),
        mis_routed=share_of(known, lambda each: each.wrong_stop and bool(each.read)),
        true_stop=share_of(known, lambda each: each.wrong_stop and not each.read),
        accuracy_when_located=accuracy(each for each in known if each.located),
    )
