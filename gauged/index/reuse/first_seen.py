"""Since when each text is known to have existed, and which sessions must be matched again."""

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gauged.core import machines
from gauged.core.text import clean, decode
from gauged.core.window import NEVER_MS
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.index import fulltext, store, tables
from gauged.index.build.shared_rows import SharedRows
from gauged.index.tracking import Tracking

_MAX_MEMORY_BYTES = 4 << 20
_IS_DATED = "kind NOT IN ('skill_body', 'hook')"
# A write or a file time says when a text came to be. One that was only seen is taken to be
# older than the session that saw it.
_FIRST_SEEN = f"""
SELECT scope, name, text, kind, CASE WHEN seen IS NULL OR made <= seen THEN made ELSE began - 1 END
FROM (
    SELECT scope, name, text, min(kind) AS kind, min(CASE WHEN made THEN at_ms END) AS made,
           min(CASE WHEN NOT made THEN at_ms END) AS seen,
           min(CASE WHEN NOT made THEN min(started_ms, at_ms) END) AS began
    FROM (
        SELECT ifnull(folder, project) AS scope, v.name, text, kind, at_ms, how = 'written' AS made,
               started_ms
        FROM stale_texts CROSS JOIN versions v USING (text) JOIN sessions USING (session)
        WHERE {_IS_DATED}
        UNION ALL
        SELECT folder, name, text, kind, at_ms, 1, NULL
        FROM stale_texts CROSS JOIN memory_files USING (text)
    ) WHERE scope NOT NULL AND at_ms NOT NULL GROUP BY 1, 2, 3
)"""


def index_memory_file(
    db: sqlite3.Connection, stores: Stores, file_id: int, file: File | None, tracking: Tracking
) -> bool:
    """Take in an archived version of a memory, or drop one that is gone. False if it is damaged."""
    unsettle = "INSERT OR IGNORE INTO stale_texts SELECT text FROM memory_files WHERE file = ?"
    db.execute(unsettle, (file_id,))
    db.execute("DELETE FROM memory_files WHERE file = ?", (file_id,))
    if file is None:
        return True
    subjects = tracking.subjects(clean(file.tree), stores.trees.harness_in(file.tree))
    subject = subjects.of(clean(file.path))
    if not (subject and subject.folder and file.size <= _MAX_MEMORY_BYTES):
        return True
    with contextlib.suppress(DamagedError):
        text = decode(b"".join(stores.archive.read(file))).strip()
        at_ms = file.mtime_ns // 10**6
        shared = SharedRows(db)
        is_copy = machines.is_imported(file.path) or subject.name != clean(file.path)
        where = file.generation, clean(file.path) if is_copy else None
        row = tables.MemoryFile(file_id, at_ms, *subject, shared.text(text), *where)
        store.insert_rows(db, 0, [row, *shared.take()])
        fulltext.add(db, [(fulltext.NO_SESSION, [fulltext.of_memory(text)])])
        db.execute(unsettle, (file_id,))
        return True
    return False


def sightings(db: sqlite3.Connection, session: int) -> set[tuple[Any, ...]]:
    """All that a session says of the dates of texts. Each starts with the text."""
    query = (
        "SELECT text, ifnull(folder, project), v.name, kind, at_ms, how, started_ms FROM versions v"
        f" JOIN sessions USING (session) WHERE session = ? AND {_IS_DATED}"
    )
    return set(db.execute(query, (session,)))


def unsettle(db: sqlite3.Connection, changed: Iterable[tuple[Any, ...]]) -> None:
    """Queue the texts of these sightings, so that `settle` dates them again."""
    db.executemany("INSERT OR IGNORE INTO stale_texts VALUES (?)", (one[:1] for one in changed))


def settle(db: sqlite3.Connection) -> None:
    """Date the queued texts. Only the sessions that a changed date concerns are matched again."""
    held = "SELECT f.* FROM stale_texts CROSS JOIN first_seen f USING (text)"
    old, new = set(db.execute(held)), set(db.execute(_FIRST_SEEN))
    outdated = ((scope, name, text) for scope, name, text, *_ in old - new)
    db.executemany("DELETE FROM first_seen WHERE scope = ? AND name = ? AND text = ?", outdated)
    db.executemany("INSERT INTO first_seen VALUES (?, ?, ?, ?, ?)", new - old)
    dates = defaultdict(list)
    for *text, since_ms in old ^ new:
        dates[tuple(text)].append(since_ms)
    spans: dict[str, tuple[int, int]] = {}
    between = (
        "SELECT count(*) FROM first_seen WHERE scope = ? AND name = ? AND since_ms BETWEEN ? AND ?"
    )
    for (scope, name, *_), some in dates.items():
        first_ms, last_ms = min(some), max(some)
        # Later sessions see no change if a date only moved, and passed no other version's.
        if len(some) < 2 or db.execute(between, (scope, name, first_ms, last_ms)).fetchone()[0] > 1:
            last_ms = NEVER_MS
        span = spans.get(scope, (first_ms, last_ms))
        spans[scope] = min(span[0], first_ms), max(span[1], last_ms)
    db.executemany(
        "INSERT OR IGNORE INTO unmatched SELECT name FROM scopes JOIN sessions USING (session)"
        " WHERE scope = ? AND sessions.started_ms > ? AND sessions.started_ms <= ?",
        ((scope, *span) for scope, span in spans.items()),
    )
    db.execute("DELETE FROM stale_texts")
