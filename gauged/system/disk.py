"""File writes that survive a crash, and folders that only their owner can open."""

import contextlib
import fcntl
import os
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

TEMPORARY = ".gauged-tmp-"
_FEW_FILES = 24


def write_atomically(path: str | Path, *chunks: bytes, mode: int = 0o600) -> None:
    """Write, sync, then rename: a reader finds the whole old file or the whole new one."""
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=TEMPORARY)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            if mode != 0o600:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def write_new(path: str, chunks: Iterable[bytes]) -> None:
    """Fail if the name is taken. Where the system allows, a kill leaves no unfinished file."""
    folder = os.path.dirname(path)
    with contextlib.ExitStack() as held:
        try:
            descriptor = os.open(folder, os.O_WRONLY | getattr(os, "O_TMPFILE", 0), 0o600)
            held.callback(os.close, descriptor)
            os.stat(draft := f"/proc/self/fd/{descriptor}")
        except OSError:
            named = held.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=TEMPORARY))
            fcntl.flock(descriptor := named.fileno(), fcntl.LOCK_EX)
            draft = named.name
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(chunks)
        os.fsync(descriptor)
        # The descriptor is not used, but only with one does Python follow the link in /proc.
        os.link(draft, path, src_dir_fd=descriptor)


def clear_abandoned(folder: str) -> None:
    """Delete the unfinished files that a killed `write_new` left."""
    for name in os.listdir(folder) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():
        if name.startswith(TEMPORARY):
            with contextlib.suppress(OSError), open(f"{folder}/{name}", "rb") as draft:
                fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.unlink(draft.name)


def rewrite(path: Path, data: bytes) -> None:
    """Write a file of the user's atomically and durably, keeping its mode and owner."""
    status = path.stat() if path.exists() else None
    write_atomically(path, data, mode=stat.S_IMODE(status.st_mode) if status else 0o600)
    if status and os.geteuid() == 0:
        os.chown(path, status.st_uid, status.st_gid)
    sync_folder(path.parent)


def write_if_different(path: Path, data: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == data):
        write_atomically(path, data)


def sync_folder(folder: str | Path) -> None:
    """Make the renames in a folder durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Collection[str]) -> None:
    """Make files or folders of one file system durable. Linux can do many in one call."""
    if len(paths) <= _FEW_FILES or sys.platform != "linux":
        for path in paths:
            sync_folder(path)
        return
    import ctypes

    descriptor = os.open(next(iter(paths)), os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(code := ctypes.get_errno(), os.strerror(code), next(iter(paths)))
    finally:
        os.close(descriptor)


def make_private_folders(folder: str | Path) -> None:
    """Like `os.makedirs`, whose mode applies to the last folder only."""
    if not os.path.isdir(folder):
        make_private_folders(os.path.dirname(folder))
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder, 0o700)


def changed_at_ms(path: str) -> int | None:
    """None if it is not there."""
    try:
        return os.stat(path).st_mtime_ns // 10**6
    except (OSError, ValueError):
        return None
