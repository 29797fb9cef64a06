"""One spelling for each file, however a transcript gives its path."""

import ntpath
import posixpath
import re

_WINDOWS = re.compile(r"[A-Za-z]:([/\\]|$)|\\\\|//[^/]")
# Git Bash and Cygwin show a drive as a folder.
_DRIVE_AS_FOLDER = re.compile(r"^(?:/cygdrive)?/([A-Za-z])(?:/|$)")
_DEVICE_PREFIX = re.compile(r"^//[?.]/(UNC/|(?=[A-Za-z]:))", re.IGNORECASE)


def is_windows(path: str | None) -> bool:
    return bool(path and _WINDOWS.match(path))


def absolute(path: str, cwd: str | None) -> str:
    """A Windows path gets forward slashes and a capital drive letter."""
    if cwd and is_windows(cwd):
        path = _DRIVE_AS_FOLDER.sub(r"\1:/", path.replace("\\", "/"))
    elif path.startswith("//") and cwd:
        return posixpath.normpath(f"/{path.lstrip('/')}")
    if cwd and not (is_windows(path) or path.startswith(("/", "~"))):
        path = posixpath.join(cwd, path)
    if not is_windows(path):
        return posixpath.normpath(path)
    path = _DEVICE_PREFIX.sub(lambda found: "//" if found[1] else "", path.replace("\\", "/"))
    path = ntpath.normpath(path).replace("\\", "/")
    return path[0].upper() + path[1:]


def ends_with(path: str, ending: str) -> bool:
    """Is `ending` the last parts of the path, or all of it? Git Bash writes C:/a as /c/a."""
    ending = f"/{ending.lstrip('/')}"
    if is_windows(path):
        return f"/{path.replace(':', '', 1)}".casefold().endswith(ending.casefold())
    return f"/{path}".endswith(ending)


def identity(path: str) -> str:
    """Equal for two paths of one file: Windows ignores letter case. It is not for showing."""
    return absolute(path, None).casefold() if is_windows(path) else path
