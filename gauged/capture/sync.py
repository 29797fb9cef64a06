"""The one routine that takes in everything new. Commands and the daemon both run it."""

import contextlib
import functools
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from gauged.capture import collect, discovery, events
from gauged.capture.exclusions import session_tombstone
from gauged.core import clock
from gauged.core.listener import Listener
from gauged.evidence.stores import Stores, open_stores
from gauged.index.build.indexing import Indexer
from gauged.index.store import Synced, index_version, map_for_reading, open_index
from gauged.index.tracking import tracking_of
from gauged.system import database, locks
from gauged.system.home import Home

Answer = TypeVar("Answer")

_COLD_AFTER_NS = 30 * 60 * 10**9


def sync(
    home: Home,
    roots: Sequence[Path],
    listener: Listener,
    then: Callable[[Synced], Answer],
    *,
    rebuild: bool = False,
    discovering: bool = False,
    expiring: bool = False,
) -> Answer:
    """Archive and index all that is new, also under `roots`, and answer `then` from the result.

    With `discovering`, also where programs that run a harness keep this user's history. Only with
    `expiring` does anything go that the user did not tell gauged to forget.
    """

    def attempt(rebuild: bool) -> Answer:
        # Evidence comes first and has locks of its own, so a long indexing never delays it.
        with open_stores(home) as stores:
            stores.ledger.remember_roots(root for root in roots if root.is_dir())
            if discovering:
                discovery.discover(stores)
            looked_in = sorted({*roots, *stores.ledger.roots()})
            new_events = len(events.drain(stores))
            if stores.archive.notice_loss():
                _refill(stores, listener)
            unreadable: set[str] = set()
            checked_files = collect.collect(stores, listener, unreadable)
            if expiring or stores.settings.archive.retention_days:
                stores.archive.note_outdated(clock.now_ms())
            with _indexed(stores, listener, rebuild=rebuild, expiring=expiring) as indexer:
                done = (new_events, checked_files, len(indexer.read), len(indexer.matched))
                return then(Synced(stores, indexer.db, looked_in, *done, unreadable))

    try:
        return attempt(rebuild)
    except sqlite3.DatabaseError as error:
        if not database.is_corruption(error):
            raise
    listener.notice("The index was damaged. Rebuilding it from the archive.")
    return attempt(rebuild=True)


@contextlib.contextmanager
def _indexed(
    stores: Stores, listener: Listener, rebuild: bool, expiring: bool
) -> Iterator[Indexer]:
    """Bring the index up to date, and keep it open and locked."""
    home = stores.home
    busy = functools.partial(listener.notice, "Waiting for another gauged to finish indexing.")
    with locks.locked(home.lock("index"), busy):
        if home.forgetting.exists():
            _purge(stores)
        # Merging removes segments, so it waits until no one is reading them.
        stores.archive.merge_cold(time.time_ns() - _COLD_AFTER_NS)
        if rebuild:
            database.remove(home.index)
        while True:
            tracking = tracking_of(stores)
            with contextlib.closing(open_index(home.index, index_version(tracking))) as db:
                indexer = Indexer(db, stores, tracking, listener)
                indexer.update()
                # A transcript may have named a memory folder that was not known.
                is_current = tracking_of(stores) == tracking
                if is_current and _holds_forgotten(stores, indexer.read):
                    _purge(stores)
                elif is_current and not (expiring and _expired(db, stores, listener)):
                    map_for_reading(db)
                    yield indexer
                    return
            collect.collect(stores, listener)


def _refill(stores: Stores, listener: Listener) -> None:
    from gauged.evidence.verify import verify

    listener.warning(f"{stores.archive.folder} was emptied. Copying again what still has a source.")
    with locks.locked(stores.home.lock("index")):
        verify(stores.archive, lambda _: None, repair=True)
        stores.archive.emptied.unlink(missing_ok=True)


def _holds_forgotten(stores: Stores, indexed: set[str]) -> bool:
    """An earlier release left the side files of a forgotten session in the archive."""
    return bool(indexed and stores.ledger.tombstones() & set(map(session_tombstone, indexed)))


def _purge(stores: Stores) -> None:
    from gauged.capture import forget

    forget.purge(stores)


def _expired(db: sqlite3.Connection, stores: Stores, listener: Listener) -> bool:
    if stores.settings.archive.retention_days is None:
        return False
    from gauged.capture import retention

    now_ms = clock.now_ms()
    retention.note_if_longer(stores)
    overdue = retention.due(db, stores, now_ms)
    if overdue is None or overdue.hold:
        return False
    retention.expire(stores, overdue, now_ms)
    listener.notice(f"{overdue.described()}, and now forgotten.")
    for path in overdue.memories:
        listener.notice(f"Forgotten: a replaced or deleted text of {path}")
    return True
