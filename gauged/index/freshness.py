"""Whether the index has all the evidence, without loading the code that builds it."""

import sqlite3
from collections.abc import Iterator

import msgspec

from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.index import store
from gauged.index.tracking import remember_links, tracking_of

_HAS_WORK = (
    "SELECT 1 FROM stale UNION ALL SELECT 1 FROM unmatched UNION ALL SELECT 1 FROM stale_texts"
)
_IS_DAMAGED = "SELECT 1 FROM notes WHERE kind = 'damaged'"


def is_idle(db: sqlite3.Connection, stores: Stores) -> bool:
    """Has it taken in every change to the ledger's events and to the archive?"""
    meta = store.meta(db)
    seen = meta.get("catalog"), meta.get("last_change"), meta.get("last_event")
    is_told = seen == (*stores.archive.catalog.position(), stores.ledger.last_event_id())
    return is_told and "is_complete" in meta and not db.execute(f"{_HAS_WORK} LIMIT 1").fetchall()


def is_current(db: sqlite3.Connection, stores: Stores) -> bool:
    """Could no update change it? Damage may have been repaired, and a memory folder linked."""
    if not is_idle(db, stores) or db.execute(f"{_IS_DAMAGED} LIMIT 1").fetchall():
        return False
    remember_links(db, stores.ledger)
    return bool(store.meta(db)["tracking"] == msgspec.msgpack.encode(tracking_of(stores)))


def _unread(db: sqlite3.Connection, stores: Stores) -> Iterator[tuple[File, int]]:
    """Each file that the archive has more of than the index, with how many bytes more."""
    catalog, read = stores.archive.catalog, "SELECT total(size) FROM sources WHERE file = ?"
    for file in filter(
        None, map(catalog.file, catalog.changed_after(store.meta(db)["last_change"]))
    ):
        if more := file.size - int(db.execute(read, (file.id,)).fetchone()[0]):
            yield file, more


def bytes_behind(db: sqlite3.Connection, stores: Stores) -> int:
    return sum(more for _, more in _unread(db, stores))


def sessions_behind(db: sqlite3.Connection, stores: Stores) -> set[str]:
    """Those of which the ledger or the archive has more than the index."""
    names, _ = stores.ledger.sessions_after(store.meta(db)["last_event"])
    names.update(
        name for (name,) in db.execute("SELECT name FROM stale UNION SELECT name FROM unmatched")
    )
    files = (stores.trees.classify(file.tree, file.path) for file, _ in _unread(db, stores))
    return names | {file.session for file in files if file.session}
