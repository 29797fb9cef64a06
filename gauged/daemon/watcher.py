"""File events, turned into open descriptors: a file deleted a moment later can still be read."""

import contextlib
import os
import stat
import threading
from collections.abc import Iterable, Iterator

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from gauged.evidence.copying import Source

# Without a filter, the archive's own reads would each raise events.
_WRITES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]
_MAX_HELD = 128


class Changes:
    """Files that changed and wait for the archive. Safe to use from any thread."""

    def __init__(self) -> None:
        self.wake = threading.Event()
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, int], Source] = {}
        self._in_hand: list[Source] = []

    def add(self, tree: str, path: str) -> None:
        with contextlib.suppress(OSError), self._lock:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and (path, status.st_ino) not in self._waiting:
                hold = len(self._waiting) < _MAX_HELD
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK) if hold else None
                self._waiting[path, status.st_ino] = Source(tree, path, descriptor)
        self.wake.set()

    def moved(self, path: str) -> None:
        """Drop a renamed file: it comes again under its new name, and was often a temporary."""
        with self._lock:
            _release([self._waiting.pop(key) for key in list(self._waiting) if key[0] == path])

    @contextlib.contextmanager
    def taken(self) -> Iterator[list[Source]]:
        with self._lock:
            self._in_hand, self._waiting = list(self._waiting.values()), {}
        try:
            yield self._in_hand
        finally:
            _release(self._in_hand)
            self._in_hand = []

    def unfinished(self) -> list[tuple[str, str]]:
        """The tree and path of each that waits or is being archived."""
        with self._lock:
            return [source[:2] for source in (*self._in_hand, *self._waiting.values())]


def _release(sources: Iterable[Source]) -> None:
    for source in sources:
        if source.descriptor is not None:
            os.close(source.descriptor)


class _TreeHandler(events.FileSystemEventHandler):
    def __init__(self, tree: str, changes: Changes) -> None:
        self._tree = tree
        self._real = os.path.realpath(tree)
        self._changes = changes

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.dest_path:
            self._changes.moved(self._as_scanned(event.src_path))
        self._changes.add(self._tree, self._as_scanned(event.dest_path or event.src_path))

    def _as_scanned(self, path: str | bytes) -> str:
        return self._tree + os.fsdecode(path).removeprefix(self._real)


class _SpoolHandler(events.FileSystemEventHandler):
    def __init__(self, changes: Changes) -> None:
        self._changes = changes

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._changes.wake.set()


class Watcher:
    def __init__(self, spool: str, changes: Changes) -> None:
        self.failures: dict[str, str] = {}
        """The folders that cannot be watched, with the reason. Scans must cover them."""
        self._spool = spool
        self._changes = changes
        self._watches: dict[str, tuple[int, ObservedWatch]] = {}
        self._observer = Observer()
        self._observer.start()

    def follow(self, trees: Iterable[str]) -> bool:
        """Watch those that exist, anew if one was replaced. Return whether any watch is new."""
        started = [self._follow(folder) for folder in (self._spool, *trees)]
        return any(started)

    def is_watching(self, folder: str) -> bool:
        """Not if the folder was replaced since, or its watch has ended."""
        with contextlib.suppress(OSError, KeyError, RuntimeError):
            inode, watch = self._watches[folder]
            alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
            return inode == os.stat(folder).st_ino and watch in alive
        return False

    def retry(self) -> None:
        self.failures = {}

    def stop(self) -> None:
        self._observer.stop()
        self._observer.join()

    def _follow(self, folder: str) -> bool:
        inode = None
        with contextlib.suppress(OSError):
            inode = os.stat(folder).st_ino
        if folder in self._watches:
            if self.is_watching(folder):
                return False
            self._observer.unschedule(self._watches.pop(folder)[1])
        if inode is None or folder in self.failures:
            return False
        is_tree = folder != self._spool
        handler = _TreeHandler(folder, self._changes) if is_tree else _SpoolHandler(self._changes)
        try:
            watch = self._observer.schedule(
                handler, os.path.realpath(folder), recursive=is_tree, event_filter=_WRITES
            )
        except OSError as error:
            self.failures = {**self.failures, folder: error.strerror or str(error)}
        else:
            self._watches[folder] = inode, watch
        return True
