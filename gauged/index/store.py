"""Opening the index, and putting a session's rows into it."""

import functools
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from gauged.core.text import key_of
from gauged.evidence import segments
from gauged.evidence.stores import Stores
from gauged.index import fulltext
from gauged.index.tables import TABLES, Row, SessionRow
from gauged.system import database

if TYPE_CHECKING:
    from gauged.index.narrowing import Narrowings

Values = dict[str, list[Any]]
"""Rows by their table, each as the values of its fields."""


def session_id(name: str) -> int:
    # Six bytes are plenty for one person's sessions, and it stands in nearly every row.
    return key_of(name) >> 16


def open_index(path: Path, version: int) -> sqlite3.Connection | None:
    """None if there is none that this `version` of the code made."""
    if not path.exists():
        return None
    db = database.connect(path)
    try:
        if not is_of(db, version):
            db.close()
            return None
        return _tuned(db)
    except sqlite3.Error:
        db.close()
        raise


def create_index(path: Path, version: int) -> sqlite3.Connection:
    database.remove(path)
    db = database.connect(path)
    try:
        db.execute("PRAGMA page_size = 8192")
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(f"BEGIN; {_schema()} PRAGMA user_version = {version}; COMMIT;")
        return _tuned(db)
    except sqlite3.Error:
        db.close()
        raise


def empty_index() -> sqlite3.Connection:
    """In memory only."""
    db = sqlite3.connect(":memory:")
    db.executescript(_schema())
    return db


def _schema() -> str:
    return "".join(map(_definition, TABLES)) + fulltext.SCHEMA


def _tuned(db: sqlite3.Connection) -> sqlite3.Connection:
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("PRAGMA cache_size = -6000")
    db.execute("PRAGMA wal_autocheckpoint = 2000")
    db.execute("PRAGMA journal_size_limit = 4000000")
    return db


def is_of(db: sqlite3.Connection, version: int) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone() == (version,))


def is_ready(db: sqlite3.Connection, version: int) -> bool:
    """Was it made by this version, and has it once held all the evidence?"""
    return is_of(db, version) and "is_complete" in meta(db)


def meta(db: sqlite3.Connection) -> dict[str, Any]:
    return dict(db.execute("SELECT name, value FROM meta"))


def set_meta(db: sqlite3.Connection, **values: int | bytes) -> None:
    db.executemany("REPLACE INTO meta VALUES (?, ?)", values.items())


def map_for_reading(db: sqlite3.Connection) -> None:
    """Call it after indexing, during which mapped pages would count against memory."""
    db.execute("PRAGMA mmap_size = 134217728")


class Shape(NamedTuple):
    """How a table's rows are written and found."""

    insert: str
    of_session: bool
    key_columns: int
    is_key: str
    """A condition that takes the session, if the table has one, and the row's key."""


def _columns(row: type[Row]) -> tuple[list[str], list[str]]:
    """All of them, and those of the key."""
    front = ["session"] if issubclass(row, SessionRow) else []
    columns = [*front, *(f'"{name}"' for name in row.__struct_fields__)]
    return columns, columns[: len(front) + row.key_columns]


def _definition(row: type[Row]) -> str:
    columns, key = _columns(row)
    if row.is_large and len(key) == 1:
        columns[0] += " INTEGER"
    kind = "" if row.is_large else "WITHOUT ROWID"
    table = (
        f"CREATE TABLE {row.table} ({', '.join(columns)}, PRIMARY KEY ({', '.join(key)})) {kind};"
    )
    for number, on in enumerate(row.indexed):
        table += f"CREATE INDEX {row.table}_{number} ON {row.table} {on};"
    return table


@functools.cache
def shape_of(table: str) -> Shape:
    row = next(row for row in TABLES if row.table == table)
    (columns, key), of_session = _columns(row), issubclass(row, SessionRow)
    # Rows that sessions share may be there already. A session's own row may have changed.
    verb = "REPLACE" if of_session else "INSERT OR IGNORE"
    insert = f"{verb} INTO {table} VALUES ({', '.join('?' * len(columns))})"
    return Shape(insert, of_session, row.key_columns, " AND ".join(f"{name} = ?" for name in key))


def insert(db: sqlite3.Connection, session: int, rows: Values) -> None:
    for table, values in rows.items():
        shape = shape_of(table)
        # The session is bound, not spelled out, so that each statement is compiled once.
        db.executemany(
            shape.insert, ((session, *row) for row in values) if shape.of_session else values
        )


def values_of(rows: Iterable[Row]) -> Values:
    by_table: Values = {}
    for row in rows:
        by_table.setdefault(row.table, []).append(msgspec.structs.astuple(row))
    return by_table


def insert_rows(db: sqlite3.Connection, session: int, rows: Iterable[Row]) -> None:
    insert(db, session, values_of(rows))


def text(db: sqlite3.Connection, key: int) -> str:
    (body,) = db.execute("SELECT body FROM texts WHERE hash = ?", (key,)).fetchone()
    return segments.decompress(body).decode()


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
    parts: "Narrowings | None" = None
    """None where `db` cannot be taken apart by harness."""
