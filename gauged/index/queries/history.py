"""What the index holds in all, and what could not be read into it."""

import sqlite3
from typing import NamedTuple

from gauged.index.queries.rows import select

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


def projects(db: sqlite3.Connection) -> list[str]:
    return select(
        db, str, "SELECT DISTINCT project FROM sessions WHERE project NOT NULL ORDER BY 1"
    )


def project_by_name(db: sqlite3.Connection) -> dict[str, str | None]:
    """The project of each session, by its name, and of each memory folder, by its path."""
    folders = "SELECT scope, project FROM scopes JOIN sessions USING (session) WHERE is_own"
    return dict(db.execute("SELECT name, project FROM sessions")) | dict(db.execute(folders))


def memory_folder_by_file(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT file, folder FROM memory_files"))
