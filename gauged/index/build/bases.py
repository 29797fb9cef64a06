"""A fork that copies nothing is read together with the transcripts that it goes on from."""

import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gauged.core.text import clean
from gauged.evidence.catalog import File
from gauged.harnesses.protocol import Harness
from gauged.index import tables

_SEEN = "min(:needed, (SELECT ifnull(max(size), 0) FROM sources WHERE owner = :name))"


class Inherited(NamedTuple):
    row: tables.Base
    files: list[File]
    until: int


def inherited(
    db: sqlite3.Connection,
    harness: Harness,
    first: File,
    transcripts_of: Callable[[str], list[File]],
    chunks: Callable[[File], Iterator[bytes]],
) -> list[Inherited]:
    """The oldest ancestor first. `transcripts_of` gives a session's own, in order."""
    found: list[Inherited] = []
    while (base := harness.base_of(chunks(first))) and all(
        one.row.name != base.session for one in found
    ):
        name, made = clean(base.session), harness.transcript_id(first.path) or ""
        # What the parent began after the fork is none of the fork's past.
        files = [f for f in transcripts_of(name) if (harness.transcript_id(f.path) or "") < made]
        (seen,) = db.execute(f"SELECT {_SEEN}", {"needed": base.size, "name": name}).fetchone()
        until = min([base.records, *(one.until for one in found)])
        found.insert(0, Inherited(tables.Base(name, base.size, seen), files, until))
        if not files:
            break
        first = files[0]
    return found


def outdated(db: sqlite3.Connection) -> dict[int, str]:
    """The forks whose base has since come, gone, or grown up to where they branch off."""
    seen = _SEEN.replace(":", "b.")
    query = "SELECT session, s.name FROM bases b CROSS JOIN sessions s USING (session)"
    return dict(db.execute(f"{query} WHERE seen != {seen}"))
