"""Finding the source files under a watched folder."""

import contextlib
import os
import stat
import time
from pathlib import Path

# A second write within the file system's clock tick would leave the signature as it was.
_CLOCK_TICK_NS = 2_000_000_000

Found = tuple[str, int, int, int]
"""A file's path, signature, time and size."""


def signature(status: os.stat_result) -> int:
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


def settled_signature(status: os.stat_result) -> int | None:
    """None for a file that was written a moment ago."""
    return signature(status) if time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS else None


def scan(tree: str, problems: dict[str, str], links: list[str] | None = None) -> list[Found]:
    """Every regular file. Note what is unreadable in `problems`, and symbolic links in `links`."""
    found, folders = [], [tree]
    while folders:
        try:
            entries = list(os.scandir(folder := folders.pop()))
        except OSError as error:
            _note(error, folder, problems)
            continue
        for entry in entries:
            try:
                if links is not None and entry.is_symlink():
                    links.append(entry.path)
                if entry.is_dir():
                    if not entry.is_symlink() or is_safe_to_follow(entry.path):
                        folders.append(entry.path)
                elif stat.S_ISREG((status := entry.stat()).st_mode):
                    found.append(
                        (entry.path, signature(status), status.st_mtime_ns, status.st_size)
                    )
            except OSError as error:
                _note(error, entry.path, problems)
    return found


def scan_path(path: str, problems: dict[str, str]) -> list[Found]:
    """A file, or all in a folder."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return [(path, signature(status), status.st_mtime_ns, status.st_size)]
        if stat.S_ISDIR(status.st_mode) and is_safe_to_follow(path):
            return scan(path, problems)
    return []


def _note(error: OSError, path: str, problems: dict[str, str]) -> None:
    if not isinstance(error, FileNotFoundError):
        problems[path] = error.strerror or "unreadable"


def is_safe_to_follow(link: str) -> bool:
    """A link to a folder on the way to it, or above one, would loop or take in the whole disk."""
    inside = os.path.realpath(link).rstrip("/") + "/"
    return not any(f"{os.path.realpath(above)}/".startswith(inside) for above in Path(link).parents)
