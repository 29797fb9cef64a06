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
_GPT_FAMILY, _GPT_SCALE = re.compile(r"\b(gpt-|codex)"), 0.76
MIN_SAMPLES = 8
_FOLDS = 3
_EXCERPT_CHARS = 600
_FRAMING_ERROR = 50


def _table(classify: Callable[[int, str], str]) -> bytes:
    return "".join(classify(n, chr(n) if n < 128 else "") for n in range(256)).encode()


def _mask(test: Callable[[str], bool]) -> bytes:
    return _table(lambda _, char: "x" if char and test(char) else ".")


def _script_of(byte: int, _: str) -> str:
    return "C" if 0xE3 <= byte <= 0xED else "O" if byte >= 0xC0 else "."


_LETTERS, _DIGITS, _SCRIPTS = _mask(str.isalpha), _mask(str.isdigit), _table(_script_of)
_TESTS: tuple[Callable[[str], bool], ...] = (
    str.isalpha,
    str.isdigit,
    lambda char: not (char.isalnum() or char.isspace()),
    "\n".__eq__,
    " \t".__contains__,
    str.islower,
    str.isupper,
)
_FLAGS = bytes(
    sum(test(chr(n)) << bit for bit, test in enumerate(_TESTS)) if n < 128 else 0
    for n in range(256)
)


@functools.lru_cache(maxsize=16)
def _bit_masks(size_bits: int) -> list[int]:
    """For each test, its bit in every byte."""
    ones = int.from_bytes(b"\1" * (1 << size_bits), "little")
    return [ones << bit for bit in range(len(_TESTS))]


def pieces_of(text: str, blocks: int = 0) -> list[int]:
    # The text becomes one integer, with a byte of flags for each of its bytes. Counting bits in
    # that is some forty times faster than regular expressions.
    data, plain = b"\n" + text.encode(), text.isascii()
    letter, digit, mark, line_break, blank, _, upper = _bit_masks(len(data).bit_length())
    flags = int.from_bytes(data.translate(_FLAGS), "little")
    before = flags << 8
    starts = flags ^ (flags & before)
    numbers, scripts = (starts & digit).bit_count(), b"" if plain else data.translate(_SCRIPTS)
    return [
        (starts & letter).bit_count(),
        data.translate(_LETTERS).count(b"xxxxxx"),
        (flags & upper & before << 1).bit_count(),
        numbers,
        data.translate(_DIGITS).count(b"xxx") if numbers else 0,
        (starts & mark).bit_count(),
        (flags & mark).bit_count(),
        (starts & line_break).bit_count() - 1,
        (starts & blank & flags >> 8).bit_count() + data.count(b"\t"),
        scripts.count(b"C"),
        scripts.count(b"O"),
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
    if _GPT_FAMILY.search(model or ""):
        return _GPT_SCALE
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
