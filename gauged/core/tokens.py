"""Estimating tokens from text: a weight per kind of piece, fitted to a model's own API usage."""

import functools
import re
from collections.abc import Callable, Sequence
from operator import mul
from typing import NamedTuple

from msgspec import Struct

Pieces = Sequence[int]
"""How many of each kind of piece a text has, in the order of `PRIOR`."""

# Tokens per piece, before any fit. It is also the fallback for a model with too little usage.
PRIOR = {
    "word": 1.0,
    "six letters in a row": 0.5,
    "capital inside a word": 1.0,
    "number": 1.5,
    "three digits in a row": 1.0,
    "run of punctuation": 0.8,
    "punctuation mark": 0.2,
    "line": 1.0,
    "indent": 1.0,
    "CJK character": 1.0,
    "other non-ASCII character": 0.5,
    "message block": 20.0,
}
_PRIOR_WEIGHTS = tuple(PRIOR.values())
FALLBACK_ERROR = 0.11
"""The prior's median error on public transcripts, from `benchmarks/tokens.py`."""
# From Opus 4.7 on, Claude cuts the same text into more tokens.
_NEWER_FAMILY = re.compile(r"fable|mythos|(opus|sonnet|haiku)-(4[-.][7-9]|[5-9])(?!\d)")
_NEWER_SCALE = 1.18
MIN_SAMPLES = 8
_FOLDS = 3
_EXCERPT_CHARS = 600
_FRAMING_ERROR = 50


def _table(classify: Callable[[int, str], str]) -> bytes:
    return "".join(classify(n, chr(n) if n < 128 else "") for n in range(256)).encode()


def _mask(test: Callable[[str], bool]) -> bytes:
    return _table(lambda _, char: "x" if char and test(char) else ".")


def _class_of(byte: int, char: str) -> str:
    if char:
        return "a" if char.islower() else "A" if char.isupper() else "."
    return "C" if 0xE3 <= byte <= 0xED else "O" if byte >= 0xC0 else "."


_LETTERS, _DIGITS = _mask(str.isalpha), _mask(str.isdigit)
_MARKS = _mask(lambda char: not (char.isalnum() or char.isspace()))
_BLANKS, _BREAKS = _mask(" \t".__contains__), _mask("\n".__eq__)
_CLASSES = _table(_class_of)


def pieces_of(text: str, blocks: int = 0) -> list[int]:
    # Counting in translated bytes is some twenty times faster than regular expressions.
    data = b"\n" + text.encode()
    letters, digits, marks = map(data.translate, (_LETTERS, _DIGITS, _MARKS))
    classes, plain = data.translate(_CLASSES), text.isascii()
    return [
        letters.count(b".x"),
        letters.count(b"xxxxxx"),
        classes.count(b"aA"),
        digits.count(b".x"),
        digits.count(b"xxx"),
        marks.count(b".x"),
        marks.count(b"x"),
        data.translate(_BREAKS).count(b".x"),
        data.translate(_BLANKS).count(b".xx") + data.count(b"\t"),
        0 if plain else classes.count(b"C"),
        0 if plain else classes.count(b"O"),
        blocks,
    ]


class Guess(Struct, gc=False):
    """A size in tokens, and how far that could be wrong."""

    tokens: float
    low: float
    high: float

    def plus(self, other: "Guess") -> "Guess":
        return Guess(self.tokens + other.tokens, self.low + other.low, self.high + other.high)

    def times(self, scale: float) -> "Guess":
        return Guess(self.tokens * scale, self.low * scale, self.high * scale)


def summed(guesses: Sequence[Guess]) -> Guess:
    tokens = low = high = 0.0
    for guess in guesses:
        tokens += guess.tokens
        low += guess.low
        high += guess.high
    return Guess(tokens, low, high)


def guess_of(text: str, around: float) -> Guess:
    """By the default weights, with `around` tokens of framing. A long text is sampled.

    It could be wrong by half or double, of this or of characters / 4, as tokenizers differ.
    """
    excerpt, chars = text, len(text)
    if chars > 3 * _EXCERPT_CHARS:
        middle = (chars - _EXCERPT_CHARS) // 2
        excerpt = (
            f"{text[:_EXCERPT_CHARS]}{text[middle : middle + _EXCERPT_CHARS]}"
            f"{text[-_EXCERPT_CHARS:]}"
        )
    tokens = sum(map(mul, _PRIOR_WEIGHTS, pieces_of(excerpt))) * chars / (len(excerpt) or 1)
    low, high = (tokens, chars / 4) if tokens < chars / 4 else (chars / 4, tokens)
    return Guess(tokens + around, low / 2 - 2 if low > 4 else 0, 2 * high + around + _FRAMING_ERROR)


