"""The parts of a start that are on no disk, as the latest session on record had them."""

from datetime import datetime

from msgspec import Struct

from gauged.core.steps import Kind
from gauged.core.window import Window, moment_of
from gauged.harnesses.startup import Startup
from gauged.index.queries.contents import Contents, Entry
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


class BuiltIn(Struct):
    parts: list[Part]
    tokens: int | None = None
    """None unless every part is known."""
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
    boot, replaced = start.boot, {(item.kind.value, item.name) for item, _ in startup.sent}

    def is_built_in(entry: Entry) -> bool:
        if entry.kind not in (Kind.SKILL, Kind.AGENT):
            return True
        # A listing does not say where a skill comes from.
        is_named = not entry.origin and entry.name in startup.built_in_skills
        return (entry.origin == "built-in" or is_named) and entry[:2] not in replaced

    held = [e for b in boot.bundles for e in contents.entries(b) if e.is_held and is_built_in(e)]
    parts = []
    for name, (needed, kinds) in _PARTS.items():
        texts = [entry.text for entry in held if entry.kind in kinds]
        tokens = round(sum(contents.tokens(text, boot.model) for text in texts))
        is_known = needed not in boot.unknown_kinds
        parts.append(
            Part(name, sum(map(contents.chars, texts)), tokens) if is_known else Part(name)
        )
    sizes = [part.tokens for part in parts if part.tokens is not None]
    if not sizes:
        return unknown()
    total, at = sum(sizes) if len(sizes) == len(parts) else None, moment_of(start.at_ms)
    return BuiltIn(parts, total, at, boot.version, boot.session_name, boot.project == project)
