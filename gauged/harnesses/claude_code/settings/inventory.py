"""All that one config folder and its projects define today, and every text that could name it."""

import contextlib
import os
import plistlib
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from xml.parsers.expat import ExpatError

from gauged.core.text import clean
from gauged.harnesses.claude_code import layout, memory
from gauged.harnesses.claude_code.agent_memory import PARENT_NAMES
from gauged.harnesses.claude_code.settings import hooks, layers, places, plugins
from gauged.harnesses.claude_code.settings.plugins import Definition, definitions_in
from gauged.harnesses.claude_code.settings.status_line import without_status_line
from gauged.parsing import config_files, frontmatter, markdown
from gauged.parsing.config_files import Settings, UnreadableError, files_under, json_at, text_at
from gauged.parsing.json_lines import strings_in
from gauged.parsing.mentions import Text

_MAC_POLICY = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
_PROSE = ("skills", "commands", "agents", "output-styles", "scheduled-tasks", "loop.md")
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
    """A change can reach every folder that Claude Code has run in, and all that lies below.

    `known` are the folders in gauged's history, and `loaded` the files that its sessions loaded.
    """

    def __init__(self, root: Path, known: Collection[str], loaded: Iterable[str]) -> None:
        self.unreadable: list[tuple[Path | None, UnreadableError]] = []
        """Why the rest may be incomplete."""
        self.installs: list[plugins.Install] = []
        self.definitions: list[tuple[Path | None, Definition]] = []
        """Like `unreadable`: each with its project's folder, or None if every project has it."""
        self.sources: list[Text] = []
        self._root = root
        self._plugin_states: set[tuple[str, bool]] = set()
        self._place: Path | None = None
        self._seen: set[tuple[Path | None, str]] = set()
        with self._reading():
            self._read_policy(root)
        for folder in (root, *(Path(managed, ".claude") for managed in layers.MANAGED_FOLDERS)):
            with self._reading():
                self._read_folder(folder)
        started = sorted(known)
        with self._reading():
            started += sorted(places.unrecorded(root, known))
        self._read_projects(started)
        for path in sorted(set(loaded) - {source.where for source in self.sources}):
            with self._reading():
                self._read_instruction(Path(path))
        with self._reading():
            off = {key for key, _ in self._plugin_states if (key, True) not in self._plugin_states}
            self.installs += plugins.installed(root, off)
        for install in self.installs:
            with self._reading(install.place):
                self._read_plugin(install)

    @contextlib.contextmanager
    def _reading(self, place: Path | None = None) -> Iterator[None]:
        """Attribute to this project folder what is read in the block, and what cannot be."""
        self._place = place
        try:
            yield
        except UnreadableError as error:
            self.unreadable.append((place, error))

    def _read_projects(self, started: list[str]) -> None:
        here = [place for place in started if os.path.isdir(place)]
        below = sorted(places.configured_subfolders(here).difference(here))
        entered = dict.fromkeys(map(Path, here), True) | dict.fromkeys(map(Path, below), False)
        above = {parent for place in here for parent in Path(place).parents}
        for place in (*entered, *sorted(above.difference(entered))):
            with self._reading(place):
                self._read_instructions(place)
                is_own = os.path.realpath(place / ".claude") != str(self._root)
                if is_own and place in entered:
                    self._read_folder(place / ".claude", is_started_in=entered[place])
                elif is_own:
                    self._read_instructions(place / ".claude", "rules")
        for project in started:
            with self._reading(Path(project)):
                self._read_memories(memory.default_folder(layout.tree_of(self._root), project))

    def _read_policy(self, root: Path) -> None:
        for path in map(Path, layers.managed_files(root)):
            self._read_settings(path, json_at(path))
        for managed in map(Path, layers.MANAGED_FOLDERS):
            config_files.children(managed / layers.DROP_INS)
            self._read_instructions(managed)
        if os.path.exists(_MAC_POLICY):
            try:
                self._read_settings(_MAC_POLICY, dict(plistlib.loads(_MAC_POLICY.read_bytes())))
            except (OSError, ValueError, TypeError, ExpatError) as error:
                raise UnreadableError(_MAC_POLICY, "cannot be read") from error

    def _read_folder(self, folder: Path, *, is_started_in: bool = True) -> None:
        """Settings load only where a session starts, so a broken file elsewhere hides no need."""
        if not config_files.children(folder):
            return
        for path in (folder / "settings.json", folder / "settings.local.json"):
            self._read_settings(path, json_at(path) if is_started_in else config_files.peek(path))
        self.definitions += [(self._place, definition) for definition in definitions_in(folder)]
        self.installs += [one._replace(place=self._place) for one in plugins.under_skills(folder)]
        self._read_instructions(folder, "rules")
        self._read_texts(folder, (*_PROSE, *PARENT_NAMES), (".md",))
        self._read_texts(folder, _PROGRAMS, _PROGRAM_SUFFIXES)

    def _read_instructions(self, folder: Path, *more: str) -> None:
        for name in (*layout.INSTRUCTION_NAMES, *more):
            for path in files_under(folder / name, (".md",)):
                self._read_instruction(path)

    def _read_instruction(self, path: Path) -> None:
        """Read it and its imports, which can have any name and lie anywhere."""
        waiting, home = deque([(str(path), 0)]), os.path.expanduser("~")
        while waiting:
            file, hops = waiting.popleft()
            if (self._place, file) in self._seen or not os.path.isfile(file):
                continue
            self._seen.add((self._place, file))
            text = text_at(Path(file))
            self._add(file, text)
            if "@" in text and hops < layout.MAX_IMPORT_HOPS:
                imports = markdown.imports_in(text, os.path.realpath(file), home)
                waiting += ((imported, hops + 1) for imported in imports)

    def _read_memories(self, folder: str) -> None:
        for path in files_under(Path(folder), (".md",)):
            self._add(path, text_at(path))

    def _read_plugin(self, install: plugins.Install) -> None:
        declared = {definition.path for definition in install.definitions()}
        for folder in install.folders:
            self._read_texts(folder, (*_PROSE, "rules", "SKILL.md"), (".md",))
            self._read_texts(folder, (*_PROGRAMS, "settings.json"), _PROGRAM_SUFFIXES)
            for declaration in install.declarations:
                self._add_data(folder / plugins.MANIFEST, declaration)
                paths = declaration.get("hooks")
                named = paths if isinstance(paths, list) else [paths]
                self._read_texts(folder, [n for n in named if isinstance(n, str)], (".json",))
        read = {source.where for source in self.sources}
        for path in declared:
            if clean(str(path)) not in read:
                self._read_text(path)

    def _read_settings(self, path: Path, settings: Settings) -> None:
        if "policyHelper" in settings:
            raise UnreadableError(path, "leaves the settings to a program")
        enabled = config_files.table_at(settings, "enabledPlugins")
        self._plugin_states.update((key, on is not False) for key, on in enabled.items())
        if folder := layers.memory_folder([layers.Layer("", str(path), settings)]):
            self._read_memories(folder)
        with contextlib.suppress(AttributeError, TypeError):
            settings = without_status_line(hooks.without_hooks(settings))
        self._add_data(path, settings)

    def _add_data(self, path: Path, data: Settings) -> None:
        active = [value for key, value in data.items() if key not in _INERT_KEYS]
        self._add(path, "\n".join(strings_in(active)), is_data=True)

    def _add(self, path: Path | str, text: str, *, is_data: bool = False) -> None:
        self.sources.append(Text(clean(str(path)), text, is_data, place=self._place))

    def _read_texts(self, folder: Path, names: Iterable[str], suffixes: tuple[str, ...]) -> None:
        for name in names:
            for path in files_under(folder / name, suffixes):
                self._read_text(path)

    def _read_text(self, path: Path) -> None:
        if path.suffix == ".json" and path.stem in ("hooks", "settings"):
            self._add_data(path, json_at(path))
            return
        text = text_at(path)
        said = _OWN_NAME.sub("", text, 1) if "name:" in text else text
        self._add(path, said, is_data=path.suffix == ".json")
        block, body = frontmatter.split(text)
        has_block = path.suffix == ".md" and (block or text.lstrip().startswith("---"))
        if has_block and (naming := _naming_lines(block or body)):
            self._add(path, naming, is_data=True)


def _naming_lines(block: str) -> str:
    """The frontmatter that can name an item. It goes by line, so that broken YAML counts too."""
    kept, is_naming = [], False
    for line in block.split("\n"):
        key, colon, value = line.partition(":")
        if colon and line[0] not in " \t-#":
            is_naming, line = key.strip("\"' ") in _NAMING_FIELDS, value  # noqa: PLW2901
        if is_naming:
            kept.append(line)
    return "\n".join(kept)
