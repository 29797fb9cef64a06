"""Claude Code's `.claude.json`. It also holds account data, so only a few keys are decoded."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from gauged.core.steps import PLUGIN, Kind
from gauged.core.text import clean
from gauged.harnesses.protocol import as_root
from gauged.parsing.config_files import UnreadableError, text_at

_FILE = ".claude.json"
_Part = TypeVar("_Part")


class _Count(Struct, rename="camel"):
    usage_count: int
    last_used_at: float = 0


class _Usage(Struct, rename="camel"):
    skill_usage: dict[str, _Count] = {}
    plugin_usage: dict[str, _Count] = {}


class _Projects(Struct):
    projects: dict[str, msgspec.Raw] = {}


class _Approval(Struct, rename="camel"):
    has_claude_md_external_includes_approved: bool = False


class _Approvals(Struct):
    projects: dict[str, _Approval] = {}


def allows_outside_files(root: Path, project: str) -> bool:
    """Has the user let this project's instructions import files from outside it?"""
    try:
        found = [state.projects.get(project) for state in _read(root, _Approvals, "approvals")]
    except UnreadableError:
        return False
    return any(one and one.has_claude_md_external_includes_approved for one in found)


def counts(root: Path) -> Iterator[tuple[str, str, int, float]]:
    """Counts of 0 are left out: installing a plugin gives it one, with a time."""
    for state in _read(root, _Usage, "usage counts"):
        for kind, found in ((Kind.SKILL, state.skill_usage), (PLUGIN, state.plugin_usage)):
            for key, count in found.items():
                name = clean(key.partition("@")[0] if kind == PLUGIN else key)
                if count.usage_count > 0:
                    yield kind, name, count.usage_count, count.last_used_at


def projects(root: Path) -> list[str]:
    return [cwd for state in _read(root, _Projects, "list of projects") for cwd in state.projects]


def _read(root: Path, part: type[_Part], what: str) -> Iterator[_Part]:
    """From each place where a config folder's file can be."""
    paths = {root / _FILE}
    if root.name == ".claude":
        paths.add(root.with_name(_FILE))
    if root == as_root("~/.claude"):
        paths.add(as_root("~") / _FILE)
    for path in sorted(paths):
        try:
            yield msgspec.json.decode(text_at(path).strip() or "{}", type=part)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableError(path, f"holds no {what} that gauged can read") from error
