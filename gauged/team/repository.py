"""What makes a clone the same repository as another, and what is checked into it."""

import hashlib
import re
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.text import decode
from gauged.harnesses import registry
from gauged.system import git

# Either `scheme://user@host:port/path` or `user@host:path`.
_REMOTE = re.compile(
    r"(?:(?!file:)[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?|(?:[^/]*@)?([^/:]+):(?!//))(.+)"
)


class CheckedIn(NamedTuple):
    """The last commit's files and items. What is only staged or on disk is the user's own."""

    paths: set[str]
    items: set[tuple[str, str]]


def identity(project: str, name: str | None) -> tuple[list[str], str | None]:
    """Hashes that identify the repository, and a name for people to read. Never the folder's name.

    A fork has the first commit and another remote; a shallow clone has the remote alone.
    """
    if name:
        return [_mark("name", name.casefold())], name
    marks = []
    if _line(project, "rev-parse", "--is-shallow-repository") == "false":
        first = _line(project, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
        marks += [_mark("commit", first)] if first else []
    remote = "origin" if _line(project, "config", "remote.origin.url") else _line(project, "remote")
    if found := _REMOTE.fullmatch(_line(project, "ls-remote", "--get-url", "--", remote)):
        path = found[3].partition("?")[0].strip("/").removesuffix(".git")
        marks.append(_mark("remote", f"{found[1] or found[2]}/{path}".casefold()))
        name = path.rpartition("/")[2]
    if not marks:
        raise GaugedError(
            f"{project} has no first commit and no remote that another machine would know it by. "
            "Agree on a name with your team, and add: --name NAME"
        )
    return marks, name


def checked_in(project: str) -> CheckedIn | None:
    """None if git cannot say."""
    listed = git.ask(project, "ls-tree", "-r", "-z", "--name-only", "HEAD")
    if listed is None:
        return None
    paths = {name.decode(errors="replace") for name in listed.split(b"\0") if name}

    def text(path: str) -> str:
        return decode(git.ask(project, "cat-file", "blob", f"HEAD:./{path}") or b"")

    readers = filter(None, (harness.switches() for harness in registry.every()))
    return CheckedIn(paths, {key for one in readers for key in one.checked_in(paths, text)})


def _line(project: str, *arguments: str) -> str:
    return (git.ask(project, *arguments) or b"").decode(errors="replace").partition("\n")[0]


def _mark(kind: str, text: str) -> str:
    return hashlib.sha256(f"{kind} {text}".encode()).hexdigest()[:32]
