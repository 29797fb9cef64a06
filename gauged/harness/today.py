"""The user's Claude Code set-up as it is today, which is what advice must be applied to."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

from gauged.harness import layout, switches
from gauged.harness.settings_file import Settings, peek
from gauged.harness.switches import Switch

BUILT_IN_AGENTS = frozenset(
    ("general-purpose", "Explore", "Plan", "statusline-setup", "claude-code-guide")
)
RELIED_ON_SKILLS = frozenset({"workflow-authoring"})
"""Hidden, its whole text moves into a tool's schema, and the request grows."""
RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")
SMALLEST_FULL_LISTING_CHARS = 7000
"""A skill listing's budget is at least 8,000 characters. One well below that has not been cut."""

# What a plugin can bring that works without a trace in any transcript.
_UNSEEN_FILES = ("hooks", ".lsp.json", "output-styles", "monitors", "bin", "settings.json")
_UNSEEN_KEYS = ("hooks", "lspServers", "outputStyles", "monitors", "channels")


class Plugin(NamedTuple):
    key: str
    is_on: bool
    is_local: bool
    """The project's own settings decide, and would outrank the user's."""


class Today:
    """One config folder, as seen from one project."""

    def __init__(self, tree: str, project: str | None) -> None:
        self._root = Path(tree).parent
        self._own = Path(project, ".claude") if project and os.path.isdir(project) else None
        self.user_file = layout.settings_of(self._root)
        self.local_file = self._own and self._own / "settings.local.json"
        """The settings for this user in this project. None if the project is not on this disk."""

    @functools.cached_property
    def _layers(self) -> list[tuple[Path, Settings]]:
        """The last outranks the others."""
        own = [self._own / "settings.json", self.local_file] if self._own else []
        return [(path, peek(path)) for path in (self.user_file, *own) if path]

    def is_set(self, switch: Switch) -> bool:
        return any(switches.is_set(settings, switch) for _, settings in self._layers)

    def has_override(self, skill: str) -> bool:
        """Whatever its value, the user has decided about this skill."""
        keys = switches.hiding_skill(skill).keys
        return any(switches.value_at(settings, keys) for _, settings in self._layers)

    def defines(self, name: str) -> bool:
        """A command in a subfolder, or a skill with a colon, is named like a plugin's skill."""
        files = (f"commands/{name.replace(':', '/')}.md", f"skills/{name}/SKILL.md")
        folders = filter(None, (self._root, self._own))
        return any(os.path.isfile(f"{folder}/{file}") for folder in folders for file in files)

    def plugin(self, name: str) -> Plugin | None:
        """None if no settings file names it."""
        for path, settings in reversed(self._layers):
            plugins = settings.get("enabledPlugins")
            found = plugins.items() if isinstance(plugins, dict) else ()
            named = [(key, bool(on)) for key, on in found if key.partition("@")[0] == name]
            if named:
                return Plugin(*max(named, key=lambda pair: pair[1]), path != self.user_file)
        return None

    def works_unseen(self, key: str) -> bool:
        """Does the plugin bring hooks, a language server or the like?"""
        installs = switches.value_at(
            peek(self._root / "plugins/installed_plugins.json"), ("plugins", key)
        )
        for install in installs if isinstance(installs, list) else [installs]:
            if folder := switches.value_at(install, ("installPath",)):
                manifest = peek(f"{folder}/.claude-plugin/plugin.json")
                if any(key in manifest for key in _UNSEEN_KEYS):
                    return True
                if any(os.path.exists(f"{folder}/{name}") for name in _UNSEEN_FILES):
                    return True
        return False
