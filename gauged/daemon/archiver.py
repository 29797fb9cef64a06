"""The daemon's archiving thread: what the watcher sees at once, and a scan now and then."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import structlog

import gauged
from gauged.capture import collect, discovery, events
from gauged.daemon.follower import Follower
from gauged.daemon.logs import LogListener
from gauged.daemon.watcher import Changes, Watcher
from gauged.evidence import agent_stores
from gauged.evidence.ledger import Event
from gauged.evidence.stores import Stores, open_stores
from gauged.system.home import Home

_TICK_S = 5.0
_GATHER_S = 0.4
_SCAN_EVERY_S = 300.0
_SCAN_UNWATCHED_EVERY_S = 15.0
_FOLLOW_HINT_S = 600.0


def _worth_watching(stores: Stores) -> list[str]:
    """Claude Desktop's tasks are too many for a watch each, and are left to the scans."""
    roots = stores.ledger.harnesses().items()
    tasks = {tree for root, its in roots if its.is_task(root) for tree in its.trees_of(root)}
    return [tree for tree in stores.trees.all() if tree not in tasks]


class Archiver(threading.Thread):
    def __init__(self, home: Home, follower: Follower, shut_down: Callable[[], None]) -> None:
        super().__init__(name="archiver")
        self.was_upgraded = False
        self._home, self._follower = home, follower
        self._shut_down = shut_down
        self._changes = Changes()
        self._watcher = Watcher(str(home.spool), self._changes)
        self._listener = LogListener()
        self._stopping = threading.Event()
        self._identities = self._identify()
        self._error: str | None = None
        self._scanned_at: float | None = None
        self._scanned: list[str] = []
        """The trees that were scanned since their watches began."""
        self._links: list[tuple[str, str]] = []
        self._has_news, self._passes = False, 0
        self._last_written: object = None
        self._hints: dict[str, float] = {}

    def status(self) -> dict[str, Any]:
        state = "failing" if self._error else "ok"
        return {"status": state, "error": self._error, "unwatched": self._watcher.failures}

    def watched(self) -> dict[str, Any]:
        """What spares a command a scan: the trees that are surely watched, and what to look at."""
        trees = [] if self._error else [t for t in self._scanned if self._watcher.is_watching(t)]
        hinted = [
            (t, path) for path in list(self._hints) for t in trees if path.startswith(f"{t}/")
        ]
        return {"trees": trees, "to_check": [*self._changes.unfinished(), *self._links, *hinted]}

    def on_events(self, recorded: list[Event]) -> None:
        """Poll each transcript that a hook names for a while, in case its watch never fires."""
        for event in recorded:
            self._follower.changed()
            self._has_news = True
            if path := event.interpreted().transcript:
                self._hints[path] = time.monotonic()
            self._changes.wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._changes.wake.set()
        self.join()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._work()
            except Exception as error:
                # A full disk or a damaged ledger may pass, and the spool waits meanwhile.
                if str(error) != self._error:
                    structlog.get_logger().exception("work_failed")
                self._error, self._scanned_at = str(error), None
                self._follower.is_archive_current = False
                self._write_heartbeat()
                self._stopping.wait(_TICK_S)
        self._watcher.stop()

    def _work(self) -> None:
        if self._must_stop():
            return
        # The config, and so the prices, may be new.
        self._has_news = True
        with open_stores(self._home) as stores:
            while True:
                self._changes.wake.clear()
                last = self._stopping.is_set()
                self._follower.archiving_since = time.monotonic()
                has_news = self._pass(stores)
                self._follower.archiving_since = None
                self._error = None
                self._write_heartbeat()
                if last:
                    return
                self._follower.is_archive_current = True
                if has_news:
                    self._follower.catch_up()
                self._changes.wake.wait(_TICK_S)
                stores_before = self._identities[2:]
                if self._must_stop() or self._identities[2:] != stores_before:
                    return
                # A snapshot is urgent, but each append is not worth a segment of its own.
                self.on_events(events.drain(stores))
                self._stopping.wait(_GATHER_S)

    def _pass(self, stores: Stores) -> bool:
        """Return whether the index may have something to take in."""
        self.on_events(events.drain(stores))
        has_news, self._has_news = self._has_news, False
        now = time.monotonic()
        every_s = _SCAN_UNWATCHED_EVERY_S if self._watcher.failures else _SCAN_EVERY_S
        due = self._scanned_at is None or now - self._scanned_at > every_s
        if due:
            self._watcher.retry()
            discovery.discover(stores)
        agent_stores.discover(stores.ledger)
        trees = _worth_watching(stores)
        if self._watcher.follow(trees) or due:
            self._scanned = []
            collected = collect.collect(stores, self._listener)
            if collected.checked:
                self._follower.changed()
            # Sessions that were left to another gauged are not in the archive yet.
            self._scanned = [] if collected.new else trees
            self._links, self._scanned_at, has_news = collected.links, now, True
        self._check_hinted(stores, trees, now)
        with self._changes.taken() as sources:
            if sources:
                collect.keep(stores, sources, self._listener)
                self._follower.changed()
        self._passes += bool(has_news or sources)
        return bool(has_news or sources)

    def _write_heartbeat(self) -> None:
        """Reports read it to tell if archiving has stopped. An idle pass writes nothing."""
        state = (self._error, self._scanned_at, self._passes)
        if state != self._last_written:
            self._last_written = state
            with contextlib.suppress(OSError):
                self._home.last_pass.write_bytes(b"failing" if self._error else b"")

    def _check_hinted(self, stores: Stores, trees: list[str], now: float) -> None:
        """Past the inotify limit, a running watcher misses new folders and says nothing."""
        for path, heard_at in list(self._hints.items()):
            if now - heard_at > _FOLLOW_HINT_S:
                del self._hints[path]
            if source := collect.behind(stores.archive, trees, path):
                self._changes.add(source.tree, source.path)

    def _identify(self) -> list[tuple[int, int] | None]:
        """Inodes and times that change if the program, the lock or a store is replaced."""
        home = self._home
        rewritten = (gauged.__file__, home.config)
        found: list[tuple[int, int] | None] = []
        for path in (gauged.__file__, home.lock("daemon"), home.ledger, home.catalog, home.config):
            try:
                status = os.stat(path)
                found.append((status.st_ino, status.st_mtime_ns if path in rewritten else 0))
            except OSError:
                found.append(None)
        return found

    def _must_stop(self) -> bool:
        """Stop if the program or the data folder was replaced or deleted."""
        before, self._identities = self._identities, self._identify()
        if before[:2] == self._identities[:2]:
            return False
        self.was_upgraded = before[1] == self._identities[1] and self._identities[0] is not None
        structlog.get_logger().info("retiring", upgraded=self.was_upgraded)
        self._stopping.set()
        self._shut_down()
        return True
