"""Asking git about a repository."""

import os
import re
import time

_TIMEOUT_S = 4
_HISTORY_TIMEOUT_S = 30
_WALKS_HISTORY = ("log", "rev-list")
_REST_S = 60
# Either `scheme://user@host:port/path` or `user@host:path`.
_REMOTE = r"(?:(?!file:)[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?|(?:[^/]*@)?([^/:]+):(?!//))(.+)"
_timeouts: list[float] = []
"""When git last failed to answer. Waiting again for each of many projects would stall a command."""


def ask(folder: str, *arguments: str, is_private: bool = False) -> bytes | None:
    """Run git, and return its output. None if it is missing, hangs or fails.

    With `is_private`, the warning about a hang does not name the folder.
    """
    # Imported here, as most commands never run git.
    import logging
    import subprocess

    if _timeouts and time.monotonic() - _timeouts[-1] < _REST_S:
        return None
    timeout_s = _HISTORY_TIMEOUT_S if arguments[0] in _WALKS_HISTORY else _TIMEOUT_S
    # A repository's config can name a program for git to run as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    # A partial clone must not go to the network, nor a git hook's variables name another clone.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    environment["GIT_NO_LAZY_FETCH"] = "1"
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
            check=True,
        )
    except subprocess.TimeoutExpired:
        _timeouts[:] = [time.monotonic()]
        logging.getLogger(__name__).warning(
            "Warning: git did not answer within %d s in %s. Going on without it.",
            timeout_s,
            "a project" if is_private else repr(folder),
        )
        return None
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout


def ignored_among(project: str, paths: list[str]) -> set[str]:
    listed = ask(project, "-c", "core.quotePath=false", "check-ignore", "--", *paths)
    return set(os.fsdecode(listed or b"").split("\n"))


def deleted_among(project: str, paths: list[str]) -> set[str]:
    """Which of these absent files git tracked in the last two years.

    One is left out if a tracked file ends in its path, since that may be the one that is meant.
    """
    names = {path.removeprefix(f"{project}/") for path in paths}
    tracked = (ask(project, "ls-files", "-z") or b"").split(b"\0")
    alike = [os.fsdecode(one) for one in tracked if one.endswith(tuple(map(os.fsencode, names)))]
    names = {name for name in names if not any(one.endswith(f"/{name}") for one in alike)}
    options = "--since=2.years", "--no-renames", "--name-only", "--format=", "-z", "--"
    literal = (f":(literal){name}" for name in sorted(names - set(alike)))
    history = ask(project, "log", *options, *literal) if names - set(alike) else None
    known = {*map(os.fsdecode, (history or b"").replace(b"\n", b"\0").split(b"\0")), *alike}
    return {f"{project}/{name}" for name in names & known}


def identity(project: str) -> tuple[list[str], str | None]:
    """Hashes that every clone of a repository has one of, and the name in its remote's address.

    A fork has the first commit and another remote; a shallow clone has the remote alone.
    """
    marks, name = [], None
    if _line(project, "rev-parse", "--is-shallow-repository") == "false":
        first = _line(project, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
        marks += [mark("commit", first)] if first else []
    remote = "origin" if _line(project, "config", "remote.origin.url") else _line(project, "remote")
    if found := re.fullmatch(_REMOTE, _line(project, "ls-remote", "--get-url", "--", remote)):
        path = found[3].partition("?")[0].strip("/").removesuffix(".git")
        marks.append(mark("remote", f"{found[1] or found[2]}/{path}".casefold()))
        name = path.rpartition("/")[2]
    return marks, name


def mark(kind: str, text: str) -> str:
    import hashlib

    return hashlib.sha256(f"{kind} {text}".encode()).hexdigest()[:32]


def _line(project: str, *arguments: str) -> str:
    return (ask(project, *arguments) or b"").decode(errors="replace").partition("\n")[0]
