"""What `gauged doctor` asks of the index, which it must neither build nor change."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from gauged.evidence.stores import Stores
from gauged.index.queries.rows import select
from gauged.index.store import index_version
from gauged.index.tracking import tracking_of

Answer = TypeVar("Answer")


class Note(NamedTuple):
    """Something that went unread, summed over all sessions."""

    kind: str
    name: str
    times: int
    file: int
    place: int
    """With `file`: an example."""


def ask(
    stores: Stores, question: Callable[[sqlite3.Connection, Stores], Iterable[Answer]]
) -> list[Answer] | None:
    """None if the index is missing, damaged or out of date."""
    path = stores.home.index
    if path.exists():
        with closing(sqlite3.connect(path, timeout=60)) as db, suppress(sqlite3.DatabaseError):
            db.execute("PRAGMA query_only = ON")
            if db.execute("PRAGMA user_version").fetchone() == (
                index_version(tracking_of(stores)),
            ):
                return list(question(db, stores))
    return None


def notes(db: sqlite3.Connection) -> list[Note]:
    """The commonest first."""
    query = """SELECT kind, name, sum(count), file, min(place) FROM notes n LEFT JOIN parts p
    ON p.session = n.session AND p.number = place >> 32 GROUP BY 1, 2 ORDER BY 3 DESC"""
    return select(db, Note, query)
