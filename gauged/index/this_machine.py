"""The index without what was imported, for studies, experiments and a team's counts."""

import contextlib
import sqlite3
from collections.abc import Iterator

from gauged.core import machines
from gauged.evidence import machine_records
from gauged.evidence.stores import Stores
from gauged.index import tables
from gauged.system import database


@contextlib.contextmanager
def this_machine(db: sqlite3.Connection, stores: Stores) -> Iterator[sqlite3.Connection]:
    """Temporary views stand in front of the tables, so that no query can forget to narrow."""
    if not machine_records.imported(stores.ledger):
        yield db
        return
    catalog = stores.archive.catalog
    restored_here = set(catalog.twins().values())
    files = (file for file in catalog.files_under(machines.MARK) if machines.machine_of(file.path))
    hidden = [(file.id,) for file in files if file.path not in restored_here]
    with contextlib.closing(database.connect(stores.home.index)) as own:
        own.execute("PRAGMA temp_store = MEMORY")
        own.execute("BEGIN")
        for name in ("other_sessions", "other_files"):
            own.execute(f"CREATE TEMP TABLE {name} (id INTEGER PRIMARY KEY)")
        own.execute(
            "INSERT INTO other_sessions SELECT session FROM sessions WHERE machine NOT NULL"
        )
        own.executemany("INSERT INTO other_files VALUES (?)", hidden)
        conditions = {row.table: "session NOT IN other_sessions" for row in tables.SESSION_TABLES}
        conditions[tables.MemoryFile.table] = "file NOT IN other_files"
        for table, condition in conditions.items():
            own.execute(f"CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE {condition}")
        yield own
