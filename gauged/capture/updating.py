"""The part of a sync that needs the index lock: indexing, merging, expiry and forgetting."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Callable

from gauged.capture.collect import Collector
from gauged.capture.exclusions import session_tombstone
from gauged.core import clock
from gauged.core.listener import Listener
from gauged.evidence import masks
from gauged.evidence.stores import Stores, open_stores
from gauged.index import store
from gauged.index.build import removal
from gauged.index.build.indexing import Indexer
from gauged.index.version import index_version
from gauged.system import database, locks
from gauged.system.home import Home


def update(
    stores: Stores,
    collector: Collector,
    listener: Listener,
    held: contextlib.ExitStack,
    *,
    rebuild: bool,
    thorough: bool,
    expiring: bool,
) -> tuple[sqlite3.Connection, int, int]:
    """Return the index, which `held` closes, and how many sessions were read and matched."""
    home, version = stores.home, index_version(stores)
    with contextlib.ExitStack() as working:
        try:
            stores.archive.clear_staging("intake")
            if masks.are_pending(stores.ledger, home):
                _finish_scrubbing(stores, listener)
            if not (db := None if rebuild else store.open_index(home.index, version)):
                with locks.locked(home.lock("reading")):
                    db = store.create_index(home.index, version)
            held.callback(db.close)
            finish_forgetting(db, stores, listener)
            stores.archive.merge_cold()
            indexer = working.enter_context(contextlib.closing(Indexer(db, stores, listener)))
            indexer.note_changes(thorough=thorough)
            if collector.new:
                indexer.take_in(collector.admitted(), collector.note_taken)
        except Exception:
            # Whatever is wrong with the index, the evidence is kept.
            collector.archive_the_rest()
            raise
        if collector.has_held_back:
            collector.archive_the_rest()
            indexer.note_changes()
        _index(indexer, collector)
    # An earlier release left the side files of a forgotten session in the archive.
    if indexer.read and stores.ledger.tombstones() & set(map(session_tombstone, indexer.read)):
        home.forgetting.touch(0o600)
        finish_forgetting(db, stores, listener)
    if expiring and stores.settings.archive.retention_days is not None:
        _expire(db, stores, listener)
    return db, len(indexer.read), len(indexer.matched)


def _finish_scrubbing(stores: Stores, listener: Listener) -> None:
    from gauged.evidence import scrub

    listener.notice("Finishing a scrub that was interrupted.")
    with locks.locked(stores.home.lock("reading")):
        scrub.carry_out(stores, listener)


def _index(indexer: Indexer, collector: Collector) -> None:
    # A transcript may name a memory folder that was not known.
    while not indexer.read_stale():
        collector.gather()
        collector.archive_the_rest()
        indexer.note_changes()
    indexer.finish()


def finish_forgetting(db: sqlite3.Connection, stores: Stores, listener: Listener) -> None:
    """Leave nothing that was forgotten in any file. It is safe to repeat after a crash."""
    home = stores.home
    if not home.forgetting.exists():
        return
    from gauged.capture import forget

    def say_why() -> None:
        listener.notice("Waiting for another gauged to finish reading.")

    # A reader's snapshot would keep the old pages of the index alive.
    with locks.locked(home.lock("reading"), say_why):
        forget.purge(stores)
        with contextlib.closing(Indexer(db, stores, listener)) as indexer:
            indexer.note_changes()
            _index(indexer, Collector(stores, listener))
        with db:
            removal.remove_unused_texts(db)
        for one in (db, stores.ledger.db, stores.archive.catalog.db):
            database.scrub(one)
        database.remove(home.cache)
        shutil.rmtree(home.status, ignore_errors=True)
        home.forgetting.unlink()


def forget_on_a_full_disk(home: Home, change: Callable[[Stores], None]) -> None:
    """Deleting the index makes room for the tombstones. The next sync makes it again."""
    from gauged.capture import forget

    with locks.locked(home.lock("index")), locks.locked(home.lock("reading")):
        for derived in (home.index, home.cache):
            # The daemon may have it open, which would keep its blocks.
            with contextlib.suppress(FileNotFoundError):
                os.truncate(derived, 0)
            database.remove(derived)
        shutil.rmtree(home.status, ignore_errors=True)
        with open_stores(home) as stores:
            change(stores)
            forget.purge(stores)
            # What there is no room for, the next sync does.
            with contextlib.suppress(sqlite3.OperationalError):
                for db in (stores.ledger.db, stores.archive.catalog.db):
                    database.scrub(db)


def _expire(db: sqlite3.Connection, stores: Stores, listener: Listener) -> None:
    from gauged.capture import retention

    now_ms = clock.now_ms()
    retention.note_if_longer(stores)
    if (overdue := retention.due(db, stores, now_ms)) and not overdue.hold:
        retention.expire(stores, overdue, now_ms)
        finish_forgetting(db, stores, listener)
        listener.notice(f"{overdue.described()}, and now forgotten.")
        for path in overdue.memories:
            listener.notice(f"Forgotten: a replaced or deleted text of {path}")
