"""What the index holds in all, and what could not be read into it."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from gauged.evidence.stores import Stores
from gauged.index.queries.rows import select
from gauged.index.store import is_of
from gauged.index.version import index_version

_TOTALS = """SELECT count(evidence), max(ended_ms),
    (SELECT count(DISTINCT session) FROM notes CROSS JOIN sessions USING (session)
     WHERE evidence IS NOT 'transcript' AND place >> 32 = 0
       AND kind IN ('unexplained', 'unparsed', 'failed')),
    (SELECT total(count) FROM notes WHERE kind = 'unparsed')
FROM sessions"""


class Totals(NamedTuple):
    sessions: int
    last_active_ms: int | None
    unreadable_transcripts: int
    unparsed_lines: float


def totals(db: sqlite3.Connection) -> Totals:
    return select(db, Totals, _TOTALS)[0]


def damaged_paths(db: sqlite3.Connection) -> list[str]:
    """The files whose archived copy proved damaged when it was indexed."""
    return select(db, str, "SELECT DISTINCT name FROM notes WHERE kind = 'damaged'")


def project_by_name(db: sqlite3.Connection) -> dict[str, str | None]:
    """The project of each session, by its name, and of each memory folder, by its path."""
    folders = "SELECT scope, project FROM scopes JOIN sessions USING (session) WHERE is_own"
    return dict(db.execute("SELECT name, project FROM sessions")) | dict(db.execute(folders))


def memory_folder_by_file(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT file, folder FROM memory_files"))


Answer = TypeVar("Answer")


class Note(NamedTuple):
    """Something that went unread, summed over all sessions."""

    kind: str
    name: str
    times: int
    file: int
    place: int
    """Where in `file` an example stands."""


def ask(
    stores: Stores, question: Callable[[sqlite3.Connection, Stores], Iterable[Answer]]
) -> list[Answer] | None:
    """None if the index is missing, damaged or out of date."""
    path = stores.home.index
    if path.exists():
        with closing(sqlite3.connect(path, timeout=60)) as db, suppress(sqlite3.DatabaseError):
            db.execute("PRAGMA query_only = ON")
            if is_of(db, index_version(stores)):
                return list(question(db, stores))
    return None


def notes(db: sqlite3.Connection) -> list[Note]:
    """The commonest first."""
    query = """SELECT kind, name, sum(count), file, min(place) FROM notes n LEFT JOIN transcripts p
    ON p.session = n.session AND p.number = place >> 32 GROUP BY 1, 2 ORDER BY 3 DESC"""
    return select(db, Note, query)
