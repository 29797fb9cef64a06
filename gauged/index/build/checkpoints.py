"""A session's checkpoint in the index. Pages go by their hashes, so only new ones are written."""

import sqlite3
from typing import NamedTuple

import msgspec
import xxhash
from msgspec import Struct

from gauged.core.shelf import Frozen
from gauged.core.window import DAY_MS
from gauged.evidence import segments

_KEPT, _KEPT_FOR_MS = 32, 3 * DAY_MS


class Loaded(NamedTuple):
    frozen: Frozen
    hashes: list[int]
    last_event: int
    matched: bytes | None


class Change(Struct, array_like=True):
    last_event: int
    hashes: list[int]
    new_pages: dict[int, bytes]


def load(db: sqlite3.Connection, session: int) -> Loaded | None:
    query = "SELECT pages, last_event, matched FROM checkpoints WHERE session = ?"
    for packed, last_event, matched in db.execute(query, (session,)).fetchall():
        hashes = msgspec.msgpack.decode(packed)
        query = "SELECT hash, data FROM checkpoint_pages WHERE session = ?"
        pages = dict(db.execute(query, (session,)))
        return Loaded(
            Frozen([segments.decompress(pages[one]) for one in hashes]), hashes, last_event, matched
        )
    return None


def change_to(frozen: Frozen, last_event: int, before: Loaded | None) -> Change:
    known = dict(zip(map(id, before.frozen.parts), before.hashes, strict=True)) if before else {}
    hashes = [known.get(id(page)) or xxhash.xxh3_64_intdigest(page) >> 1 for page in frozen.parts]
    held = set(known.values())
    pages = {
        one: segments.compress(page)
        for one, page in zip(hashes, frozen.parts, strict=True)
        if one not in held
    }
    return Change(last_event, hashes, pages)


def save(db: sqlite3.Connection, session: int, change: Change) -> None:
    row = session, change.last_event, msgspec.msgpack.encode(change.hashes)
    db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, NULL)", row)
    held = {
        one
        for (one,) in db.execute("SELECT hash FROM checkpoint_pages WHERE session = ?", (session,))
    }
    unused = ((session, one) for one in held.difference(change.hashes))
    db.executemany("DELETE FROM checkpoint_pages WHERE session = ? AND hash = ?", unused)
    new = ((session, *page) for page in change.new_pages.items())
    db.executemany("REPLACE INTO checkpoint_pages VALUES (?, ?, ?)", new)


def drop(db: sqlite3.Connection, condition: str = "1") -> None:
    """These sessions will be read from their start if they change."""
    going = db.execute(f"SELECT session FROM checkpoints WHERE {condition}").fetchall()
    for table in ("checkpoints", "checkpoint_pages", "undo"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", going)


def drop_unlikely(db: sqlite3.Connection) -> None:
    """Those of the sessions that were quiet for longest, while others went on."""
    query = (
        "SELECT ifnull(ended_ms, 0), session FROM checkpoints CROSS JOIN sessions USING (session)"
    )
    held = sorted(db.execute(query), reverse=True)
    kept = [str(session) for at_ms, session in held[:_KEPT] if at_ms > held[0][0] - _KEPT_FOR_MS]
    drop(db, f"session NOT IN ({', '.join(kept)})")
