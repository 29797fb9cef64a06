"""Forks copy their parent's records. Deciding which session each copied record belongs to."""

import json
import sqlite3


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


def settle(db: sqlite3.Connection, keys: list[int]) -> None:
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
        (json.dumps(keys),),
    ).fetchall()
    update = "UPDATE held_records SET inherited = ?, copied_size = ? WHERE session = ? AND key = ?"
    db.executemany(update, (row[:-1] for row in changed))
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", {(name,) for *_, name in changed})
