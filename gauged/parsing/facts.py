"""Do two notes state the same fact, in whatever order and with whatever small words?"""

import difflib
import functools
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gauged.parsing import fingerprint, frontmatter, notes

_SAME, _SAME_WITH_A_NAME, _LEAST_SHARED = 0.6, 0.45, 4
_MOST_HOLDERS, _CORE_CHARS, _MOST_SWAPPED, _LONG_WORDS = 30, 600, 2, 30
_COUNTERPARTS = frozenset(
    b"""admin android api backend client dev development frontend ios linux local macos main master
    mobile prod production read server staging test unit web windows write""".split()
)
_NEGATIONS = frozenset([b"not", b"never", b"don", b"avoid", b"no"])
_SMALL_WORDS = frozenset(
    b"""about after again all also always and any apply are because been before being but can does
    doing don each else every for from had has have how into its just make more must need needs
    never not note only other otherwise our out please remember should since than that the their
    them then there these they this those use used user uses using via was were what when where
    which while why will with would you your""".split()
)
_ENDING = re.compile(rb"(?<=\w{3})(?:ations?|ments?|ings?|ies|ed|es|ly|[esy])$")
_SPECIFIC = re.compile(
    r"`([^`\n]+)`|(?<![\w-])(?!\d{4}-\d\d-)([\w./-]*(?:\d|\w[_/]\w)[\w./-]*\w|\d)"
)


class Fact(NamedTuple):
    terms: frozenset[bytes]
    text: str
    words: tuple[bytes, ...]
    """Of its sentences, without any description."""

    @property
    def specifics(self) -> set[str]:
        """Numbers, paths and code, by which two facts of one form differ."""
        return {code or bare for code, bare in _SPECIFIC.findall(self.text)}


def fact_of(text: str) -> Fact:
    words = tuple(fingerprint.normal(text).split())
    return Fact(_terms(words), text, words)


def paragraphs(memory: str) -> list[str]:
    blocks = re.split(r"\n\s*\n|\n(?=\*\*|#)|(?<=\n)(?=[-*] )", frontmatter.split(memory)[1])
    prose = (re.sub(r"^#.*", "", block).strip() for block in blocks)
    return list(filter(None, prose))


def cores(memory: str) -> list[Fact]:
    """A memory gives its fact first, and then its reasons. Its description gives it again."""
    opening = "".join(paragraphs(memory)[:1])[:_CORE_CHARS]
    plain, said = fact_of(opening), fact_of(notes.description_of(memory))
    described = Fact(plain.terms | said.terms, f"{said.text}\n{opening}", plain.words)
    return [plain, described] if said.terms else [plain]


def same_facts(facts: Sequence[Fact]) -> Iterator[tuple[int, int]]:
    """By their positions, the earlier first."""
    holders = defaultdict(list)
    for number, fact in enumerate(facts):
        for term in fact.terms:
            holders[term].append(number)
    rare = (some for some in holders.values() if len(some) <= _MOST_HOLDERS)
    shared = Counter(pair for some in rare for pair in itertools.combinations(some, 2))
    return (
        pair for pair, n in shared.items() if n > 2 and _is_same(facts[pair[0]], facts[pair[1]])
    )


def _is_same(one: Fact, other: Fact) -> bool:
    shared = len(one.terms & other.terms)
    likeness = shared / math.sqrt(len(one.terms) * len(other.terms))
    if shared < _LEAST_SHARED or likeness < _SAME_WITH_A_NAME:
        return False
    if _are_of_one_form(one, other):
        return False
    apart = min(_own(one, other), _own(other, one))
    alike = len(one.specifics) - _own(one, other)
    return (not apart or alike > apart) and likeness >= (_SAME_WITH_A_NAME if alike else _SAME)


def _are_of_one_form(one: Fact, other: Fact) -> bool:
    """A fact that is told again is told differently. One that only swaps words is another."""
    edits = difflib.SequenceMatcher(None, one.words, other.words, autojunk=False).get_opcodes()
    swaps = [(one.words[a:b], other.words[c:d]) for how, a, b, c, d in edits if how != "equal"]
    old, new = ({word for swap in swaps for word in swap[side]} for side in (0, 1))
    if _NEGATIONS.isdisjoint(old) != _NEGATIONS.isdisjoint(new) and _terms(old ^ new) <= _NEGATIONS:
        return True
    is_frame_kept = all(0 < len(words) <= _MOST_SWAPPED for swap in swaps for words in swap)
    gone, come = _terms(old) - _terms(new), _terms(new) - _terms(old)
    # One word alone may be a synonym.
    is_swapped = gone and come and (len(gone | come) > 2 or not _COUNTERPARTS.isdisjoint(old))
    return is_frame_kept and len(one.words) < _LONG_WORDS and bool(is_swapped)


def _terms(words: Iterable[bytes]) -> frozenset[bytes]:
    return frozenset(_stem(word) for word in set(words) - _SMALL_WORDS if len(word) > 2)


def _own(one: Fact, other: Fact) -> int:
    """`./deploy.sh` is in `bash deploy.sh`, but 80 is not in 8080."""
    theirs = [f" {fingerprint.normal(text).decode().strip()} " for text in other.specifics]
    ours = (f" {fingerprint.normal(text).decode().strip()} " for text in one.specifics)
    return sum(not any(mine in its or its in mine for its in theirs) for mine in ours)


@functools.lru_cache(maxsize=1 << 14)
def _stem(word: bytes) -> bytes:
    stem = _ENDING.sub(b"", word)
    return stem[:-1] if stem[-1] == stem[-2] and stem[-1:] not in b"aeiou0123456789" else stem
