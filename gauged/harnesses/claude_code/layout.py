"""Where Claude Code keeps things, and what a path in its config folder stands for."""

import os
import re
import string
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gauged.core.steps import MAIN, SIDE_CALLS
from gauged.system.disk import TEMPORARY

_AGENT = "agent-"
_TRANSCRIPT = ".jsonl"
_ABOUT = ".meta.json"
_SESSION_LIST = "/sessions-index.json"
MAX_FOLDER_NAME = 200
SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# What lies beside a session and is named after it, such as a text that was set aside.
_SIDE_FILE = re.compile(rf"{SESSION_ID.pattern}(?=[. ])|.+?(?=\.(?:jsonl\.|orphaned-|superseded-))")
_SET_ASIDE = ".jsonl.superseded-"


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
    name = dashed(project)
    if len(name) <= MAX_FOLDER_NAME:
        return name
    return f"{name[:MAX_FOLDER_NAME]}-{_short_hash(project)}"


def dashed(text: str) -> str:
    """JavaScript counts a character beyond U+FFFF as two, so an emoji becomes two dashes."""
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", text)


def _short_hash(text: str) -> str:
    """Java's hash of a string, without its sign, in base 36."""
    value = 0
    for unit in memoryview(text.encode("utf-16", "surrogatepass")).cast("H")[1:]:
        value = (value * 31 + unit) % 2**32
    value, digits = min(value, 2**32 - value), ""
    while value:
        value, digit = divmod(value, 36)
        digits = (string.digits + string.ascii_lowercase)[digit] + digits
    return digits or "0"


def top_folder(tree: str, path: str) -> str:
    """The name of what lies directly in the tree and holds the path."""
    return path[len(tree) + 1 :].partition("/")[0]


def settings_of(root: Path) -> Path:
    return root / "settings.json"


def is_draft(path: str) -> bool:
    """A file that a restore has yet to finish."""
    return path.rpartition("/")[2].startswith(TEMPORARY)


def in_memory_folder(tree: str, path: str) -> bool:
    """In the default one of a project in a `projects` tree."""
    return path[len(tree) + 1 :].split("/")[1:2] == ["memory"]


def is_memory(inner: str) -> bool:
    """Could this path in a memory folder be one? The folder may be a repository, or a vault."""
    return inner.endswith(".md") and "/." not in inner and "/node_modules/" not in inner


def lists_sessions(path: str) -> bool:
    """Some versions keep each session's title and first prompt in one file for the project."""
    return path.endswith(_SESSION_LIST)


def sessions_listed_in(chunks: Iterable[bytes]) -> list[str]:
    return SESSION_ID.findall(b"".join(chunks).decode("ascii", "replace"))


def session_file(tree: str, path: str) -> SessionFile | None:
    """Say which session a file in a `projects` tree belongs to. None if it belongs to none."""
    parts = path[len(tree) + 1 :].split("/")
    name = parts[-1]
    if "memory" in parts[1:2]:
        return None
    side = _SIDE_FILE.match(parts[:2][-1])
    if side and len(parts) > 2:
        parts[1] = side[0]
    elif side:
        is_transcript = name.endswith(_TRANSCRIPT) or _SET_ASIDE in name
        if name.startswith(_AGENT):
            return SessionFile(None, side[0].removeprefix(_AGENT), is_transcript)
        return SessionFile(side[0], MAIN, is_transcript)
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
