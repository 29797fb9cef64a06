"""Taking out of the index what is no longer in the evidence."""

import json
import sqlite3

import msgspec

from gauged.evidence.ledger import Ledger
from gauged.index import fulltext, store, tables
from gauged.index.build import checkpoints, forks, sources

_GOING = "session IN (SELECT value FROM json_each(?))"
_WITHOUT_FILES = "NOT EXISTS (SELECT 1 FROM sources WHERE owner = name)"
# A fork's boot can be reconstructed from a snapshot that another session's hook took.
_BORROWERS = """session IN (SELECT session FROM held_records WHERE inherited)
    AND EXISTS (SELECT 1 FROM loads l WHERE l.session = t.session AND evidence = 'reconstructed')"""


def remove_sessions(db: sqlite3.Connection, ledger: Ledger, *, only_stale: bool) -> None:
    """Those that have neither a file nor a hook event left."""
    among = "stale" if only_stale else "(SELECT name FROM sessions UNION SELECT name FROM stale)"
    names = [name for (name,) in db.execute(f"SELECT name FROM {among} WHERE {_WITHOUT_FILES}")]
    if not (names := [name for name in names if not ledger.last_event_ms(name)]):
        return
    going = (json.dumps(list(map(store.session_id, names))),)
    shared = (
        forks.is_comparing(db)
        and db.execute(
            f"SELECT DISTINCT key FROM held_records mine WHERE {_GOING} AND EXISTS (SELECT 1 FROM"
            " held_records other WHERE other.key = mine.key AND other.session != mine.session)",
            going,
        ).fetchall()
    )
    db.execute(f"INSERT OR IGNORE INTO stale_texts SELECT text FROM versions WHERE {_GOING}", going)
    for row in tables.SESSION_TABLES:
        db.execute(f"DELETE FROM {row.table} WHERE {_GOING}", going)
    for queue in ("stale", "unmatched"):
        db.executemany(f"DELETE FROM {queue} WHERE name = ?", ((name,) for name in names))
    forks.settle(db, [key for (key,) in shared or ()])
    borrowers = db.execute(f"SELECT name, session FROM sessions t WHERE {_BORROWERS}").fetchall()
    sources.mark(db, (name for name, _ in borrowers))
    checkpoints.drop(db, f"session IN ({', '.join(str(session) for _, session in borrowers)})")


def remove_unused_texts(db: sqlite3.Connection) -> None:
    fulltext.remove_unused(db)
    bundles = "SELECT bundle FROM loads UNION SELECT bundle FROM unloaded_rules"
    db.execute(f"DELETE FROM items WHERE bundle NOT IN ({bundles})")
    calls = db.execute("SELECT texts FROM store_calls")
    stored = [key for (packed,) in calls for key in msgspec.msgpack.decode(packed)]
    db.execute(
        "DELETE FROM texts WHERE hash NOT IN (SELECT text FROM items WHERE text NOT NULL"
        " UNION SELECT text FROM versions UNION SELECT text FROM memory_files"
        " UNION SELECT value FROM json_each(?))",
        (json.dumps(stored),),
    )
