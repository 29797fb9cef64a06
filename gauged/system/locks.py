"""Locks between processes. The system releases one when the process that holds it dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path


def is_locked(path: Path) -> bool:
    """Asks with a shared lock, so that two askers do not see each other."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextlib.contextmanager
def locked(
    path: Path, when_busy: Callable[[], None] = lambda: None, *, shared: bool = False
) -> Iterator[None]:
    """Hold a lock. If another is in the way, call `when_busy` (which may raise), and wait."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with _opened(path) as descriptor:
        if not _took(descriptor, kind):
            when_busy()
            fcntl.flock(descriptor, kind)
        yield


@contextlib.contextmanager
def shared_if_there(path: Path) -> Iterator[None]:
    """For a folder that may be read-only, or that no gauged ever used."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            fcntl.flock(held.enter_context(path.open("rb")), fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def locked_if_free(path: Path, within_s: float = 0) -> Iterator[bool]:
    """Yield whether the exclusive lock is held."""
    deadline = time.monotonic() + within_s
    with _opened(path) as descriptor:
        while not (is_held := _took(descriptor, fcntl.LOCK_EX)) and time.monotonic() < deadline:
            time.sleep(0.005)
        yield is_held


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _took(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
