"""Since when each text is known to have existed, and which sessions must be matched again."""

import contextlib
import sqlite3

from gauged.core.text import clean, decode, key_of
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.index import store, tables
from gauged.index.build.manifests import SharedRows
from gauged.index.tracking import Tracking

_MAX_MEMORY_BYTES = 4 << 20
# A write or a file time says when a text came to be. One that was only seen is taken to be
# older than the session that saw it.
_FIRST_SEEN = """
SELECT scope, name, text, kind, CASE WHEN seen IS NULL OR made <= seen THEN made ELSE began - 1 END
FROM (
    SELECT scope, name, text, min(kind) AS kind, min(CASE WHEN made THEN at_ms END) AS made,
           min(CASE WHEN NOT made THEN at_ms END) AS seen,
           min(CASE WHEN NOT made THEN min(started_ms, at_ms) END) AS began
    FROM (
        SELECT ifnull(folder, project) AS scope, v.name, text, kind, at_ms, how = 'written' AS made,
               started_ms
        FROM stale_texts CROSS JOIN versions v USING (text) JOIN sessions USING (session)
        WHERE kind NOT IN ('skill_body', 'hook')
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
        row = tables.MemoryFile(file_id, at_ms, *subject, key_of(text), file.generation)
        store.insert_rows(db, 0, [row, *SharedRows().text(text)])
        db.execute(unsettle, (file_id,))
        return True
    return False


def unsettle(db: sqlite3.Connection, session: int) -> None:
    """Queue the texts that a session met, so that `settle` dates them again."""
    query = "INSERT OR IGNORE INTO stale_texts SELECT text FROM versions WHERE session = ?"
    db.execute(query, (session,))


def settle(db: sqlite3.Connection) -> None:
    """Date the queued texts. Only sessions that began after a changed date are matched again."""
    held = "SELECT f.* FROM stale_texts CROSS JOIN first_seen f USING (text)"
    old, new = set(db.execute(held)), set(db.execute(_FIRST_SEEN))
    outdated = ((scope, name, text) for scope, name, text, *_ in old - new)
    db.executemany("DELETE FROM first_seen WHERE scope = ? AND name = ? AND text = ?", outdated)
    db.executemany("INSERT INTO first_seen VALUES (?, ?, ?, ?, ?)", new - old)
    earliest: dict[str, int] = {}
    for scope, *_, since_ms in old ^ new:
        earliest[scope] = min(since_ms, earliest.get(scope, since_ms))
    db.executemany(
        "INSERT OR IGNORE INTO unmatched SELECT name FROM scopes JOIN sessions USING (session)"
        " WHERE scope = ? AND sessions.started_ms > ?",
        earliest.items(),
    )
    db.execute("DELETE FROM stale_texts")
