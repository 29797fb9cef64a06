"""What the SQLite files share: owner-only creation, a busy timeout, damage checks."""

import contextlib
import os
import sqlite3
from pathlib import Path


def connect(path: Path) -> sqlite3.Connection:
    # Only a new file may be opened here: closing a descriptor drops this process's locks on it.
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    return sqlite3.connect(path, timeout=60)


def connect_to_read(path: Path, *, with_log: bool = True) -> sqlite3.Connection:
    """It creates no file. Without its log, a database is as it was at its last checkpoint."""
    is_in_use = with_log and all(os.path.exists(f"{path}{side}") for side in ("-wal", "-shm"))
    address = f"{path.as_uri()}?mode=ro&immutable={int(not is_in_use)}"
    return sqlite3.connect(address, uri=True, timeout=60)


def copy_in_memory(db: sqlite3.Connection) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:")
    db.backup(copy)
    return copy


def is_corruption(error: sqlite3.Error) -> bool:
    """Tell a damaged file from one that is busy, or on a full disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def remove(path: Path) -> None:
    """Delete a database that is derived from other data, with its side files."""
    for suffix in ("-wal", "-shm", "-journal", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def is_whole(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError as error:
        return not is_corruption(error)


def scrub(db: sqlite3.Connection) -> None:
    """Deleted rows linger in free pages and in the log until both are rewritten."""
    db.execute("PRAGMA temp_store = FILE")
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
