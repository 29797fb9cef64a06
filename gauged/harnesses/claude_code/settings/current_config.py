"""The user's Claude Code set-up as it is today, which is what advice must be applied to."""

import functools
import glob
import os
from pathlib import Path
from typing import NamedTuple

from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.settings import layers, switches
from gauged.harnesses.claude_code.settings.switches import Switch
from gauged.parsing import config_files
from gauged.parsing.config_files import Settings, peek

BUILT_IN_AGENTS = frozenset(
    ("general-purpose", "Explore", "Plan", "statusline-setup", "claude-code-guide")
)
RELIED_ON_SKILLS = frozenset({"workflow-authoring"})
"""Hidden, its whole text moves into a tool's schema, and the request grows."""
MODEL_ONLY_SKILLS = frozenset({"keybindings-help"})
BUILT_IN_SKILLS = (
    RELIED_ON_SKILLS
    | MODEL_ONLY_SKILLS
    | frozenset(
        """claude-api code-review dataviz fewer-permission-prompts init loop plugin-authoring run
        security-review simplify update-config""".split()  # noqa: SIM905
    )
)
"""Those that were measured: once hidden, all but the model's own still run when typed."""
HARNESS_SERVERS = frozenset({"ide"})
"""Claude Code calls these itself, as for diffs and diagnostics."""
CHANNEL_TAG = "<channel"
"""A server that pushes messages into a session tells the model to expect this."""
RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")
SMALLEST_FULL_LISTING_CHARS = 7000
"""A skill listing's budget is at least 8,000 characters. One well below that has not been cut."""

DROP_INS = "managed-settings.d"


def managed_files(root: Path) -> list[Path]:
    """Where an organisation's settings can be, those from its server included."""
    files = [root / "remote-settings.json"]
    for folder in map(Path, layers.MANAGED_FOLDERS):
        drop_ins = sorted(glob.glob("*.json", root_dir=folder / DROP_INS))
        files += [folder / "managed-settings.json", *(folder / DROP_INS / n for n in drop_ins)]
    return files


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
        paths = (self.user_file, *own, *managed_files(self._root))
        return [(path, peek(path)) for path in paths if path]

    def is_set(self, switch: Switch) -> bool:
        return any(switches.is_set(settings, switch) for _, settings in self._layers)

    def has_override(self, skill: str) -> bool:
        """Whatever its value, the user has decided about this skill."""
        keys = switches.hiding_skill(skill).keys
        return any(config_files.value_at(settings, keys) for _, settings in self._layers)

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

    def manages_plugin(self, name: str) -> bool:
        """The organisation decides, and would outrank the user."""
        enabled = (peek(path).get("enabledPlugins") for path in managed_files(self._root))
        keys = [key for found in enabled if isinstance(found, dict) for key in found]
        return any(key.partition("@")[0] == name for key in keys)
