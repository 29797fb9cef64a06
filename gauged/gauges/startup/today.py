"""Today's files, for a report on sessions that did not record their own."""

import os

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.gauges.startup import sizes
from gauged.harnesses import registry
from gauged.index.queries.boots import folders_without_instructions
from gauged.index.queries.view import View
from gauged.system import paths
from gauged.system.files import Files

_PARTS: dict[str, str] = {Kind.MEMORY_INDEX: "memory index", Kind.SKILL: "skills"}
_PARTS |= {Kind.AGENT: "agents", Kind.FRAMING: "framing"}


class Today(Struct):
    folder: str
    is_gone: bool
    """The folder is not on this disk, so its own files are missing from the figures."""
    sessions: int
    """Those that ran there, and whose instructions are unknown."""
    total_tokens: int
    parts: dict[Own, int]


def of(view: View) -> Today | None:
    """For the folder with the most such sessions, among those that still exist if any does."""
    used = [] if view.demo else folders_without_instructions(view.scope)
    local = [one for one in used if paths.is_local(one[2])]
    if not local:
        return None
    name, tree, folder, sessions = next((one for one in local if os.path.isdir(one[2])), local[0])
    harness = registry.by_name().get(name)
    if not (harness and (root := harness.root_of(tree))):
        return None
    rows = sizes.rows_of(harness.boots.startup(str(root), folder, Files()))
    parts: dict[str, int] = {}
    for row in rows:
        part = _PARTS.get(row.kind, "CLAUDE.md and rules")
        parts[part] = parts.get(part, 0) + row.tokens
    is_gone = not os.path.isdir(folder)
    return Today(folder, is_gone, sessions, sizes.total_tokens(rows), parts) if rows else None


def described(today: Today) -> str:
    parts = [f"{name} {words.short(n)}" for name, n in today.parts.items() if name != "framing"]
    where = "your own only" if today.is_gone else f"in {words.last_part(today.folder)}"
    return (
        f"Today's files ({where}; in no figure here) would load {words.short(today.total_tokens)} "
        f"tokens: {', '.join(parts)}. Run: gauged boot"
    )
