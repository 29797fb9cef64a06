"""Finding the source files under a watched folder."""

import os
import stat

from gauged.evidence.copying import signature

Found = tuple[str, int, int]
"""A file's path, its signature and its time."""


def scan(tree: str, problems: dict[str, str]) -> list[Found]:
    """Every regular file, through symbolic links. Note what is unreadable in `problems`."""
    found: list[Found] = []
    folders = [tree]
    while folders:
        folders += _list(folders.pop(), found, problems)
    return found


def _list(folder: str, found: list[Found], problems: dict[str, str]) -> list[str]:
    """Add the folder's files to `found`, and return its folders."""
    folders: list[str] = []
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        _note(error, folder, problems)
        return folders
    try:
        # By descriptor, so that the kernel does not walk the whole path for each file.
        for entry in list(os.scandir(descriptor)):
            path = f"{folder}/{entry.name}"
            try:
                if entry.is_dir():
                    if not entry.is_symlink() or _is_safe_to_follow(path):
                        folders.append(path)
                elif stat.S_ISREG((status := entry.stat()).st_mode):
                    found.append((path, signature(status), status.st_mtime_ns))
            except OSError as error:
                _note(error, path, problems)
    finally:
        os.close(descriptor)
    return folders


def _note(error: OSError, path: str, problems: dict[str, str]) -> None:
    if not isinstance(error, FileNotFoundError):
        problems[path] = error.strerror or "unreadable"


def _is_safe_to_follow(link: str) -> bool:
    """A link to a folder on the way to it, or above one, would loop or take in the whole disk."""
    inside, folder = os.path.realpath(link).rstrip("/") + "/", link
    while (parent := os.path.dirname(folder)) != folder:
        if f"{os.path.realpath(folder := parent)}/".startswith(inside):
            return False
    return True
