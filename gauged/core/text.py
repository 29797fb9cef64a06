"""Text as people and programs really save it, made safe to store, hash and print."""

import codecs
import re

import xxhash

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def encoding_of(start: bytes) -> str:
    """Name the encoding of a file from its first bytes."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and start[0] and start[2] and not (start[1] or start[3]):
        return "utf-16-le"
    if len(start) >= 4 and start[1] and start[3] and not (start[0] or start[2]):
        return "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """Read a text file in any Unicode encoding, with `\\n` line ends. Never fails."""
    return data.decode(encoding_of(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


def clean(text: str) -> str:
    """Replace lone surrogates, which neither UTF-8 nor SQLite can hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spell out the characters that would move a terminal's cursor or reorder its text."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def key_of(*parts: object) -> int:
    """A stable hash that fits a SQLite integer."""
    joined = "\0".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return xxhash.xxh3_64_intdigest(joined) >> 1
