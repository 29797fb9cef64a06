"""Where Claude Code keeps things, and what a path in its config folder stands for."""

import glob
import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

from gauged.core.steps import SIDE_CALLS, Kind
from gauged.harnesses.protocol import FileInfo, Role
from gauged.parsing import json_lines

INDEX_NAME = "MEMORY.md"
INSTRUCTION_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
MAX_IMPORT_HOPS = 4
PLANS, TASKS, CHECKPOINTS = "plans", "tasks", "file-history"
_APART = (f"/{PLANS}", f"/{TASKS}", f"/{CHECKPOINTS}")
_SLUG = re.compile(rb'"slug": ?"([\w-]{1,200})"')
_AGENT = "agent-"
_TRANSCRIPT = ".jsonl"
_ABOUT = ".meta.json"
# Some versions keep each session's title and first prompt in one file for the project.
_SESSION_LIST = "/sessions-index.json"
_MAX_NAME = 200
_USUAL_HOME = re.compile(r"(?:-Users|-home|[A-Za-z]--Users)-[^-]+|-root(?=-)")
SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# What lies beside a session and is named after it, such as a text that was set aside.
_SIDE_FILE = re.compile(rf"{SESSION_ID.pattern}(?=[. ])|.+?(?=\.(?:jsonl\.|orphaned-|superseded-))")
_SET_ASIDE = ".jsonl.superseded-"


def tree_of(root: Path) -> str:
    return str(root / "projects")


def folder_name(project: str, *, is_pattern: bool = False) -> str:
    """A project's folder in the `projects` tree. Several paths can give one name."""
    if is_pattern:
        parts = re.split(r"([*?])", project)
        name = "".join(part if part in "*?" else dashed(part) for part in parts)
        return name if len(name) < _MAX_NAME else f"{name[:_MAX_NAME]}*"
    name = dashed(project)
    return name if len(name) <= _MAX_NAME else f"{name[:_MAX_NAME]}-{_short_hash(project)}"


def home_in_folder_name(name: str) -> str | None:
    return found[0] if (found := _USUAL_HOME.match(name)) else None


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


def project_folder(tree: str, path: str) -> str | None:
    return None if lies_apart(tree) else f"{tree}/{path[len(tree) + 1 :].partition('/')[0]}"


def lies_apart(tree: str) -> bool:
    return tree.endswith(_APART)


def slugs_in(chunks: Iterable[bytes]) -> set[str]:
    """The names of a session's plans."""
    found = {slug for chunk in json_lines.at_line_ends(chunks) for slug in _SLUG.findall(chunk)}
    return {slug.decode() for slug in found}


def slug_of(path: str) -> str:
    """A subagent's plan is `SLUG-agent-ID.md`."""
    return re.sub(r"(-agent-a?[0-9a-f]{6,})?\..*", "", path.rpartition("/")[2])


def instruction_kind(path: str) -> Kind:
    """What a file is if it loads as instructions. Any file can be imported."""
    if path.rpartition("/")[2] in INSTRUCTION_NAMES:
        return Kind.INSTRUCTION
    return Kind.RULE if re.search(r"/\.?claude[^/]*/rules/", path) else Kind.IMPORT


def settings_of(root: Path) -> Path:
    return root / "settings.json"


def sessions_listed_in(chunks: Iterable[bytes]) -> list[str]:
    return SESSION_ID.findall(b"".join(chunks).decode("ascii", "replace"))


def classify(tree: str, path: str) -> FileInfo:
    """Old versions put a subagent beside its session, and only its records name that."""
    parts = path[len(tree) + 1 :].split("/")
    name = parts[-1]
    if lies_apart(tree):
        return _apart(tree, parts)
    if "memory" in parts[1:2]:
        return FileInfo(Role.MEMORY)
    side = _SIDE_FILE.match(parts[:2][-1])
    if side and len(parts) > 2:
        parts[1] = side[0]
    elif side:
        is_transcript = name.endswith(_TRANSCRIPT) or _SET_ASIDE in name
        return _beside(side[0], Role.TRANSCRIPT if is_transcript else Role.SIDE_FILE)
    if len(parts) > 2:
        return _inside(parts[1], parts[2:])
    if name.endswith(_TRANSCRIPT):
        return _beside(name.removesuffix(_TRANSCRIPT), Role.TRANSCRIPT)
    return FileInfo(Role.SESSION_LIST if path.endswith(_SESSION_LIST) else Role.OTHER)


def _apart(tree: str, parts: list[str]) -> FileInfo:
    """A list of tasks that several sessions share has a name of its own."""
    if any(part.endswith(".lock") for part in parts) or ".tmp." in parts[-1]:
        return FileInfo(Role.IGNORED)
    if tree.endswith(PLANS):
        return FileInfo(Role.CLAIMED)
    is_of_session = len(parts) > 1 and SESSION_ID.fullmatch(parts[0])
    return FileInfo(Role.SIDE_FILE, parts[0]) if is_of_session else FileInfo(Role.OTHER)


def _beside(stem: str, role: Role) -> FileInfo:
    """A file directly in a project's folder."""
    if stem.startswith(_AGENT):
        return FileInfo(role, None, stem.removeprefix(_AGENT))
    return FileInfo(role, stem)


def _inside(session: str, parts: list[str]) -> FileInfo:
    """A file in a session's own folder."""
    if parts == ["subagents", SIDE_CALLS, "calls.jsonl.record"]:
        return FileInfo(Role.TRANSCRIPT, session, SIDE_CALLS)
    if parts[0] == "subagents" and parts[-1].startswith(_AGENT):
        for role, suffix in ((Role.METADATA, _ABOUT), (Role.TRANSCRIPT, _TRANSCRIPT)):
            if parts[-1].endswith(suffix):
                return FileInfo(role, session, parts[-1][len(_AGENT) : -len(suffix)])
    return FileInfo(Role.SIDE_FILE, session)


def transcripts_of(tree: str, path: str) -> Iterator[str]:
    if (session := classify(tree, path).session) and not lies_apart(tree):
        stem = f"{project_folder(tree, path)}/{session}"
        yield f"{stem}.jsonl"
        yield from glob.iglob(f"{glob.escape(stem)}/subagents/**/*.jsonl", recursive=True)