def share(total: int, guesses: Sequence[Guess]) -> list[int]:
    """Sizes that add up to `total`, the less certain giving way more.

    If they cannot be that wrong, each keeps its guess, and the sum differs from the total.
    """
    if len(guesses) == 1:
        only = guesses[0]
        fits = only.tokens < total <= only.high or only.low <= total < only.tokens
        return [total if fits else round(only.tokens)]
    whole = summed(guesses)
    stretch = shrink = 0.0
    if whole.tokens < total <= whole.high:
        stretch = (total - whole.tokens) / (whole.high - whole.tokens)
    elif whole.low <= total < whole.tokens:
        shrink = (whole.tokens - total) / (whole.tokens - whole.low)
    sizes, exact, given = [], 0.0, 0
    for guess in guesses:
        tokens = guess.tokens
        exact += tokens + stretch * (guess.high - tokens)
        exact -= shrink * (tokens - guess.low)
        sizes.append(size := round(exact) - given)
        given += size
    return sizes


@functools.cache
def scale_of(model: str | None) -> float:
    """What the default weights are multiplied by for this model."""
    return _NEWER_SCALE if _NEWER_FAMILY.search(model or "") else 1


class Sample(NamedTuple):
    """Text that entered a context between two requests, and how much the context grew."""

    session: int
    chars: int
    pieces: Pieces
    tokens: int


class Fit(NamedTuple):
    weights: Sequence[float]
    samples: int
    median_error: float
    """On samples that the fit did not see. With too few samples, that of the fallback."""
    tokens_per_char: float
    """For tool results, whose pieces are not counted."""

    @property
    def is_fitted(self) -> bool:
        return self.samples >= MIN_SAMPLES

    def tokens(self, pieces: Pieces) -> float:
        return float(sum(map(mul, self.weights, pieces)))


def fit(samples: Sequence[Sample], model: str | None = None) -> Fit:
    if len(samples) < MIN_SAMPLES:
        scale = scale_of(model)
        return Fit([scale * n for n in PRIOR.values()], len(samples), FALLBACK_ERROR, scale * 0.4)
    from statistics import median

    # Whole sessions are held out where there are enough, because one's texts resemble each other.
    sessions = {s: number for number, s in enumerate(sorted({s.session for s in samples}))}
    groups = (
        [sessions[s.session] for s in samples] if len(sessions) >= _FOLDS else range(len(samples))
    )
    errors = []
    for fold in range(_FOLDS):
        weights = _solve([s for s, g in zip(samples, groups, strict=True) if g % _FOLDS != fold])
        held_out = (s for s, g in zip(samples, groups, strict=True) if g % _FOLDS == fold)
        errors += [abs(sum(map(mul, weights, s.pieces)) / s.tokens - 1) for s in held_out]
    ratio = sum(s.tokens for s in samples) / sum(s.chars for s in samples)
    return Fit(_solve(samples), len(samples), median(errors), ratio)


def _solve(samples: Sequence[Sample]) -> list[float]:
    """Least absolute relative error, with weights kept non-negative and drawn to the prior.

    Absolute, because text that no transcript records spoils some samples. Non-negative, because
    the samples are mostly tool output and the estimates are mostly for prose.
    """
    from statistics import median

    rows = [[count / sample.tokens for count in sample.pieces] for sample in samples]
    columns = list(zip(*rows, strict=True))
    scale = 1 / median(sum(map(mul, row, PRIOR.values())) for row in rows)
    prior = [scale * weight for weight in PRIOR.values()]
    pulls = [1 / weight**2 for weight in prior]
    weights = list(prior)
    for _ in range(6):
        trust = [1 / max(abs(sum(map(mul, row, weights)) - 1), 0.03) for row in rows]
        trusted = [list(map(mul, column, trust)) for column in columns]
        normal = [[sum(map(mul, left, right)) for right in columns] for left in trusted]
        targets = list(map(sum, trusted))
        for _ in range(30):
            for k, pull in enumerate(pulls):
                slope = (
                    targets[k] - sum(map(mul, normal[k], weights)) + pull * (prior[k] - weights[k])
                )
                weights[k] = max(0.0, weights[k] + slope / (normal[k][k] + pull))
    return weights
