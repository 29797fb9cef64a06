"""Text as the full-text index takes it, what a typed query asks for, and where that stands."""

import functools
import re
import unicodedata
from typing import NamedTuple

# Thai and its neighbours, kana, Han and Hangul. Each character counts as a word.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\U00020000-\U000323af]"
)
_TERM = r'"([^"]*)"|“([^”]*)”|(\S+)'
_BEFORE_CHARS, _SNIPPET_CHARS = 60, 200
_words = re.compile(r"[^\W_]+").findall


class Snippet(NamedTuple):
    text: str
    match: str
    """The part of it that was found."""


def indexed(text: str) -> str:
    """SQLite splits words only at spaces and signs, and takes a newer emoji for a letter."""
    if text.isascii():
        return text.replace("\0", " ")
    plain = re.sub(r"[^\w\s\x01-\x7f]", " ", unicodedata.normalize("NFKC", text))
    return re.sub(f"{_UNSPACED}+", lambda run: f" {' '.join(run[0])} ", plain)


class Query:
    """Every term must be there. A term is what stands between spaces, or between double quotes."""

    def __init__(self, typed: str) -> None:
        terms = (indexed("".join(groups)) for groups in re.findall(_TERM, typed))
        self.terms = [words for term in terms if (words := _words(term))]

    def expressions(self) -> list[str]:
        """For FTS5: all of it as one phrase, and then its terms anywhere. Only letters get in."""
        phrases = [f'"{" ".join(words)}"' for words in self.terms]
        return list(dict.fromkeys([" + ".join(phrases), " AND ".join(phrases)]))

    def is_in(self, text: str, *, as_phrase: bool = False) -> bool:
        spaced = " ".join(["", *_words(folded(indexed(text)).lower()), ""])
        terms = [[word for words in self.terms for word in words]] if as_phrase else self.terms
        return all(folded(f" {' '.join(words)} ").lower() in spaced for words in terms)

    def snippet(self, texts: list[str]) -> Snippet:
        """Of the text that has most of it."""
        found = []
        for text in (unicodedata.normalize("NFKC", one) for one in texts):
            plain = folded(text)
            matches = [match for one in self._patterns if (match := one.search(plain))]
            found.append((len(matches), text, matches[0].span() if matches else (0, 0)))
        _, text, span = max(found, key=lambda one: one[0], default=(0, "", (0, 0)))
        return around(text, *span)

    @functools.cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        whole = [word for words in self.terms for word in words]
        patterns = []
        for words in (whole, *sorted(self.terms, key=lambda term: -len("".join(term)))):
            spelt = r"[\W_]*".join("".join(map(_without_accent, word)) for word in words)
            before, after = (spelt[end].isascii() for end in (0, -1))
            bounded = "(?<![a-z0-9])" * before + spelt + "(?![a-z0-9])" * after
            patterns.append(re.compile(bounded, re.IGNORECASE))
        return patterns


def around(text: str, start: int, end: int) -> Snippet:
    """One line, with a little on either side of a span."""
    end = min(end, start + _SNIPPET_CHARS)
    first = max(0, start - _BEFORE_CHARS)
    last = max(end, first + _SNIPPET_CHARS)
    before, after = text[first:start], text[end:last]
    if first:
        before = "…" + (before.split(None, 1)[1] if len(before.split()) > 1 else before)
    if last < len(text):
        after = (after.rsplit(None, 1)[0] if len(after.split()) > 1 else after) + "…"
    match = text[start:end]
    return Snippet(" ".join(f"{before}{match}{after}".split()), " ".join(match.split()))


def folded(text: str) -> str:
    """Without the accents of Latin letters, and as long as before."""
    return text if text.isascii() else "".join(map(_without_accent, text))


@functools.cache
def _without_accent(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return base if base.isascii() else character
