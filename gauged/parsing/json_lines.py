"""JSON lines as they are really found: padded, spliced, half-written, in the wrong encoding."""

import codecs
import functools
import itertools
import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import TypeVar

import msgspec

from gauged.core.text import clean

MAX_LINE_BYTES = 64 << 20
_MAX_SALVAGE_BYTES = 256 << 20
_MAX_SALVAGE_TRIES = 2000
_NULS = re.compile(rb"\0+")
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_decoder_for = functools.cache(msgspec.json.Decoder)

T = TypeVar("T")


def split_lines(chunks: Iterable[bytes]) -> Iterator[tuple[bytes | None, bool]]:
    """Yield each line as UTF-8, and whether it ended. A line over the limit comes as None."""
    held: list[bytes] = []
    held_bytes = 0
    for chunk in _as_utf8(iter(chunks)):
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:
            if held_bytes + end - start > MAX_LINE_BYTES:
                yield None, True
            else:
                yield b"".join([*held, chunk[start:end]]) if held else chunk[start:end], True
            held, held_bytes, start = [], 0, end + 1
        held_bytes += len(chunk) - start
        held = [*held, chunk[start:]] if held_bytes <= MAX_LINE_BYTES else []
    if held_bytes:
        yield b"".join(held) if held else None, False


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    while len(start) < 4 and (chunk := next(chunks, None)) is not None:
        start += chunk
    encoding = json.detect_encoding(start)
    # The NULs that a crash can leave at the start of a file look like a wider encoding.
    if encoding.startswith(("utf-8", "utf-32-")) or start.startswith(b'\0{"'):
        yield start.removeprefix(codecs.BOM_UTF8)
        del start
        yield from chunks
    else:
        for text in codecs.iterdecode(itertools.chain([start], chunks), encoding, "replace"):
            yield text.encode()


def decode(kind: type[T], data: bytes | msgspec.Raw) -> T | None:
    """Decode one value, or return None. Lone surrogates and stray bytes become U+FFFD."""
    if not data:
        return None
    decoder: msgspec.json.Decoder[T] = _decoder_for(kind)  # type: ignore[arg-type]
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            return None
        except ValueError:
            return decoder.decode(_strict(_LENIENT.decode(bytes(data).decode("utf-8", "replace"))))
    except (ValueError, RecursionError):
        return None


def salvage(line: bytes) -> tuple[list[bytes], bool]:
    """Return the whole records in a line that is not one, and whether anything else was in it."""
    found: list[bytes] = []
    debris = False
    for piece in _NULS.split(line):
        text = piece.decode("utf-8", "replace").strip().lstrip("\ufeff")
        while text and (record := _record_at(text, 0)):
            found.append(record[0])
            text = text[record[1] :].lstrip()
        if text:
            debris = True
            found += _final_record(text)
    return found, debris


def _final_record(text: str) -> list[bytes]:
    """After half a record, trust only one that ends the line: others may be parts of the half."""
    start = 0
    for _ in range(min(_MAX_SALVAGE_TRIES, _MAX_SALVAGE_BYTES // len(text))):
        start = text.find('{"', start + 1)
        if start < 0:
            break
        record = _record_at(text, start)
        if record and record[1] == len(text) and b'"timestamp"' in record[0]:
            return [record[0]]
    return []


def _record_at(text: str, start: int) -> tuple[bytes, int] | None:
    try:
        value, end = _LENIENT.raw_decode(text, start)
        return (_strict(value), end) if isinstance(value, dict) and "type" in value else None
    except (ValueError, RecursionError):
        return None


def _strict(value: object) -> bytes:
    return clean(json.dumps(value, ensure_ascii=False)).encode()


def strings_in(value: object, skipped: Container[str] = ()) -> list[str]:
    """The strings in a decoded value, in order, but for those under a `skipped` key."""
    found, waiting = [], [value]
    while waiting:
        inner = waiting.pop()
        if isinstance(inner, str):
            found.append(inner)
        elif isinstance(inner, dict):
            waiting += [part for key, part in reversed(inner.items()) if key not in skipped]
        elif isinstance(inner, list):
            waiting += reversed(inner)
    return found


def spellings(text: str) -> set[bytes]:
    """The bytes that can stand for a text: itself, in a JSON string, and in JSON inside one."""
    once = _escaped(text)
    return {one.encode() for one in (text, *once, *(two for one in once for two in _escaped(one)))}


def _escaped(text: str) -> set[str]:
    """As JavaScript, Python, .NET, PHP and Go write it."""
    usual, in_ascii = (json.dumps(text, ensure_ascii=only)[1:-1] for only in (False, True))
    capitals = re.sub(r"(\\\\)|\\u(\w{4})", lambda m: m[1] or rf"\u{m[2].upper()}", in_ascii)
    for_html = re.sub("[<>&]", lambda found: rf"\u{ord(found[0]):04x}", usual)
    slashed = (one.replace("/", r"\/") for one in (usual, in_ascii))
    return {usual, in_ascii, capitals, for_html, *slashed}


def at_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in chunks that cut no line."""
    rest = b""
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield rest + chunk[:end]
            rest = b""
        rest += chunk[end:]
    if rest:
        yield rest


def as_text(line: bytes) -> str:
    """A record with its escapes undone, and each key and value on a line of its own."""
    marked = line.replace(b"\\\\", b"\1").replace(b'\\"', b"\2").replace(b'"', b"\\n")
    one_string = b'"%s"' % marked.replace(b"\1", b"\\\\").replace(b"\2", b'\\"')
    return decode(str, one_string) or line.decode("utf-8", "replace")
