"""Today's files, for a report on sessions that did not record their own."""

import contextlib
import os
from collections import Counter

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.core.text import clean
from gauged.gauges.startup import sizes
from gauged.harnesses import registry
from gauged.index.queries.boots import folders_without_instructions
from gauged.index.queries.view import View
from gauged.system import paths
from gauged.system.files import Files

_PARTS: dict[str, str] = {Kind.MEMORY_INDEX: "memory index", "memory": "memory index"}
_PARTS |= {Kind.SKILL: "skills", Kind.AGENT: "agents"}
_FOLDERS_TRIED = 5


class Today(Struct):
    folder: str
    is_gone: bool
    """The folder is not on this disk, so its own files are missing from the figures."""
    total_tokens: int
    parts: dict[Own, int]


def of(view: View) -> Today | None:
    """For the busiest of their folders that has files of its own, or else the current one."""
    used = [] if view.demo else folders_without_instructions(view.scope)
    if not (local := [one for one in used if paths.is_local(one[2])]):
        return None
    tried = [one for one in local if os.path.isdir(one[2])][:_FOLDERS_TRIED]
    with contextlib.suppress(FileNotFoundError):
        tried.append((*local[0][:2], os.getcwd()))
    for place in tried:
        rows = _rows(*place)
        if any(row.origin in ("project", "local") for row in rows):
            break
    else:
        place = next((one for one in tried if one in local), local[0])
        rows = _rows(*place)
    if not rows:
        return None
    parts: Counter[str] = Counter()
    for row in rows:
        kind = row.name if row.kind == Kind.FRAMING else row.kind
        parts[_PARTS.get(kind, view.harness.instruction_part.replace(",", " and"))] += row.tokens
    return Today(clean(place[2]), not os.path.isdir(place[2]), parts.total(), dict(parts))


def _rows(harness_name: str, tree: str, folder: str) -> list[sizes.Row]:
    harness = registry.by_name().get(harness_name)
    if not (harness and (root := harness.root_of(tree))):
        return []
    return sizes.rows_of(harness.boots.startup(str(root), folder, Files()))


def described(today: Today) -> str:
    parts = ", ".join(f"{name} {words.short(tokens)}" for name, tokens in today.parts.items())
    where = "outside the projects" if today.is_gone else f"for {words.last_part(today.folder)}"
    return f"Today's files {where}, not counted in past costs: {parts} tokens. Run: gauged boot"
