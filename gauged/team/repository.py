"""What makes a clone the same repository as another, and what is checked into it."""

from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.text import decode
from gauged.harnesses import registry
from gauged.system import git


class CheckedIn(NamedTuple):
    """The last commit's files and items. What is only staged or on disk is the user's own."""

    paths: set[str]
    items: set[tuple[str, str]]


def identity(project: str, name: str | None) -> tuple[list[str], str | None]:
    """Hashes that identify the repository, and a name for people to read. Never the folder's."""
    if name:
        return [git.mark("name", name.casefold())], name
    marks, name = git.identity(project)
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
