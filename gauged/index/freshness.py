"""Whether the index has all the evidence, without loading the code that builds it."""

import sqlite3

import msgspec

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


def sessions_behind(db: sqlite3.Connection, stores: Stores) -> set[str]:
    """Those of which the ledger or the archive has more than the index."""
    catalog, meta = stores.archive.catalog, store.meta(db)
    names, _ = stores.ledger.sessions_after(meta["last_event"])
    names.update(
        name for (name,) in db.execute("SELECT name FROM stale UNION SELECT name FROM unmatched")
    )
    is_read = "SELECT 1 FROM sources WHERE file = ? AND size = ?"
    for file in filter(None, map(catalog.file, catalog.changed_after(meta["last_change"]))):
        session = stores.trees.classify(file.tree, file.path).session
        if session and not db.execute(is_read, (file.id, file.size)).fetchall():
            names.add(session)
    return names
