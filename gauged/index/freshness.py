"""Whether the index has all the evidence, without loading the code that builds it."""

import sqlite3

import msgspec

from gauged.evidence.stores import Stores
from gauged.index import store
from gauged.index.tracking import remember_links, tracking_of

_HAS_WORK = """SELECT EXISTS (SELECT 1 FROM stale) OR EXISTS (SELECT 1 FROM unmatched)
    OR EXISTS (SELECT 1 FROM stale_texts) OR EXISTS (SELECT 1 FROM notes WHERE kind = 'damaged')"""


def is_told_of_all(db: sqlite3.Connection, stores: Stores) -> bool:
    meta = store.meta(db)
    seen = meta.get("catalog"), meta.get("last_change"), meta.get("last_event")
    return seen == (*stores.archive.catalog.position(), stores.ledger.last_event_id())


def is_current(db: sqlite3.Connection, stores: Stores) -> bool:
    meta = store.meta(db)
    if (
        not (meta.get("is_complete") and is_told_of_all(db, stores))
        or db.execute(_HAS_WORK).fetchone()[0]
    ):
        return False
    remember_links(db, stores.ledger)
    return bool(meta["tracking"] == msgspec.msgpack.encode(tracking_of(stores)))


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
