"""Finding passages of known texts in new text, whatever their case, markup and punctuation."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

Words = Sequence[bytes]

SHINGLE_WORDS = 8
_UNSPACED_CHARS = 14
_MIN_DISTINCT_WORDS = 5
_MIN_DISTINCT_WORDS_OF_CODE = 12
_SPAN_WORDS = range(4, 17)
# Any eight words in a row hold four that start at a multiple of five, so only those are tried.
_ANCHOR_WORDS = 4
_STRIDE = SHINGLE_WORDS - _ANCHOR_WORDS + 1

_FOLD = bytes(
    c if c > 127 else ord(chr(c).lower() if chr(c).isalnum() else " ") for c in range(256)
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
# Thai, Lao, kana and Han. Compiled on first use, which most runs never reach.
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_LINE_NUMBER = re.compile(
    r"\n[ \t>]*\d{1,7}(?:\t|→|:(?= )| ?[|│]|[.)](?= ))(?:[ \t]*\d{1,3}[.)](?= ))?"
)
_LINK_TARGET = re.compile(r"\]\([^\s()]{1,500}\)")
_CODE = re.compile(r"^ *```\w*\n(.*?)^ *```|`([^`\n]+)`", re.MULTILINE | re.DOTALL)
# An agent types commands made only of these without having been told to.
_EVERYDAY = frozenset(
    b"""0 1 2 3 5 10 20 a add all amend apply b bash bin branch build c cached cargo cat cd check
    checkout ci clean commit compose create d dev diff docker down e echo f fetch find fix fmt force
    format gh git go grep h hard head help i init install js json l la lint list lock log ls m main
    make master md merge mod mypy n name no node noemit np npm npx null o oneline only origin p pip
    pnpm porcelain pr pull push py pytest python python3 q r rebase release requirements reset rev
    parse rf rm ruff run s save sh short show src start stash stat status sync t tail test tests
    tidy tsc txt u up uv v venv version vet view x y yarn""".split()
)


def normal(text: str) -> bytes:
    """Letters and digits in one case, with blanks for all else. Split it to get the words."""
    text = _LINE_NUMBER.sub("\n", f"\n{text}")
    return _folded(_LINK_TARGET.sub(" ", text) if "](" in text else text)


def _folded(text: str) -> bytes:
    if not text.isascii():
        text = _NON_ASCII.sub(lambda run: _fold_run(run[0]), unicodedata.normalize("NFKC", text))
    return text.encode().translate(_FOLD)


@functools.lru_cache(maxsize=4096)
def _fold_run(run: str) -> str:
    kept = (c if unicodedata.category(c)[0] in "LNM" else " " for c in run.casefold())
    letters = "".join(kept).replace("\ufe0f", " ")
    return letters if letters.isascii() else re.sub(_UNSPACED, r" \g<0> ", letters)


def shingle(words: Words) -> int:
    return xxh3_64_intdigest(b" ".join(words))


def _padded(words: Words) -> bytes:
    """So that a search for it matches only whole words."""
    return b" %s " % b" ".join(words)


class Hit(NamedTuple):
    """Words `start` up to `end` of the searched text are in each of these texts."""

    start: int
    end: int
    texts: set[int]
    is_span: bool


class Passages:
    """Known texts, each under a number. A line that many versions share is hashed once."""

    def __init__(self) -> None:
        self._anchors: set[tuple[bytes, ...]] = set()
        self._lines: dict[bytes, set[int]] = {}
        self._shingles: dict[int, list[set[int]]] = defaultdict(list)
        self._spans: dict[tuple[bytes, ...], set[int]] = defaultdict(set)
        self._holders: dict[tuple[bytes, ...], set[int]] = {}

    def add(self, number: int, text: str) -> None:
        # As written, and without list numbers and link targets: a quote may keep or drop them.
        plain = _LINK_TARGET.sub(" ", _LINE_NUMBER.sub("\n", f"\n{text}"))
        for form in {f"\n{text}", plain}:
            self._add_lines(number, [_folded(line).split() for line in form.split("\n")])
        for block, inline in _CODE.findall(text):
            for command in block.split("\n") if block else [inline]:
                words = _folded(command).split()
                if len(words) in _SPAN_WORDS and " " in command.strip() and _is_a_command(words):
                    self._spans[tuple(words)].add(number)

    def add_words(self, number: int, words: Words) -> None:
        """A text to be found by its shingles, or whole if it is too short to have one."""
        if len(words) >= SHINGLE_WORDS:
            self._add_lines(number, [list(words)])
        elif words:
            self._spans[tuple(words)].add(number)

    def find(self, words: Words) -> Iterator[Hit]:
        """Every known shingle and code span in `words`."""
        if len(words) >= SHINGLE_WORDS and not self._anchors.isdisjoint(_anchors_of(words)):
            yield from self._find_shingles(words)
        if self._spans:
            present = set(words)
            for span, texts in self._spans.items():
                if span[0] in present and present.issuperset(span):
                    before, found, _ = _padded(words).partition(_padded(span))
                    if found:
                        start = before.count(b" ")
                        yield Hit(start, start + len(span), texts | self._holding(span), True)

    def _holding(self, span: tuple[bytes, ...]) -> set[int]:
        """One text's command may be another's plain words, and then it is neither's alone."""
        if span not in self._holders:
            sought = _padded(span)
            lines = (texts for line, texts in self._lines.items() if sought in b" %s " % line)
            self._holders[span] = set().union(*lines)
        return self._holders[span]

    def _find_shingles(self, words: Words) -> Iterator[Hit]:
        for number, anchor in enumerate(_anchors_of(words)):
            if anchor in self._anchors:
                at = number * _STRIDE
                last = min(at, len(words) - SHINGLE_WORDS)
                for start in range(max(0, at - _STRIDE + 1), last + 1):
                    end = start + SHINGLE_WORDS
                    if lines := self._shingles.get(shingle(words[start:end])):
                        yield Hit(start, end, set().union(*lines), False)

    def _add_lines(self, number: int, lines: list[list[bytes]]) -> None:
        self._holders.clear()
        words = [word for line in lines for word in line]
        start = 0
        for line in filter(None, lines):
            # With the words that follow it, since a passage runs on over a line's end.
            passage = words[start : start + len(line) + SHINGLE_WORDS - 1]
            start += len(line)
            key = b" ".join(passage)
            if key not in self._lines:
                texts = self._lines[key] = set()
                self._anchors.update(_windows(passage, _ANCHOR_WORDS))
                for window in _windows(passage, SHINGLE_WORDS):
                    self._shingles[xxh3_64_intdigest(b" ".join(window))].append(texts)
            self._lines[key].add(number)


