"""The folders whose configuration can load: where Claude Code has run, and their subfolders."""

import contextlib
import glob
import itertools
import os
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from gauged.harnesses.claude_code import layout, records
from gauged.harnesses.claude_code.layout import INSTRUCTION_NAMES
from gauged.harnesses.claude_code.settings import state_file
from gauged.harnesses.dependencies import folders_around
from gauged.parsing import json_lines
from gauged.system import git
from gauged.system.projects import project_of

_MARKS = frozenset({*INSTRUCTION_NAMES, ".claude"})
_SKIPPED = {".claude", ".git", ".venv", "__pycache__", "node_modules", "site-packages", "venv"}
_FOLDERS_BEFORE_GIT = 300
_FOLDERS_WITHOUT_GIT = 3000


class _Prompt(Struct):
    project: str = ""


def unrecorded(root: Path, known: Collection[str]) -> set[str]:
    """The folders that Claude Code's own records say it ran in, apart from the known ones."""
    prompts = (json_lines.decode(_Prompt, line) for line in _lines(root / "history.jsonl"))
    cwds = {*state_file.projects(root), *(prompt.project for prompt in prompts if prompt)}
    cwds.update(_transcribed(root, {*cwds, *known}))
    here = [cwd for cwd in cwds.difference(known) if os.path.isabs(cwd) and os.path.isdir(cwd)]
    around = {place for cwd in here for place in folders_around(cwd, project_of(cwd))}
    return around.difference(known)


def _lines(path: str | Path) -> Iterator[bytes]:
    """They end early if the file cannot be read. One that is too long comes in pieces."""
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            yield from iter(lambda: file.readline(json_lines.MAX_LINE_BYTES), b"")


def _transcribed(root: Path, known: set[str]) -> Iterator[str]:
    """A working folder for each folder of transcripts that no known place accounts for."""
    tree = layout.tree_of(root)
    named = {f"{layout.folder_name(place)}/" for place in known}
    for name in set(glob.glob("*/", root_dir=tree)) - named:
        paths = glob.iglob(f"{glob.escape(f'{tree}/{name}')}*.jsonl")
        cwds = (next(records.working_folders(_lines(path)), None) for path in paths)
        if cwd := next(filter(None, cwds), None):
            yield cwd


def configured_subfolders(places: Collection[str]) -> set[str]:
    """Those with instructions or a `.claude`. The whole home folder or disk is never searched."""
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
