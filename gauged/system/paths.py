"""Paths across systems: Windows spellings, WSL, and disks that ignore letter case."""

import glob
import ntpath
import os
import posixpath
import re
import unicodedata

_WINDOWS = re.compile(r"[A-Za-z]:([/\\]|$)|\\\\|//[^/]")
# Git Bash and Cygwin show a drive as a folder.
_DRIVE_AS_FOLDER = re.compile(r"^(?:/cygdrive)?/([A-Za-z])(?:/|$)")
_DEVICE_PREFIX = re.compile(r"^//[?.]/(UNC/|(?=[A-Za-z]:))", re.IGNORECASE)
_IN_PROFILE = re.compile(r"/.+?/Users/[^/]+(?=/)")
_PROFILE_ON_PATH = re.compile(r"(?:^|:)(/[^:]*?/Users/[^/:]+)/AppData/")


def is_local(path: str) -> bool:
    """Whether this machine's disk can be asked about it."""
    return path.startswith("/") and "\0" not in path


def is_windows(path: str | None) -> bool:
    return bool(path and _WINDOWS.match(path))


def absolute(path: str, cwd: str | None) -> str:
    """One spelling for each file. A Windows path gets forward slashes and a capital drive."""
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


def composed(path: str) -> str:
    """With accents joined to their letters, which macOS can store apart."""
    return unicodedata.normalize("NFC", path)


def ignores_case(path: str) -> bool:
    """Ask the disk, at the nearest folder that exists and has a letter in its name."""
    if re.match(r"[A-Za-z]:/", path):
        return True
    while is_local(path) and path.strip("/"):
        above, name = os.path.split(path)
        if name.swapcase() != name and os.path.exists(path):
            swapped = os.path.join(above, name.swapcase())
            return os.path.exists(swapped) and os.path.samefile(path, swapped)
        path = above
    return False


def windows_profiles() -> list[str]:
    """From WSL, the Windows user folders. WSL puts the user's own on PATH, unless told not to."""
    if not (os.environ.get("WSL_DISTRO_NAME") or os.environ.get("WSL_INTEROP")):
        return []
    on_path = _PROFILE_ON_PATH.findall(os.environ.get("PATH", ""))
    return sorted(set(on_path or glob.glob("/mnt/c/Users/*")))


def windows_profile_of(path: str) -> str | None:
    """The Windows user folder that a path lies in, as WSL mounts it."""
    return found[0] if (found := _IN_PROFILE.match(path)) else None
