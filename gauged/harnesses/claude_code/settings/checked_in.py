"""Which skills, agents, servers and plugins a repository's own files define."""

import contextlib
import json
import posixpath
from collections.abc import Callable, Iterable, Iterator

from gauged.core import items
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.harnesses.claude_code import listings
from gauged.parsing import frontmatter


def defined_by(paths: Iterable[str], text: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """The kind and name of each. `paths` are relative to the repository."""
    for path in paths:
        rooted = f"/{path}"
        if "/.claude/agents/" in rooted and path.endswith(".md"):
            fields = frontmatter.fields(frontmatter.split(text(path))[0])
            yield Kind.AGENT, frontmatter.text_of(fields, "name") or posixpath.basename(path)[:-3]
        elif "/.claude/" in rooted and (skill := listings.skill_at(rooted)):
            yield Kind.SKILL, skill
        elif rooted.endswith("/.mcp.json"):
            yield from ((SERVER, items.server_id(n)) for n in _keys(text(path), "mcpServers"))
        elif rooted.endswith("/.claude/settings.json"):
            yield from ((PLUGIN, n.partition("@")[0]) for n in _keys(text(path), "enabledPlugins"))


def _keys(text: str, field: str) -> list[str]:
    with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return list(json.loads(text)[field].keys())
    return []
