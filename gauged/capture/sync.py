"""The one routine that takes in everything new. Commands and the daemon both run it."""

import contextlib
import functools
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from gauged.capture import discovery, events
from gauged.capture.collect import Collector, Watched
from gauged.core import clock, words
from gauged.core.listener import Listener
from gauged.evidence.stores import Stores, open_stores
from gauged.index import freshness, store
from gauged.index.store import Synced
from gauged.index.version import index_version
from gauged.system import database, locks
from gauged.system.home import Home

Answer = TypeVar("Answer")

# Long enough for the daemon to finish with a few new turns.
_PATIENCE_S = 0.5


def sync(
    home: Home,
    roots: Sequence[Path],
    listener: Listener,
    then: Callable[[Synced], Answer],
    *,
    rebuild: bool = False,
    discovering: bool = False,
    expiring: bool = False,
    only_reads: bool = False,
    watched: Callable[[], Watched | None] = lambda: None,
) -> Answer:
    """Archive and index all that is new, also under `roots`, and answer `then` from the result.

    With `discovering`, also where programs that run a harness keep this user's history. Only with
    `expiring` does anything go that the user did not tell gauged to forget.

    `then` has the index to itself, unless it `only_reads`. It then gets a snapshot, which is
    somewhat behind if another gauged is long at work, and trusts what the daemon has `watched`.
    """

    def attempt(rebuild: bool) -> Answer:
        with open_stores(home) as stores, contextlib.ExitStack() as held:
            stores.ledger.remember_roots(root for root in roots if root.is_dir())
            if discovering:
                discovery.discover(stores)
            looked_in = sorted({*roots, *stores.ledger.roots()})
            new_events = len(events.drain(stores))
            if stores.archive.notice_loss():
                _refill(stores, listener)
            # Evidence comes first and has locks of its own, so a long indexing never delays it.
            collector = Collector(stores, listener, quick=only_reads)
            collector.gather(watched if only_reads else lambda: None)
            if expiring or stores.settings.archive.retention_days:
                stores.archive.note_outdated(clock.now_ms())

            def answer(db: sqlite3.Connection, read: int = 0, matched: int = 0) -> Answer:
                store.map_for_reading(db)
                done = new_events, collector.checked, read, matched
                return then(Synced(stores, db, looked_in, *done, collector.unreadable))

            may_share = only_reads and not rebuild
            if may_share and not collector.new and (db := _snapshot(stores, held, if_current=True)):
                return answer(db)
            with contextlib.ExitStack() as lock:
                patience_s = _PATIENCE_S if may_share else 0
                if not lock.enter_context(locks.locked_if_free(home.lock("index"), patience_s)):
                    collector.archive_the_rest(unless_taken=True)
                    if may_share and (db := _snapshot(stores, held, if_current=False)):
                        _say_what_is_missing(db, stores, collector, listener)
                        return answer(db)
                    busy = functools.partial(
                        listener.notice, "Waiting for another gauged to finish indexing."
                    )
                    lock.enter_context(locks.locked(home.lock("index"), busy))
                    if collector.new:
                        collector.gather()
                from gauged.capture.updating import finish_forgetting, update

                db, *counts = update(
                    stores,
                    collector,
                    listener,
                    held,
                    rebuild=rebuild,
                    thorough=not only_reads,
                    expiring=expiring,
                )
                if not only_reads:
                    found = answer(db, *counts)
                    finish_forgetting(db, stores, listener)
                    return found
                held.enter_context(locks.locked(home.lock("reading"), shared=True))
                db.execute("BEGIN")
                store.meta(db)
            return answer(db, *counts)

    try:
        return attempt(rebuild)
    except sqlite3.DatabaseError as error:
        if not database.is_corruption(error):
            raise
    listener.notice("The index was damaged. Rebuilding it from the archive.")
    return attempt(rebuild=True)


def _snapshot(
    stores: Stores, held: contextlib.ExitStack, *, if_current: bool
) -> sqlite3.Connection | None:
    """The index as it is now, whatever is written to it later. None if it will not do."""
    with contextlib.ExitStack() as opened:
        opened.enter_context(locks.locked(stores.home.lock("reading"), shared=True))
        if stores.home.forgetting.exists() or not (
            db := store.open_index(stores.home.index, index_version(stores))
        ):
            return None
        opened.callback(db.close)
        db.execute("BEGIN")
        if not (
            freshness.is_current(db, stores) if if_current else store.meta(db).get("is_complete")
        ):
            return None
        held.enter_context(opened.pop_all())
        return db


def _say_what_is_missing(
    db: sqlite3.Connection, stores: Stores, collector: Collector, listener: Listener
) -> None:
    if missing := len(freshness.sessions_behind(db, stores) | {one.name for one in collector.new}):
        some = words.count(missing, "session")
        listener.warning(f"Another gauged is indexing. This answer may lack the latest of {some}.")


def _refill(stores: Stores, listener: Listener) -> None:
    from gauged.evidence.verify import verify

    listener.warning(f"{stores.archive.folder} was emptied. Copying again what still has a source.")
    with locks.locked(stores.home.lock("index")):
        verify(stores.archive, lambda _: None, repair=True)
        stores.archive.emptied.unlink(missing_ok=True)
