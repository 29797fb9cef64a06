"""The daemon's indexing thread: a few new turns at once, and larger work in a child process."""

import contextlib
import os
import sqlite3
import subprocess
import threading
import time

import structlog

from gauged.core.errors import TooMuchError
from gauged.daemon import control
from gauged.daemon.logs import LogListener
from gauged.daemon.status_files import StatusFiles
from gauged.evidence.stores import Stores, open_stores
from gauged.index import freshness, store
from gauged.index.version import index_version
from gauged.system import locks
from gauged.system.home import Home

_TICK_S, _BUSY_TICK_S = 3.0, 0.2
# More than this of one session is read in a child, so that the memory goes back to the system.
_MOST_BYTES = 12 << 20
_BEHIND_AT_MOST_S = 10.0
_RETRY_AFTER_S = 60.0
# Merging, expiry and the metrics need a whole sync.
_WHOLE_AFTER_QUIET_S, _WHOLE_AT_LATEST_S = 120.0, 3600.0


class Follower(threading.Thread):
    def __init__(self, home: Home, *, is_detached: bool) -> None:
        super().__init__(name="follower")
        self._home, self._status = home, StatusFiles(home, shares_process_ids=is_detached)
        self.is_archive_current = False
        """Set by the archiver. Without it, no status line can be vouched for."""
        self.archiving_since: float | None = None
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._behind_since: float | None = time.monotonic()
        self._unsynced: tuple[float, float] | None = None
        """When the first and the last change since the last whole sync came."""
        self._synced_at: float | None = None
        self._not_before = self._rested_at = 0.0
        """When to try anything again, and when to start the next child."""
        self._needs_upkeep = False
        self._child: subprocess.Popen[bytes] | None = None
        self._index: tuple[int, sqlite3.Connection] | None = None
        """With its inode. It stays open, since closing it costs a sync to the disk."""

    def changed(self) -> None:
        now = time.monotonic()
        self._unsynced = ((self._unsynced or (now,))[0], now)

    def catch_up(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        self.join()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._step()
            except Exception:
                structlog.get_logger().exception("indexing_failed")
                self._close_index()
                # A whole sync can mend a damaged index.
                self._start_child()
                self._not_before = time.monotonic() + _RETRY_AFTER_S
        self._status.clear()
        self._close_index()
        if self._child:
            self._child.terminate()
            self._child.wait()

    def _step(self) -> None:
        is_waiting = self._behind_since is not None and time.monotonic() > self._not_before
        was_woken = self._wake.wait(_BUSY_TICK_S if is_waiting else _TICK_S)
        self._wake.clear()
        now = time.monotonic()
        if self._stopping.is_set() or not self.is_archive_current:
            return
        if self._child and (code := self._child.poll()) is not None:
            structlog.get_logger().info("indexed", exit_code=code)
            self._child, was_woken = None, True
            self._not_before = now + _RETRY_AFTER_S if code else 0
            self._rested_at = now + min(_RETRY_AFTER_S, 2 * (now - (self._synced_at or now)))
        if self._index and self._index[0] != _inode(self._home):
            self._close_index()
            was_woken = True
        if was_woken or self._status.are_gone():
            self._behind_since = self._behind_since or now
        if self._behind_since and now > self._not_before and not self._child and self._followed():
            self._behind_since = None
        since = min(self._behind_since or now, self.archiving_since or now)
        if time.monotonic() - since < _BEHIND_AT_MOST_S:
            self._status.vouch()
        if now > self._not_before and self._is_whole_sync_due(now):
            self._start_child()

    def _followed(self) -> bool:
        """Bring the index and the status files up to date, or say that this has to wait."""
        home = self._home
        with locks.locked_if_free(home.lock("index")) as is_free:
            if not is_free:
                return False
            with open_stores(home) as stores:
                self._needs_upkeep = bool(stores.settings.archive.retention_days)
                try:
                    db = self._updated(stores)
                except TooMuchError:
                    self._close_index()
                else:
                    self._status.write(db, stores)
                    return True
        if time.monotonic() < self._rested_at:
            self._not_before = self._rested_at
        else:
            self._start_child()
        return False

    def _updated(self, stores: Stores) -> sqlite3.Connection:
        if not self._index and (
            opened := store.open_index(stores.home.index, index_version(stores))
        ):
            self._index = _inode(stores.home), opened
        if not self._index or stores.home.forgetting.exists():
            raise TooMuchError
        db = self._index[1]
        if not store.is_ready(db, index_version(stores)):
            raise TooMuchError
        if not freshness.is_idle(db, stores):
            from gauged.index.build.indexing import Indexer

            with contextlib.closing(Indexer(db, stores, LogListener(), _MOST_BYTES)) as indexer:
                indexer.note_changes()
                if not indexer.read_stale():
                    raise TooMuchError
                indexer.finish()
        return db

    def _close_index(self) -> None:
        if self._index:
            self._index[1].close()
            self._index = None

    def _start_child(self) -> None:
        if not (self._child or self._stopping.is_set()) and self._home.lock("daemon").exists():
            self._unsynced, self._synced_at = None, time.monotonic()
            self._child = subprocess.Popen(
                control.command("sync", "--background"),
                env={**os.environ, "GAUGED_HOME": str(self._home.path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )

    def _is_whole_sync_due(self, now: float) -> bool:
        # The week that the metrics cover, and a retention, move on even when nothing happens.
        is_old = self._synced_at is None or now - self._synced_at > _WHOLE_AT_LATEST_S
        if is_old and (self._needs_upkeep or self._home.metrics.exists()):
            return True
        first_at, last_at = self._unsynced or (now, now)
        return now - last_at > _WHOLE_AFTER_QUIET_S or now - first_at > _WHOLE_AT_LATEST_S


def _inode(home: Home) -> int:
    try:
        return home.index.stat().st_ino
    except OSError:
        return 0
