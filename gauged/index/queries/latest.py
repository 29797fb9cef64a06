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


def on_a_screen(db: sqlite3.Connection, most: int) -> list[str]:
    """The sessions that were last active, but for headless ones."""
    query = "SELECT name FROM sessions WHERE +mode != 'headless' ORDER BY ended_ms DESC LIMIT ?"
    return [name for (name,) in db.execute(query, (most,))]
