"""Decoding text, and making it safe to store, hash and print."""

import json
import re

import xxhash

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Read a file that a person saved, in any Unicode encoding, with `\\n` line ends."""
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def clean(text: str) -> str:
    """Replace lone surrogates, which neither UTF-8 nor SQLite can hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spell out the characters that would move a terminal's cursor or reorder its text."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def width_of(text: str) -> int:
    """In a terminal's columns, of which a CJK character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def key_of(*parts: object) -> int:
    """A stable hash that fits a SQLite integer."""
    return hash_of("\0".join(map(str, parts)))


def hash_of(text: str) -> int:
    """`key_of` for one text, which is quicker."""
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1
