"""The documented settings that take an item out of the boot.

Each was measured against the real program's requests. `skillOverrides` has no effect on a
plugin's skills, so those go only with their plugin.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gauged.core import items
from gauged.core.items import Key
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.harnesses.claude_code import layout, listings, versions
from gauged.harnesses.claude_code.settings import layers, state_file
from gauged.harnesses.claude_code.settings.settings_file import SettingsJson
from gauged.harnesses.switches import Config, Plugin, Switch, Switches, is_set
from gauged.parsing import frontmatter
from gauged.parsing.config_files import Settings, list_at, object_in, peek, table_at, value_at

if TYPE_CHECKING:
    from gauged.harnesses.dependencies import Dependencies, History

_TYPED_ONLY = "user-invocable-only"
_DENY_RULES, _DENIED_SERVERS = ("permissions", "deny"), ("deniedMcpServers",)
# Another name in `deniedMcpServers`, or a bracket in a rule, would make the settings invalid.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")
_FITS_A_RULE = re.compile(r"[^()*\\\n]+")
_AGENT_RULE = re.compile(r"(?:Agent|Task)\((.+)\)")


def hiding_skill(name: str) -> Switch:
    return Switch(("skillOverrides", name), _TYPED_ONLY)


def disabling_plugin(key: str) -> Switch:
    return Switch(("enabledPlugins", key), False)


def denied_agents(settings: Settings) -> list[str]:
    found = map(_AGENT_RULE.fullmatch, map(str, list_at(settings, *_DENY_RULES)))
    return [rule[1] for rule in found if rule]


class ClaudeConfig(Config):
    def __init__(self, root: Path, project: str | None) -> None:
        self._root = root
        self._project = project if project and os.path.isdir(project) else None
        self._own = Path(self._project, ".claude") if self._project else None
        self.user_file = layout.settings_of(root)

    def local_file(self, kind: str) -> Path | None:
        return self._own and self._own / "settings.local.json"

    @functools.cached_property
    def _layers(self) -> list[layers.Layer]:
        return layers.of_session(str(self._root), self._project, from_repository=False)

    def is_set(self, switch: Switch) -> bool:
        return any(is_set(layer.settings, switch) for layer in self._layers)

    def has_override(self, skill: str) -> bool:
        return any(value_at(layer.settings, hiding_skill(skill).keys) for layer in self._layers)

    def defines(self, skill: str) -> bool:
        files = (f"commands/{skill.replace(':', '/')}.md", f"skills/{skill}/SKILL.md")
        folders = filter(None, (self._root, self._own))
        return any(os.path.isfile(f"{folder}/{file}") for folder in folders for file in files)

    def plugin(self, name: str) -> Plugin | None:
        for layer in reversed(self._layers):
            if named := _plugins_named(layer, name):
                key = max(named, key=named.__getitem__)
                return Plugin(key, named[key], Path(layer.path) != self.user_file)
        return None

    def manages_plugin(self, name: str) -> bool:
        """The organisation decides, and would outrank the user."""
        return any(_plugins_named(one, name) for one in self._layers if one.scope == "managed")


class ClaudeSwitches(Switches):
    harness = "claude_code"
    built_in_agents = frozenset(
        ("general-purpose", "Explore", "Plan", "statusline-setup", "claude-code-guide")
    )
    full_listing_chars = 7000  # Well below the smallest budget, which is 8,000.
    load = SettingsJson
    config = ClaudeConfig
    peek = staticmethod(peek)
    counts = staticmethod(state_file.counts)

    def owns(self, path: Path) -> bool:
        return True

    def project_of(self, path: Path) -> str | None:
        return None if path == layout.settings_of(path.parent) else str(path.parent.parent)

    def hiding(self, kind: str, name: str) -> Switch | None:
        if kind == Kind.SKILL:
            return hiding_skill(name)
        if kind == PLUGIN:
            return disabling_plugin(name)
        if kind == Kind.AGENT and _FITS_A_RULE.fullmatch(name):
            return Switch(_DENY_RULES, f"Agent({name})", is_member=True)
        if kind == SERVER and _PLAIN_NAME.fullmatch(name):
            return Switch(_DENIED_SERVERS, {"serverName": name}, is_member=True)
        if kind == Kind.MCP_TOOL and _PLAIN_NAME.fullmatch(name):
            return Switch(_DENY_RULES, f"mcp__{name}", is_member=True)
        return None

    def item_of(self, switch: Switch) -> Key | None:
        if switch.keys == _DENIED_SERVERS:
            return SERVER, items.server_id(switch.value["serverName"])
        if switch.keys == _DENY_RULES:
            agent, server = _AGENT_RULE.fullmatch(switch.value), items.server_of(switch.value)
            return (Kind.AGENT, agent[1]) if agent else (SERVER, server) if server else None
        key, name = switch.keys
        return (PLUGIN, name.partition("@")[0]) if key == "enabledPlugins" else (Kind.SKILL, name)

    def denies(self, switch: Switch) -> bool:
        return switch.keys in (_DENY_RULES, _DENIED_SERVERS)

    def is_heeded(self, kind: str, version: str | None, *, in_subfolder: bool) -> bool:
        if in_subfolder and not versions.reads_repository_settings(version):
            return False
        return kind != Kind.SKILL or versions.has_skill_overrides(version)

    def dependencies(self, root: Path, history: "History") -> "Dependencies":
        from gauged.harnesses.claude_code.settings.dependencies import ClaudeDependencies

        return ClaudeDependencies(root, history)

    def checked_in(self, paths: Iterable[str], read: Callable[[str], str]) -> Iterator[Key]:
        for path in paths:
            rooted = f"/{path}"
            if "/.claude/agents/" in rooted and path.endswith(".md"):
                fields = frontmatter.fields(frontmatter.split(read(path))[0])
                yield Kind.AGENT, frontmatter.text_of(fields, "name") or Path(path).name[:-3]
            elif "/.claude/" in rooted and (skill := listings.skill_at(rooted)):
                yield Kind.SKILL, skill
            elif rooted.endswith("/.mcp.json"):
                servers = table_at(object_in(read(path)), "mcpServers")
                yield from ((SERVER, items.server_id(name)) for name in servers)
            elif rooted.endswith("/.claude/settings.json"):
                plugins = table_at(object_in(read(path)), "enabledPlugins")
                yield from ((PLUGIN, key.partition("@")[0]) for key in plugins)


def _plugins_named(layer: layers.Layer, name: str) -> dict[str, bool]:
    """Whether each is on. Several marketplaces can have a plugin of one name."""
    enabled = table_at(layer.settings, "enabledPlugins")
    return {key: bool(on) for key, on in enabled.items() if key.partition("@")[0] == name}
