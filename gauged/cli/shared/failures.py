"""What to tell the user of a failure."""

import contextlib
import errno
import os
import shutil
import sqlite3

from gauged.core.errors import GaugedError
from gauged.system.home import Home

_NO_ROOM_BYTES = 1 << 20
_NO_MEMORY = (
    "There is not enough memory, perhaps for a very long transcript line. What was archived is "
    "safe. Run the command again with more."
)


def explain(error: Exception) -> str:
    if isinstance(error, GaugedError):
        return str(error)
    if isinstance(error, MemoryError):
        return _NO_MEMORY
    if isinstance(error, PermissionError) and (cause := Home.locate().wrong_owner(error.filename)):
        return cause
    if isinstance(error, sqlite3.Error) and (home := Home.locate()).is_read_only():
        return f"{home.path} is read-only. Only `archive list`, `verify` and `restore` work there."
    if is_of_full_disk(error):
        return "The disk is full. What was archived is safe. Free some space, then run: gauged sync"
    if isinstance(error, OSError):
        where = (
            f": {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes) else ""
        )
        return f"{error.strerror or error}{where}. For more, run: gauged doctor"
    return f"SQLite says: {error}. For more, run: gauged doctor"


def is_of_full_disk(error: BaseException) -> bool:
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    # SQLite has several names for it.
    with contextlib.suppress(OSError):
        is_full |= shutil.disk_usage(Home.locate().path).free < _NO_ROOM_BYTES
    return is_full or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
