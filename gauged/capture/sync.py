"""The one routine that takes in everything new. Commands and the daemon both run it."""

import contextlib
import functools
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from gauged.capture import discovery, events
from gauged.capture.collect import Collector, collect
from gauged.capture.survey import Watched
from gauged.core import clock, words
from gauged.core.listener import Listener
from gauged.evidence import machine_records, masks
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores, open_stores
from gauged.harnesses import registry
from gauged.index import freshness, store
from gauged.index.narrowing import Narrowings
from gauged.index.store import Synced
from gauged.index.version import index_version
from gauged.system import database, locks
from gauged.system.home import Home

Answer = TypeVar("Answer")

# Long enough for the daemon to finish with a few new turns.
_PATIENCE_S = 0.5
_LEFT_TO_THE_DAEMON_BYTES = 32 << 20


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
            _remember(stores, roots)
            if discovering:
                discovery.discover(stores)
            if discovering and roots:
                discovery.announce(stores, listener)
            looked_in = _looked_in(stores, roots)
            new_events = len(events.drain(stores))
            if stores.archive.notice_loss():
                _refill(stores, listener)
            run = _Run(stores, listener, held, only_reads=only_reads)
            db = run.shared_index(watched) if only_reads and not rebuild else None
            db = db or run.updated_index(rebuild=rebuild, expiring=expiring)
            store.map_for_reading(db)
            done = new_events, run.collector.checked, run.read, run.matched
            parts = Narrowings(db, stores, held)
            answer = then(Synced(stores, db, looked_in, *done, run.collector.unreadable, parts))
            if not only_reads:
                from gauged.capture.updating import finish_forgetting

                finish_forgetting(db, stores, listener)
            return answer

    try:
        return attempt(rebuild)
    except sqlite3.DatabaseError as error:
        if not database.is_corruption(error):
            raise
    listener.notice("The index was damaged. Rebuilding it from the archive.")
    return attempt(rebuild=True)


def archive_only(home: Home, roots: Sequence[Path], listener: Listener) -> None:
    """Archive what is new, and leave the index alone."""
    with open_stores(home) as stores:
        _remember(stores, roots)
        discovery.discover(stores)
        discovery.announce(stores, listener)
        collect(stores, listener)


def _looked_in(stores: Stores, roots: Sequence[Path]) -> list[Path]:
    """Nothing is said of a harness that the user does not have."""
    trees = stores.trees
    wanted = {one.name for one in trees.in_use()} - {*stores.settings.archive.ignore_harnesses}
    every = sorted({*roots, *stores.ledger.roots()})
    return [root for root in every if trees.harness_of(root).name in wanted] or list(roots)


def _remember(stores: Stores, roots: Sequence[Path]) -> None:
    machine_records.note_this(stores.ledger, stores.home)
    # Another harness's current folder is left to discovery, which says so and can be told not to.
    others = [harness.current_root() for harness in registry.others()]
    stores.ledger.remember_roots(root for root in roots if root.is_dir() and root not in others)


class _Run:
    """Two ways to get an index to answer from. `held` keeps it open, with its locks."""

    def __init__(
        self, stores: Stores, listener: Listener, held: contextlib.ExitStack, *, only_reads: bool
    ) -> None:
        self.collector = Collector(stores, listener, quick=only_reads)
        self.read = self.matched = 0
        """The sessions that were read, and those that were searched for reuse."""
        self._stores = stores
        self._listener = listener
        self._held = held
        self._only_reads = only_reads
        self._index_lock = held.enter_context(contextlib.ExitStack())
        self._has_gathered = self._has_index_lock = False

    def shared_index(self, watched: Callable[[], Watched | None]) -> sqlite3.Connection | None:
        """A snapshot, if it is current or another gauged is at work. None if the work is ours."""
        stores, home, collector = self._stores, self._stores.home, self.collector
        with locks.locked_if_free(home.lock("archive"), _PATIENCE_S) as is_free:
            pass
        if not is_free and (db := self._snapshot(lambda _: True)):
            self._listener.warning(
                "Another gauged is busy with the archive, so the latest turns may be missing."
            )
            return db
        self._gather(watched)
        if not collector.new and (
            db := self._snapshot(lambda db: freshness.is_current(db, stores))
        ):
            return db

        def is_the_daemons(db: sqlite3.Connection) -> bool:
            behind = freshness.bytes_behind(db, stores) + sum(one.size for one in collector.new)
            return behind > _LEFT_TO_THE_DAEMON_BYTES and bool(watched())

        if not (db := self._snapshot(is_the_daemons)) and not self._tries_index_lock(_PATIENCE_S):
            db = self._snapshot(lambda _: True)
        if db and (
            behind := freshness.sessions_behind(db, stores) | {one.name for one in collector.new}
        ):
            some = words.count(len(behind), "session")
            self._listener.warning(
                f"Another gauged is indexing, so up to {some} may be out of date."
            )
        return db

    def updated_index(self, *, rebuild: bool, expiring: bool) -> sqlite3.Connection:
        from gauged.capture.updating import update

        stores, home = self._stores, self._stores.home
        if not self._has_gathered:
            self._gather(lambda: None, expiring=expiring)
        if not (self._has_index_lock or self._tries_index_lock(0)):
            say_why = functools.partial(
                self._listener.notice, "Waiting for another gauged to finish indexing."
            )
            self._index_lock.enter_context(locks.locked(home.lock("index"), say_why))
            if self.collector.new:
                self.collector.gather()
        how = {"rebuild": rebuild, "thorough": not self._only_reads, "expiring": expiring}
        db, self.read, self.matched = update(
            stores, self.collector, self._listener, self._held, **how
        )
        if self._only_reads:
            self._held.enter_context(locks.locked(home.lock("reading"), shared=True))
            db.execute("BEGIN")
            store.meta(db)
            self._index_lock.close()
        return db

    def _gather(self, watched: Callable[[], Watched | None], *, expiring: bool = False) -> None:
        """Evidence comes first and has a lock of its own, so a long indexing never delays it."""
        self.collector.gather(watched)
        self._has_gathered = True
        if expiring or self._stores.settings.archive.retention_days:
            self._stores.archive.note_outdated(clock.now_ms())

    def _tries_index_lock(self, patience_s: float) -> bool:
        lock = locks.locked_if_free(self._stores.home.lock("index"), patience_s)
        self._has_index_lock = self._index_lock.enter_context(lock)
        if not self._has_index_lock:
            self.collector.archive_the_rest(unless_taken=True)
        return self._has_index_lock

    def _snapshot(self, will_do: Callable[[sqlite3.Connection], bool]) -> sqlite3.Connection | None:
        """The index as it is now, whatever is written to it later."""
        home, version = self._stores.home, index_version(self._stores)
        with contextlib.ExitStack() as opened:
            opened.enter_context(locks.locked(home.lock("reading"), shared=True))
            is_unsettled = home.forgetting.exists() or masks.are_pending(self._stores.ledger, home)
            if is_unsettled or not (db := store.open_index(home.index, version)):
                return None
            opened.callback(db.close)
            db.execute("BEGIN")
            if not (store.is_ready(db, version) and will_do(db)):
                return None
            self._held.enter_context(opened.pop_all())
            return db


def _refill(stores: Stores, listener: Listener) -> None:
    from gauged.evidence.verify import sources_of, verify

    listener.warning(f"{stores.archive.folder} was emptied. Copying again what still has a source.")
    with locks.locked(stores.home.lock("index")):
        verify(stores.archive, lambda _: None, sources_of(stores.archive, Masks.of(stores.ledger)))
        stores.archive.emptied.unlink(missing_ok=True)
