"""A session's timeline as the index stores it: packed whole, and rolled up by label."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from gauged.core.steps import UNKNOWN
from gauged.core.timeline import Context
from gauged.core.window import DAY_MS
from gauged.evidence import segments
from gauged.index import tables
from gauged.index.billing import charges

_CONTEXTS = msgspec.msgpack.Decoder(list[Context])


def rows_of(contexts: Sequence[Context]) -> Iterator[tables.Row]:
    times = [-1 if r.at_ms is None else r.at_ms for c in contexts for r in c.requests]
    packed = segments.compress(msgspec.msgpack.encode(contexts))
    yield tables.Timeline(min(times, default=None), max(times, default=None), packed)
    sums: dict[tuple[Any, ...], list[Any]] = {}
    for context in contexts:
        keys = [block.label[:-1] for block in context.blocks]
        for (label, tariff), charge in charges(context, keys, lambda _, r: r.tariff).items():
            at_ms = None if tariff.day is None else tariff.day * DAY_MS
            key = (at_ms, *tariff[:-1], runs_as(context), *label)
            figures = [*charge.paid, charge.output, charge.searches, charge.entered, charge.blocks]
            sums[key] = [a + b for a, b in zip(figures, sums.get(key, [0] * 8), strict=True)]
    for number, (key, figures) in enumerate(sums.items()):
        yield tables.Rollup(number, *key, *figures)


def timeline_of(db: sqlite3.Connection, session: int, naming: str = "") -> list[Context]:
    """Empty for a session that could not be read, or if no label can hold the text `naming`."""
    found = db.execute("SELECT packed FROM timelines WHERE session = ?", (session,)).fetchone()
    packed = segments.decompress(found[0]) if found else b""
    is_named = not naming or naming.encode().lower() in packed.lower()
    return _CONTEXTS.decode(packed) if packed and is_named else []


def runs_as(context: Context) -> str | None:
    """The type of a subagent. None for the main context."""
    return (context.agent_type or UNKNOWN) if context.number else None
