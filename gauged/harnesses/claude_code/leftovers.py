"""What Claude Code keeps of a session besides the files that gauged archives."""

import contextlib
import glob
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from gauged.harnesses.claude_code import hosts, layout
from gauged.harnesses.protocol import Role
from gauged.parsing import json_lines

# Folders of code and of the user's own making. No session's text is put there.
_NOT_SESSION_DATA = ("projects", "plugins", "skills", "local")
_IN_A_PROJECT = (
    *(f"{folder}{name}" for folder in ("", ".claude/") for name in layout.INSTRUCTION_NAMES),
    ".mcp.json",
    ".claude/rules",
    ".claude/settings.json",
    ".claude/settings.local.json",
)


def of_sessions(
    root: Path, sessions: Collection[str], cwds: Collection[str], archived: list[str]
) -> list[str]:
    """The files and folders that hold something of these sessions, which ran in `cwds`."""
    if hosts.is_task(root) and not archived:
        return []
    found = [*_named_after(root, sessions), *_prompts(root, sessions, cwds)]
    tree = layout.tree_of(root)
    folders = {layout.project_folder(tree, path) for path in archived if path.startswith(tree)}
    for folder in filter(None, folders):
        found += _in_project_folder(folder, tree, sessions)
    transcripts = (path for path in archived if path.endswith(".jsonl"))
    if (root / "plans").is_dir():
        for slug in set().union(*map(_slugs_in, transcripts)):
            found += glob.glob(f"{glob.escape(str(root))}/plans/{slug}*.md")
    if hosts.is_task(root):
        found += [str(root.parent), str(hosts.task_record(root))]
    return sorted(filter(os.path.exists, set(found)))


def places_with_text(root: Path, projects: Collection[str]) -> list[str]:
    """Hidden files and `backups/` hold the account and its credentials."""
    skipped = {*_NOT_SESSION_DATA, "backups"} - {"projects"}
    names = glob.glob("*", root_dir=root)
    in_projects = (f"{project}/{name}" for project in projects for name in _IN_A_PROJECT)
    return [*(f"{root}/{name}" for name in names if name not in skipped), *in_projects]


def _in_project_folder(folder: str, tree: str, sessions: Collection[str]) -> Iterator[str]:
    """The sessions' folders, and whatever else of theirs the archive has no copy of."""
    for path in glob.glob(f"{glob.escape(folder)}/*"):
        file = layout.classify(tree, f"{path}/any" if os.path.isdir(path) else path)
        named = [file.session]
        with contextlib.suppress(OSError):
            if file.role is Role.SESSION_LIST and os.path.isfile(path):
                named += layout.sessions_listed_in([Path(path).read_bytes()])
        if any(session in sessions for session in named):
            yield path


def _named_after(root: Path, sessions: Collection[str]) -> Iterator[str]:
    """Rewind checkpoints, tasks, uploads, debug logs and whatever a later version adds."""
    for folder, folders, names in os.walk(root):
        is_top = folder == str(root)
        ids = {name: (name, *layout.SESSION_ID.findall(name)) for name in (*folders, *names)}
        ours = {name for name in ids if any(one in sessions for one in ids[name])}
        yield from (f"{folder}/{name}" for name in ours)
        is_deep = len(Path(folder).relative_to(root).parts) >= 2
        skipped = {*ours, *(_NOT_SESSION_DATA if is_top else ())}
        folders[:] = [] if is_deep else [name for name in folders if name not in skipped]


def _prompts(root: Path, sessions: Collection[str], cwds: Collection[str]) -> Iterator[str]:
    """The history of prompts, and the long pastes that its entries point to."""
    with contextlib.suppress(OSError), open(root / "history.jsonl", "rb") as history:
        for line in history:
            entry = json_lines.decode(dict[str, Any], line) or {}
            # Older versions name only the folder.
            session, cwd = entry.get("sessionId"), entry.get("project")
            if str(session) in sessions if session else str(cwd) in cwds:
                yield str(root / "history.jsonl")
                for digest in re.findall(rb'"contentHash": ?"(\w+)"', line):
                    yield f"{root}/paste-cache/{digest.decode()}.txt"


def _slugs_in(transcript: str) -> set[str]:
    with contextlib.suppress(OSError), open(transcript, "rb") as file:
        return layout.slugs_in(file)
    return set()
