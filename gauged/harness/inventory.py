"""All that one config folder and its projects define today, and every text that could name it."""

import contextlib
import os
import plistlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.parsers.expat import ExpatError

from gauged.harness import frontmatter, layers, mentions, plugins, settings_file, today
from gauged.harness.config_files import UnreadableError, children, files_under, json_at, text_at
from gauged.harness.definitions import Definition, definitions_in
from gauged.harness.mentions import Text
from gauged.harness.settings_file import Settings
from gauged.text import clean

_MAC_POLICY = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_PROSE = ("skills", "commands", "agents", "rules", "output-styles", "scheduled-tasks", "loop.md")
_PROGRAMS = ("hooks", "workflows", "monitors", "scheduled_tasks.json")
_PROGRAM_SUFFIXES = (".json", ".js", ".mjs", ".cjs", ".ts", ".sh", ".py", ".md")
# To allow, deny, list or describe something is not to need it. Any other key may be.
_INERT_KEYS = frozenset(
    """$schema allowedMcpServers author category deniedMcpServers description disabledMcpjsonServers
    displayName enabledMcpjsonServers enabledPlugins extraKnownMarketplaces homepage keywords
    license name permissions pluginConfigs repository skillOverrides source spinnerVerbs
    tags""".split()  # noqa: SIM905
)
_OWN_NAME = re.compile(r"^name:.*", re.MULTILINE)
_NAMING_FIELDS = ("agent", "allowed-tools", "hooks", "mcpServers", "skills", "tools")


class Inventory:
    """`places` are the folders that sessions have worked in. A change can reach them all."""

    def __init__(self, root: Path, places: Iterable[str]) -> None:
        self.unreadable: list[str] = []
        """Why the rest may be incomplete."""
        self.installs: list[plugins.Install] = []
        self.definitions: list[tuple[Path | None, Definition]] = []
        """Each with its project's folder, or None if every project has it."""
        self.sources: list[Text] = []
        self._plugin_states: set[tuple[str, bool]] = set()
        folders: dict[Path, Path | None] = {root: None}
        folders |= {managed / ".claude": None for managed in map(Path, layers.MANAGED_FOLDERS)}
        for place in map(Path, filter(os.path.isdir, places)):
            if os.path.realpath(place / ".claude") != str(root):
                folders[place / ".claude"] = place
        with self._noting():
            self._read_policy(root)
        for folder, project in folders.items():
            with self._noting():
                self._read_folder(folder, project)
        with self._noting():
            off = {key for key, _ in self._plugin_states if (key, True) not in self._plugin_states}
            self.installs += plugins.installed(root, off)
        for install in self.installs:
            with self._noting():
                self._read_plugin(install)

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.unreadable.append(str(error))

    def _read_policy(self, root: Path) -> None:
        for path in today.managed_files(root):
            self._read_settings(path, json_at(path))
        for managed in map(Path, layers.MANAGED_FOLDERS):
            children(managed / today.DROP_INS)
            self._read_texts(managed, _INSTRUCTIONS, (".md",))
        if os.path.exists(_MAC_POLICY):
            try:
                self._read_settings(_MAC_POLICY, dict(plistlib.loads(_MAC_POLICY.read_bytes())))
            except (OSError, ValueError, TypeError, ExpatError) as error:
                raise UnreadableError(_MAC_POLICY, "cannot be read") from error

    def _read_folder(self, folder: Path, project: Path | None) -> None:
        if project:
            self._read_texts(project, _INSTRUCTIONS, (".md",))
        if not children(folder):
            return
        for path in (folder / "settings.json", folder / "settings.local.json"):
            self._read_settings(path, json_at(path))
        self.definitions += [(project, definition) for definition in definitions_in(folder)]
        self.installs += plugins.under_skills(folder)
        self._read_texts(folder, (*_INSTRUCTIONS, *_PROSE), (".md",))
        self._read_texts(folder, _PROGRAMS, _PROGRAM_SUFFIXES)

    def _read_plugin(self, install: plugins.Install) -> None:
        declared = {definition.path for definition in install.definitions()}
        for folder in install.folders:
            self._read_texts(folder, (*_PROSE, "SKILL.md"), (".md",))
            self._read_texts(folder, (*_PROGRAMS, "settings.json"), _PROGRAM_SUFFIXES)
            for declaration in install.declarations:
                self._add_data(folder / plugins.MANIFEST, declaration)
                hooks = declaration.get("hooks")
                named = hooks if isinstance(hooks, list) else [hooks]
                self._read_texts(folder, [n for n in named if isinstance(n, str)], (".json",))
        for path in declared - {Path(source.where) for source in self.sources}:
            self._read_text(path)

    def _read_settings(self, path: Path, settings: Settings) -> None:
        if "policyHelper" in settings:
            raise UnreadableError(path, "leaves the settings to a program")
        enabled = settings.get("enabledPlugins")
        if isinstance(enabled, dict):
            self._plugin_states.update((key, on is not False) for key, on in enabled.items())
        with contextlib.suppress(AttributeError, TypeError):
            settings = settings_file.without_hooks(settings)
        self._add_data(path, settings)

    def _add_data(self, path: Path, data: Settings) -> None:
        active = [value for key, value in data.items() if key not in _INERT_KEYS]
        self.sources.append(mentions.of_data(clean(str(path)), active))

    def _read_texts(self, folder: Path, names: Iterable[str], suffixes: tuple[str, ...]) -> None:
        for name in names:
            for path in files_under(folder / name, suffixes):
                self._read_text(path)

    def _read_text(self, path: Path) -> None:
        if path.suffix == ".json" and path.stem in ("hooks", "settings"):
            self._add_data(path, json_at(path))
            return
        where, text = clean(str(path)), text_at(path)
        self.sources.append(Text(where, _OWN_NAME.sub("", text, 1), is_data=path.suffix == ".json"))
        block, body = frontmatter.split(text)
        if path.suffix == ".md" and (block or text.lstrip().startswith("---")):
            naming = _naming_lines(block or body)
            self.sources.append(Text(where, naming, is_data=True))


def _naming_lines(block: str) -> str:
    """Taken by line, so that what a broken block names is found too."""
    kept, is_naming = [], False
    for line in block.split("\n"):
        key, colon, value = line.partition(":")
        if colon and line[0] not in " \t-#":
            is_naming, line = key.strip("\"' ") in _NAMING_FIELDS, value  # noqa: PLW2901
        if is_naming:
            kept.append(line)
    return "\n".join(kept)
