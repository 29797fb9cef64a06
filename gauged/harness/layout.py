"""Where Claude Code keeps things, and what a path in its config folder stands for."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gauged.disk import TEMPORARY
from gauged.facts import MAIN, SIDE_CALLS

_AGENT = "agent-"
_TRANSCRIPT = ".jsonl"
_ABOUT = ".meta.json"


class SessionFile(NamedTuple):
    session: str | None
    """None for a subagent that lies beside its session: only its records name that."""
    agent: str
    is_transcript: bool
    names_the_agent: bool = False
    """It lies beside a subagent's transcript, and gives its type."""


def current_root() -> Path:
    """The config folder that `claude` would use in this environment."""
    return as_root(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def as_root(folder: str | Path) -> Path:
    """One spelling per config folder, so that none is archived twice."""
    return Path(os.path.realpath(os.path.expanduser(folder)))


def tree_of(root: Path) -> str:
    return str(root / "projects")


def folder_name(project: str) -> str:
    """Of a project in the `projects` tree. Several paths can give one name."""
    return re.sub("[^A-Za-z0-9]", "-", project)


def top_folder(tree: str, path: str) -> str:
    """The name of what lies directly in the tree and holds the path."""
    return path[len(tree) + 1 :].partition("/")[0]


def settings_of(root: Path) -> Path:
    return root / "settings.json"


def is_kept(tree: str, path: str) -> bool:
    """All of a `projects` tree, but of a memory folder elsewhere only the Markdown."""
    is_draft = path.rpartition("/")[2].startswith(TEMPORARY)
    return (tree.endswith("/projects") or path.endswith(".md")) and not is_draft


def tree_in(root: Path, tree: str) -> str:
    """Where a tree's files go in another config folder. A memory folder elsewhere has no place."""
    return tree_of(root) if tree.endswith("/projects") else f"{root}/restored-memory{tree}"


def session_file(tree: str, path: str) -> SessionFile | None:
    """Say which session a file belongs to, by its path alone. None if it belongs to none."""
    parts = path[len(tree) + 1 :].split("/")
    name = parts[-1]
    if not tree.endswith("/projects") or "memory" in parts[1:2]:
        return None
    agent = name[len(_AGENT) :].removesuffix(_TRANSCRIPT)
    if parts[2:] == ["subagents", SIDE_CALLS, "calls.jsonl.record"]:
        return SessionFile(parts[1], SIDE_CALLS, is_transcript=True)
    if len(parts) > 2:
        is_agent = parts[2] == "subagents" and name.startswith(_AGENT)
        if is_agent and name.endswith(_ABOUT):
            return SessionFile(parts[1], agent.removesuffix(_ABOUT), False, names_the_agent=True)
        is_transcript = is_agent and name.endswith(_TRANSCRIPT)
        return SessionFile(parts[1], agent if is_agent else MAIN, is_transcript)
    if not name.endswith(_TRANSCRIPT):
        return None
    if name.startswith(_AGENT):
        return SessionFile(None, agent, is_transcript=True)
    return SessionFile(name.removesuffix(_TRANSCRIPT), MAIN, is_transcript=True)
