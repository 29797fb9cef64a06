"""Reading the records of a transcript that is JSON lines, and noting what cannot be read."""

import functools
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import TypeVar, cast

import msgspec

from gauged.core.steps import Setting
from gauged.harnesses.reader import Notes
from gauged.parsing import json_lines

UNEXPECTED_TYPE = "a field has an unexpected type"
_LATEST_MS = 253_000_000_000_000

Record = TypeVar("Record")
Head = tuple[str, int, int | None, Setting]
"""The fields that every step begins with: its agent, place, time and setting."""


def read(
    decoder: msgspec.json.Decoder[Record],
    chunks: Iterable[bytes],
    start: int,
    notes: Notes,
    leniently: Callable[[bytes], Record | None] | None = None,
) -> Iterator[tuple[int, Record]]:
    """Yield every record with its place, counted from the place `start`."""
    leniently = leniently or functools.partial(
        json_lines.decode, cast("type[Record]", decoder.type)
    )
    for place, (line, ended) in enumerate(json_lines.split_lines(chunks), start + 1):
        try:
            record = decoder.decode(line or b"")
        except (ValueError, RecursionError):
            yield from ((place, one) for one in _salvaged(leniently, line, ended, place, notes))
        else:
            yield place, record


def _salvaged(
    decode: Callable[[bytes], Record | None],
    line: bytes | None,
    ended: bool,
    place: int,
    notes: Notes,
) -> list[Record]:
    if line is None:
        notes.unparsed("over the line limit", line, place)
        return []
    if record := decode(line):
        return [record]
    pieces, debris = json_lines.salvage(line)
    records = [record for record in map(decode, pieces) if record]
    if len(records) < len(pieces):
        notes.unparsed(UNEXPECTED_TYPE, line, place)
    elif debris and ended:
        notes.unparsed("not a JSON record, or nested too deeply", line, place)
    elif debris:
        notes.add("unfinished", "last line", place)
    return records


def time_ms(timestamp: object) -> int | None:
    try:
        moment = datetime.fromisoformat(timestamp)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    at_ms = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return at_ms if 0 < at_ms < _LATEST_MS else None
