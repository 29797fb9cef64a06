"""Masks: how scrubbed strings are recognised and covered, without being stored.

A string is known by its length, a keyed hash, and a hint of 24 bits that makes the search quick.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.parsing.json_lines import spellings
from gauged.system.home import Home

MIN_BYTES = 6
KIND = "scrub"
Read = Callable[[int, int], bytes]
"""Gives the bytes at an offset, up to a length."""

# Room to see whether a match begins or ends inside one of JSON's escapes.
_AROUND_BYTES = 64
_ESCAPE_BYTES = 6
_SYNTAX = re.compile(rb'(\\u[0-9a-fA-F]{4}|\\[^\0])|[ :,{}\[\]]*"[ :,{}\[\]]*|\0')
is_number = re.compile(rb"[\d.-]+").fullmatch


class _Form(Struct, frozen=True):
    """One way in which a string can be written."""

    length: int
    hint: bytes
    """Its last bytes, each cut to four bits by the scrub's table."""
    digest: bytes
    is_wide: bool = False
    """It is UTF-16."""


class Scrub(Struct, frozen=True):
    """The strings of one `gauged archive scrub`. This is a stored format."""

    key: bytes
    forms: tuple[_Form, ...]


SCRUBS = Journal(KIND, Scrub)


def forms_of(text: str) -> set[bytes]:
    # Without its last zero, the little-endian form is also found in big-endian text.
    return {*spellings(text), text.encode("utf-16-le").removesuffix(b"\0")}


def scrub_of(texts: Iterable[str], cut_copies: Iterable[bytes] = ()) -> Scrub:
    key = os.urandom(16)
    table, written = _table(key), {*cut_copies, *(one for text in texts for one in forms_of(text))}
    forms = (
        _Form(len(one), one[-MIN_BYTES:].translate(table), _digest(key, one), b"\0" in one)
        for one in written
    )
    return Scrub(key, tuple(sorted(forms, key=lambda form: form.digest)))


class Masks:
    """Masking keeps the length in bytes, and JSON stays JSON."""

    def __init__(self, scrubs: Sequence[Scrub] = ()) -> None:
        self.scrubs = scrubs
        self._tables = [_table(scrub.key) for scrub in scrubs]
        longest = (max(form.length for form in scrub.forms) for scrub in scrubs)
        self.margin_bytes = sum(longest) + _AROUND_BYTES

    @classmethod
    def of(cls, ledger: Ledger) -> "Masks":
        return cls([entry.body for entry in SCRUBS.entries(ledger)])

    def __bool__(self) -> bool:
        return bool(self.scrubs)

    def apply(self, data: bytes) -> bytes:
        *_, last = self.stages(data)
        return last

    def text(self, text: str) -> str:
        return os.fsdecode(self.apply(os.fsencode(text)))

    def stages(self, data: bytes) -> Iterator[bytes]:
        """The bytes as they were, and as each scrub in turn left them."""
        yield data
        for scrub, table in zip(self.scrubs, self._tables, strict=True):
            if spans := list(_spans(data, scrub, table)):
                yield (data := _covered(data, spans))

    def may_have_covered_end(self, before: bytes, after: bytes) -> bool:
        """Do they differ only by stars, where a string could have begun that goes on after them?"""
        cut = -self.margin_bytes
        pairs = zip(before[cut:], after[cut:], strict=True)
        return {new for old, new in pairs if old != new} == {*b"*"} and before[:cut] == after[:cut]

    def over(self, read: Read) -> Read:
        """Masked reading, also of a string that lies partly outside the range that is asked for."""

        def masked(offset: int, length: int) -> bytes:
            before = min(offset, self.margin_bytes)
            data = read(offset - before, before + length + self.margin_bytes)
            return self.apply(data)[before : before + length]

        return masked if self else read


NONE = Masks()


def state_of(ledger: Ledger) -> bytes:
    """It changes with every scrub."""
    return b"".join(entry.body.key for entry in SCRUBS.entries(ledger)).hex().encode()


def are_pending(ledger: Ledger, home: Home) -> bool:
    """Is there a scrub that this data folder has yet to carry out to its end?"""
    state = state_of(ledger)
    return bool(state) and not (home.masked.exists() and home.masked.read_bytes() == state)


def _table(key: bytes) -> bytes:
    return bytes(byte & 15 for byte in hashlib.shake_128(key).digest(256))


def _digest(key: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(data, key=key, digest_size=12).digest()


def _spans(data: bytes, scrub: Scrub, table: bytes) -> Iterator[tuple[int, int]]:
    hints, may_be_wide = data.translate(table), b"\0" in data
    for form in scrub.forms:
        at = hints.find(form.hint) if may_be_wide or not form.is_wide else -1
        while at >= 0:
            end = at + len(form.hint)
            start = end - form.length
            if start >= 0 and _digest(scrub.key, data[start:end]) == form.digest:
                yield start, end
            at = hints.find(form.hint, at + 1)


def _covered(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    masked = bytearray(data)
    for start, end in spans:
        found = data[start:end]
        if is_number(found):
            # It may stand outside any string, where a star is not JSON.
            masked[start:end] = re.sub(rb"\d", b"8" if found.count(b"9") > 3 else b"9", found)
            continue
        kept = set(_syntax_in(data, start, end))
        for at in range(start, end):
            if at not in kept:
                masked[at] = ord("*")
    return bytes(masked)


def _syntax_in(data: bytes, start: int, end: int) -> Iterator[int]:
    """The offsets that JSON needs: bare quotes, and escapes that reach outside the span."""
    first = data.rfind(b"\\", max(0, start - _ESCAPE_BYTES), start)
    first = start if first < 0 else first
    while first and data[first - 1] == ord("\\"):
        first -= 1
    for found in _SYNTAX.finditer(data, first, end + _ESCAPE_BYTES):
        if not (found[1] and start <= found.start() and found.end() <= end):
            yield from range(*found.span())
