"""What sessions' contexts hold now."""

import json
import sqlite3
from collections.abc import Iterable

from gauged.index import store, tables

_LATEST = "SELECT name, l.* FROM sessions CROSS JOIN latest l USING (session) WHERE"


def of_sessions(db: sqlite3.Connection, names: Iterable[str]) -> dict[str, tables.Latest]:
    """Without those that have made no request."""
    ids = json.dumps([store.session_id(name) for name in names])
    rows = db.execute(f"{_LATEST} session IN (SELECT value FROM json_each(?))", (ids,))
    return {name: tables.Latest(*fields) for name, _, *fields in rows}


def active_since(db: sqlite3.Connection, since_ms: int, most: int) -> list[str]:
    query = "SELECT name FROM sessions WHERE ended_ms >= ? ORDER BY ended_ms DESC LIMIT ?"
    return [name for (name,) in db.execute(query, (since_ms, most))]
