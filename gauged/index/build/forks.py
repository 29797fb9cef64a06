"""Forks copy their parent's records. Deciding which session each copied record belongs to."""

import json
import sqlite3
from collections.abc import Collection

# The part of a precedence that stays as the session grows.
_FIXED = 16


def is_comparing(db: sqlite3.Connection) -> bool:
    """A new index is first filled, and then all records are compared at once, which is quicker."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'records_by_key'").fetchall())


def compare_all(db: sqlite3.Connection) -> None:
    # Sorting in memory would grow with the history.
    db.commit()
    db.execute("PRAGMA temp_store = FILE")
    db.execute("BEGIN")
    db.execute("CREATE INDEX records_by_key ON held_records (key)")
    shared = db.execute("SELECT key FROM held_records GROUP BY key HAVING count(*) > 1")
    while some := shared.fetchmany(20_000):
        settle(db, [key for (key,) in some])
    db.commit()
    db.execute("PRAGMA temp_store = MEMORY")


def could_change_places(db: sqlite3.Connection, session: int, before: str, after: str) -> bool:
    """With any other session, when its precedence changes from `before` to `after`."""
    if before[:_FIXED] != after[:_FIXED]:
        return True
    query = "SELECT 1 FROM sessions WHERE precedence BETWEEN ? AND ? AND session != ? LIMIT 1"
    return before != after and bool(
        db.execute(query, (*sorted((before, after)), session)).fetchall()
    )


def shared_keys(db: sqlite3.Connection, session: int) -> list[int]:
    """The keys of the session's acts that another session also holds, or once held."""
    query = (
        "SELECT key FROM held_records mine WHERE session = ?1 AND (inherited OR EXISTS"
        " (SELECT 1 FROM held_records other WHERE other.key = mine.key AND other.session != ?1))"
    )
    return [key for (key,) in db.execute(query, (session,))]


def inherited_keys(db: sqlite3.Connection, session: int) -> frozenset[int]:
    rows = db.execute("SELECT key FROM held_records WHERE session = ? AND inherited", (session,))
    return frozenset(key for (key,) in rows)


def copied_sizes(db: sqlite3.Connection, session: int) -> dict[int, int]:
    query = "SELECT key, copied_size FROM held_records WHERE session = ? AND copied_size"
    return dict(db.execute(query, (session,)))


def settle(db: sqlite3.Connection, keys: Collection[int]) -> None:
    """Give each record to its original session, and mark stale the sessions whose share changed."""
    if not keys:
        return
    changed = db.execute(
        """SELECT inherits, (inherits AND NOT size) * original AS lent, session, key, name
           FROM (
               SELECT c.*, s.name, 1 < row_number() OVER best AS inherits,
                      first_value(c.size) OVER best AS original
               FROM held_records c JOIN sessions s USING (session)
               WHERE c.key IN (SELECT value FROM json_each(?))
               WINDOW best AS (PARTITION BY c.key ORDER BY c.weight DESC, s.precedence, s.name)
           ) WHERE inherits != inherited OR lent != copied_size""",
        (json.dumps(list(keys)),),
    ).fetchall()
    update = "UPDATE held_records SET inherited = ?, copied_size = ? WHERE session = ? AND key = ?"
    db.executemany(update, (row[:-1] for row in changed))
    db.executemany("REPLACE INTO stale VALUES (?, 1)", {(name,) for *_, name in changed})
