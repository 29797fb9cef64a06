"""The parts of a start that are on no disk, as the latest session on record had them."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from gauged.core.items import prefix_of
from gauged.core.steps import Kind
from gauged.core.window import Window, moment_of
from gauged.harnesses.startup import Startup
from gauged.index.queries.contents import Contents
from gauged.index.queries.starts import starts

_RECENT_SESSIONS = 200
# The kind that a boot must have on record for the part to be whole, and the kinds in the part.
_PARTS = {
    "system prompt": (Kind.SYSTEM_PROMPT, (Kind.SYSTEM_PROMPT, Kind.REMINDER)),
    "built-in tools": (Kind.TOOL, (Kind.TOOL,)),
    "built-in skills": (Kind.SKILL, (Kind.SKILL,)),
    "built-in agents": (Kind.AGENT, (Kind.AGENT,)),
    "MCP servers": (Kind.TOOL, (Kind.MCP_TOOL, Kind.MCP_INSTRUCTIONS)),
    "hook output": (Kind.HOOK, (Kind.HOOK,)),
}


class Part(Struct):
    name: str
    chars: int | None = None
    tokens: int | None = None
    is_whole: bool = False


class BuiltIn(Struct):
    parts: list[Part]
    tokens: int | None = None
    """None unless every part is whole."""
    observed_at: datetime | None = None
    version: str | None = None
    session: str | None = None
    is_same_project: bool | None = None


def unknown() -> BuiltIn:
    return BuiltIn([Part(name) for name in _PARTS])


def latest(contents: Contents, tree: str, project: str, startup: Startup) -> BuiltIn:
    """A start that records its system prompt is preferred, and then one of this project."""
    recent = [one for one in starts(contents.db, Window(), _RECENT_SESSIONS) if one.tree == tree]
    if not recent:
        return unknown()
    start = max(
        recent,
        key=lambda one: (
            Kind.SYSTEM_PROMPT not in one.boot.unknown_kinds,
            one.boot.project == project,
            one.at_ms,
        ),
    )
    boot, on_disk = start.boot, {(item.kind.value, item.name) for item, _ in startup.sent}
    texts, unsure = defaultdict(list), set()
    for entry in (one for bundle in boot.bundles for one in contents.entries(bundle)):
        if not entry.is_held or entry[:2] in on_disk:
            continue
        is_named = not entry.origin and entry[:2] in startup.built_in
        if entry.kind not in (Kind.SKILL, Kind.AGENT) or entry.origin == "built-in" or is_named:
            texts[entry.kind].append(entry.text)
        elif not (entry.origin or prefix_of(entry.name)):
            # The record does not say where it came from.
            unsure.add(entry.kind)
    parts = []
    for name, (needed, kinds) in _PARTS.items():
        held = [text for kind in kinds for text in texts[kind]]
        tokens = round(sum(contents.tokens(text, boot.model) for text in held))
        if needed in boot.unknown_kinds or (needed in unsure and not held):
            parts.append(Part(name))
        else:
            parts.append(Part(name, sum(map(contents.chars, held)), tokens, needed not in unsure))
    if all(part.tokens is None for part in parts):
        return unknown()
    total = sum(p.tokens or 0 for p in parts) if all(p.is_whole for p in parts) else None
    at = moment_of(start.at_ms)
    return BuiltIn(parts, total, at, boot.version, boot.session_name, boot.project == project)
