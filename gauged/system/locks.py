"""Locks between processes. The system releases one when the process that holds it dies."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path


def is_locked(path: Path) -> bool:
    """Asks with a shared lock, which filelock lacks, so that two askers do not see each other."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextlib.contextmanager
def locked(path: Path, when_busy: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold an exclusive lock. If another holds it, call `when_busy` (which may raise), and wait."""
    import filelock

    # Not a `FileLock`, which would create again a data folder that was deleted.
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not filelock.lock_descriptor(descriptor, blocking=False):
            when_busy()
            filelock.lock_descriptor(descriptor, poll_interval=0.01)
        yield
    finally:
        os.close(descriptor)
