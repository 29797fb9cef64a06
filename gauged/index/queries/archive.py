"""What forgetting, retention and exclusions need to know about archived sessions."""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from gauged.index import store
from gauged.index.queries.rows import select


class SessionSpan(NamedTuple):
    name: str
    project: str | None = None
    cwd: str | None = None
    started_ms: int | None = None
    ended_ms: int | None = None


def sessions(db: sqlite3.Connection) -> dict[str, SessionSpan]:
    query = "SELECT name, project, cwd, started_ms, ended_ms FROM sessions"
    return {span.name: span for span in select(db, SessionSpan, query)}


def extent(db: sqlite3.Connection) -> tuple[int, int | None]:
    """How many sessions there are, and when the oldest of them ended."""
    count, ended_ms = db.execute("SELECT count(*), min(ended_ms) FROM sessions").fetchone()
    return count, ended_ms


def memory_folders_of_projects(db: sqlite3.Connection) -> set[tuple[str, str]]:
    query = "SELECT scope, project FROM scopes JOIN sessions USING (session)"
    return set(db.execute(f"{query} WHERE is_own AND scope != project"))


def working_folders(db: sqlite3.Connection) -> set[tuple[str, str]]:
    """Each folder, with a session that worked in it."""
    return set(db.execute("SELECT folder, name FROM working_folders JOIN sessions USING (session)"))


def sharing_records_with(db: sqlite3.Connection, names: Iterable[str]) -> set[str]:
    """These sessions, their forks, and the sessions that they are forks of."""
    query = (
        "SELECT DISTINCT name FROM json_each(?) CROSS JOIN held_records a ON a.session = value"
        " JOIN held_records b ON b.key = a.key JOIN sessions s ON s.session = b.session"
    )
    return _about(db, query, names)


def memories_written_by(db: sqlite3.Connection, names: Iterable[str]) -> set[str]:
    query = "SELECT w.path FROM json_each(?) JOIN memory_writes w ON session = value"
    return _about(db, query, names)


def memory_name_by_file(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT file, name FROM memory_files"))


def sessions_quoting(db: sqlite3.Connection, memories: Iterable[str]) -> set[str]:
    """Those that wrote, read or were given one of these files."""
    query = """SELECT name FROM sessions WHERE session IN (
        SELECT session FROM versions WHERE name IN (SELECT value FROM json_each(?1))
        UNION SELECT session FROM reads WHERE path IN (SELECT value FROM json_each(?1)))"""
    return {name for (name,) in db.execute(query, (json.dumps(list(memories)),))}


def _about(db: sqlite3.Connection, query: str, names: Iterable[str]) -> set[str]:
    ids = json.dumps([store.session_id(name) for name in names])
    return {found for (found,) in db.execute(query, (ids,))}


def sessions_of(db: sqlite3.Connection, harness: str) -> set[str]:
    return {
        name for (name,) in db.execute("SELECT name FROM sessions WHERE harness = ?", (harness,))
    }
