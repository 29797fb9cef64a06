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


def settle(db: sqlite3.Connection, keys: list[int]) -> None:
    """Give each record to its original session, and mark stale the sessions whose share changed."""
    if not keys:
        return
    changed = db.execute(
        """SELECT inherits, session, key, name FROM (
               SELECT c.session, c.key, c.inherited, s.name, 1 < row_number() OVER
                   (PARTITION BY c.key ORDER BY c.weight DESC, s.precedence, s.name) AS inherits
               FROM held_records c JOIN sessions s USING (session)
               WHERE c.key IN (SELECT value FROM json_each(?))
           ) WHERE inherits != inherited""",
        (json.dumps(keys),),
    ).fetchall()
    update = "UPDATE held_records SET inherited = ? WHERE session = ? AND key = ?"
    db.executemany(update, ((inherits, session, key) for inherits, session, key, _ in changed))
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", {(name,) for *_, name in changed})
