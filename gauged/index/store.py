"""Opening the index, and putting a session's rows into it."""

import functools
import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import xxhash

import gauged
from gauged.core.text import key_of
from gauged.evidence import segments
from gauged.evidence.stores import Stores
from gauged.index.tables import TABLES, Row, SessionRow
from gauged.index.tracking import Tracking
from gauged.system import database


def session_id(name: str) -> int:
    # Six bytes are plenty for one person's sessions, and it stands in nearly every row.
    return key_of(name) >> 16


def open_index(path: Path, version: int) -> sqlite3.Connection:
    """Open the index, empty if it was made by another `version` of the code."""
    db = database.connect(path)
    try:
        if db.execute("PRAGMA user_version").fetchone()[0] != version:
            db.close()
            database.remove(path)
            db = database.connect(path)
            db.execute("PRAGMA journal_mode = WAL")
            schema = "".join(map(_definition, TABLES))
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("PRAGMA cache_size = -16000")
    except sqlite3.Error:
        db.close()
        raise
    return db


def map_for_reading(db: sqlite3.Connection) -> None:
    """Call it after indexing, during which mapped pages would count against memory."""
    db.execute("PRAGMA mmap_size = 134217728")


def _definition(row: type[Row]) -> str:
    of_session = issubclass(row, SessionRow)
    columns = [f'"{name}"' for name in row.__struct_fields__]
    if of_session:
        columns.insert(0, "session")
    key = ", ".join(columns[: row.key_columns + of_session])
    table = f"CREATE TABLE {row.table} ({', '.join(columns)}, PRIMARY KEY ({key})) WITHOUT ROWID;"
    if row.is_large:
        table = f"CREATE TABLE {row.table} ({key} INTEGER PRIMARY KEY, {', '.join(columns[1:])});"
    for number, on in enumerate(row.indexed):
        table += f"CREATE INDEX {row.table}_{number} ON {row.table} {on};"
    return table


@functools.cache
def _insert_into(table: str) -> tuple[str, bool]:
    """The statement, and whether it takes the session first."""
    row = next(row for row in TABLES if row.table == table)
    of_session = issubclass(row, SessionRow)
    marks = ", ".join("?" * (len(row.__struct_fields__) + of_session))
    return f"INSERT OR IGNORE INTO {table} VALUES ({marks})", of_session


def insert(db: sqlite3.Connection, session: int, rows: Mapping[str, list[Sequence[Any]]]) -> None:
    """Add rows, given as values by table. Rows that sessions share may be there already."""
    for table, values in rows.items():
        statement, of_session = _insert_into(table)
        # The session is bound, not spelled out, so that each statement is compiled once.
        db.executemany(statement, ((session, *row) for row in values) if of_session else values)


def insert_rows(db: sqlite3.Connection, session: int, rows: Iterable[Row]) -> None:
    for row in rows:
        insert(db, session, {row.table: [msgspec.structs.astuple(row)]})


def text(db: sqlite3.Connection, key: int) -> str:
    (body,) = db.execute("SELECT body FROM texts WHERE hash = ?", (key,)).fetchone()
    return segments.decompress(body).decode()


@functools.cache
def index_version(tracking: Tracking) -> int:
    """A hash of the code and settings that shape the index, so that no change goes unnoticed."""
    digest = xxhash.xxh32(repr(tracking).encode())
    for package in ("core", "system", "parsing", "harnesses", "index"):
        for folder, _, names in sorted(os.walk(f"{gauged.__path__[0]}/{package}")):
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(f"{folder}/{name}", "rb", buffering=0) as source:
                    digest.update(source.read())
    return digest.intdigest() >> 1 or 1


class Synced(NamedTuple):
    stores: Stores
    db: sqlite3.Connection
    roots: list[Path]
    """Every config folder that was looked in."""
    new_events: int
    checked_files: int
    read_sessions: int
    matched_sessions: int
    unreadable: set[str]
