"""The index with only one harness's history, and perhaps only this machine's."""

import contextlib
import sqlite3
from collections.abc import Iterator

from gauged.core import machines
from gauged.evidence import machine_records
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.index import store, tables
from gauged.system import database

_OTHER_BUNDLES = """INSERT INTO other_bundles
SELECT bundle FROM loads WHERE session IN (SELECT session FROM sessions WHERE harness != ?1)
EXCEPT
SELECT bundle FROM loads WHERE session IN (SELECT session FROM sessions WHERE harness = ?1)"""


class Narrowings:
    """Each harness's part of an index. They stay open as long as `held`."""

    def __init__(self, db: sqlite3.Connection, stores: Stores, held: contextlib.ExitStack) -> None:
        self.whole, self._stores, self._held = db, stores, held
        self._opened: dict[str, sqlite3.Connection] = {}

    def to(self, harness: str) -> sqlite3.Connection:
        if harness not in self._opened:
            opening = _narrowed(self.whole, self._stores, harness, only_here=False)
            self._opened[harness] = self._held.enter_context(opening)
        return self._opened[harness]


def as_registered(
    db: sqlite3.Connection, stores: Stores
) -> contextlib.AbstractContextManager[sqlite3.Connection]:
    """What studies, experiments and a team count: the default harness, on this machine."""
    only_here = bool(machine_records.imported(stores.ledger))
    return _narrowed(db, stores, registry.default().name, only_here=only_here)


@contextlib.contextmanager
def _narrowed(
    db: sqlite3.Connection, stores: Stores, harness: str, *, only_here: bool
) -> Iterator[sqlite3.Connection]:
    """Temporary views stand in front of the tables, so that no query can forget to narrow."""
    has_others = {one.name for one in stores.trees.harnesses()} - {harness}
    # A session that is known only from hooks has no config folder.
    is_default = harness == registry.default().name
    if not (only_here or has_others) and (is_default or not stores.ledger.last_event_id()):
        yield db
        return
    catalog = stores.archive.catalog
    restored_here = set(catalog.twins().values())

    def is_hidden(key: int) -> bool:
        if not (file := catalog.file(key)):
            return False
        is_theirs = machines.machine_of(file.path) and file.path not in restored_here
        return bool(only_here and is_theirs) or stores.trees.harness_in(file.tree).name != harness

    with contextlib.closing(database.connect(stores.home.index)) as own:
        store.map_for_reading(own)
        own.execute("PRAGMA temp_store = MEMORY")
        own.execute("BEGIN")
        for name in ("other_sessions", "other_files", "other_bundles"):
            own.execute(f"CREATE TEMP TABLE {name} (id INTEGER PRIMARY KEY)")
        own.execute(
            "INSERT INTO other_sessions SELECT session FROM sessions"
            " WHERE harness != ? OR (? AND machine NOT NULL)",
            (harness, only_here),
        )
        own.execute(_OTHER_BUNDLES, (harness,))
        memories = own.execute("SELECT file FROM memory_files").fetchall()
        own.executemany(
            "INSERT INTO other_files VALUES (?)", (r for r in memories if is_hidden(*r))
        )
        conditions = {row.table: "session NOT IN other_sessions" for row in tables.SESSION_TABLES}
        conditions[tables.MemoryFile.table] = "file NOT IN other_files"
        conditions[tables.BundleItem.table] = "bundle NOT IN other_bundles"
        held = "SELECT text FROM versions UNION SELECT text FROM memory_files"
        conditions[tables.FirstSeen.table] = f"text IN ({held})"
        for table, condition in conditions.items():
            own.execute(f"CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE {condition}")
        yield own