def _windows(words: Words, length: int) -> Iterator[tuple[bytes, ...]]:
    return zip(*(words[n:] for n in range(length)), strict=False)


def _anchors_of(words: Words) -> Iterator[tuple[bytes, ...]]:
    return zip(*[words[n::_STRIDE] for n in range(_ANCHOR_WORDS)], strict=False)


def _unspaced_in(words: Words) -> int:
    text = b"".join(words)
    return 0 if text.isascii() else len(re.findall(_UNSPACED, text.decode()))


def is_everyday(words: Words) -> bool:
    return _EVERYDAY.issuperset(words)


def _is_a_command(words: Words) -> bool:
    """One that repeats itself, as `task_id: task_id` does, is a scrap of code."""
    is_varied = len(set(words)) >= _SPAN_WORDS.start
    return is_varied and not is_everyday(words) and not _unspaced_in(words)


def is_distinctive(words: Words, source: str) -> bool:
    """Is this run of shingles a passage of `source`, rather than a path or a row of digits?"""
    unspaced = _unspaced_in(words)
    length = (len(words) - unspaced) / SHINGLE_WORDS + unspaced / _UNSPACED_CHARS
    if length < 0.999 or len(set(words)) < _MIN_DISTINCT_WORDS:
        return False
    written = None if unspaced or len(words) > 3 * SHINGLE_WORDS else as_written(words, source)
    return written is None or len(written.split()) >= 3


def is_beyond_chance(words: Words, source: str) -> bool:
    """Would nobody write this passage unless they had seen `source`? Code repeats itself."""
    if len(set(words)) >= _MIN_DISTINCT_WORDS_OF_CODE:
        return True
    code = (normal(block or inline).split() for block, inline in _CODE.findall(source))
    return not any(_padded(words) in _padded(piece) for piece in code)


def as_written(words: Words, source: str) -> str | None:
    """The stretch of `source`, in one case, that these words were made from."""
    text = unicodedata.normalize("NFKC", source).casefold()
    first, *others = (word.decode() for word in words)
    start = text.find(first)
    while start >= 0:
        end = start + len(first)
        for word in others:
            while end < len(text) and not text[end].isalnum():
                end += 1
            if not text.startswith(word, end):
                break
            end += len(word)
        else:
            return text[start:end]
        start = text.find(first, start + 1)
    return None
