"""A project's subfolders that have instructions or a `.claude`, which load when work gets there."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Collection, Iterator

from gauged.harnesses.claude_code.layout import INSTRUCTION_NAMES
from gauged.system import git

_MARKS = frozenset({*INSTRUCTION_NAMES, ".claude"})
_SKIPPED = frozenset(
    {".claude", ".git", ".venv", "__pycache__", "node_modules", "site-packages", "venv"}
)
_FOLDERS_BEFORE_GIT = 300
_FOLDERS_WITHOUT_GIT = 3000


def folders_in(places: Collection[str]) -> set[str]:
    """Never the whole home folder or disk. A repository's search covers the places inside it."""
    tops = set(places) - {"/", os.path.expanduser("~")}
    repositories = {top for top in tops if os.path.exists(f"{top}/.git")}
    inside = tuple(f"{top}/" for top in repositories)
    searched = [top for top in tops if top in repositories or not top.startswith(inside)]
    return {folder for top in searched for folder in _search(top)}


def _search(top: str) -> Iterator[str]:
    """A walk finds what git ignores, and git knows a large repository without a walk."""
    walk = _walk(top)
    seen = list(itertools.islice(walk, _FOLDERS_BEFORE_GIT))
    if len(seen) == _FOLDERS_BEFORE_GIT:
        tracked = _tracked(top)
        yield from tracked or ()
        if tracked is None:
            seen += itertools.islice(walk, _FOLDERS_WITHOUT_GIT - len(seen))
    yield from (folder for folder, is_marked in seen if is_marked)


def _walk(top: str) -> Iterator[tuple[str, bool]]:
    """The nearest folders first."""
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        with contextlib.suppress(OSError, ValueError):
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
            inner = [name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)]
            waiting += (f"{folder}/{name}" for name in sorted(inner) if name not in _SKIPPED)
            yield folder, not _MARKS.isdisjoint(entries)


def _tracked(top: str) -> set[str] | None:
    if not os.path.exists(f"{top}/.git"):
        return None
    patterns = [f"*/{name}" for name in (*INSTRUCTION_NAMES, ".claude/*")]
    listed = git.ask(top, "ls-files", "-z", "--recurse-submodules", *patterns, is_private=True)
    if listed is None:
        return None
    folders = (os.path.dirname(os.fsdecode(name)) for name in listed.split(b"\0") if name)
    return {top + f"/{folder}/".partition("/.claude/")[0].rstrip("/") for folder in folders}
