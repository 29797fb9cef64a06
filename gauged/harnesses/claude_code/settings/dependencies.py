"""Which of Claude Code's plugins, definitions and built-in parts depend on an item."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gauged.core import items
from gauged.core.items import Key
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.harnesses import dependencies as why
from gauged.harnesses.claude_code.settings import plugins
from gauged.harnesses.claude_code.settings.inventory import Inventory
from gauged.harnesses.claude_code.settings.plugins import Definition, Install
from gauged.harnesses.claude_code.settings.switches import ClaudeConfig
from gauged.harnesses.dependencies import Candidate, Dependencies, History, Obstacle
from gauged.parsing.mentions import Text

RELIED_ON_SKILLS = frozenset({"workflow-authoring"})
"""Hidden, its whole text moves into a tool's schema, and the request grows."""
MODEL_ONLY_SKILLS = frozenset({"keybindings-help"})
BUILT_IN_SKILLS = RELIED_ON_SKILLS.union(
    MODEL_ONLY_SKILLS,
    """claude-api code-review dataviz fewer-permission-prompts init loop plugin-authoring run
    security-review simplify update-config""".split(),  # noqa: SIM905
)
"""Those that were measured: once hidden, all but `MODEL_ONLY_SKILLS` still run when typed."""
_RESOURCE_TOOLS = {(Kind.TOOL, "ListMcpResourcesTool"), (Kind.TOOL, "ReadMcpResourceTool")}
# The system prompt and the built-in tools always quote a name.
_QUOTED = re.compile(r"`/?([\w:-]+)` (?:skill|agent|subagent|command)")


class ClaudeDependencies(Dependencies):
    def __init__(self, root: Path, history: History) -> None:
        self.root, self.history = root, history
        # Which server offers resources, or whose were used, is not on record.
        self.has_resources = bool(_RESOURCE_TOOLS & (history.offered | history.used))
        self._of_plugin = functools.cache(self._plugin)
        self._inventory = Inventory(root, history.places, history.loaded_files)
        self._definitions: dict[Key, list[tuple[Path | None, Definition]]] = defaultdict(list)
        for place, definition in self._inventory.definitions:
            self._definitions[definition.kind, definition.name].append((place, definition))
        quoted = [name for text in history.built_in_texts for name in _QUOTED.findall(text)]
        built_in = Text("a tool or the system prompt", "\n".join(quoted), is_data=True)
        self.texts = [*self._inventory.sources, built_in, *history.told]
        for place, error in self._inventory.unreadable[:1]:
            self.unreadable = self.obstacle(why.UNREADABLE, str(error), error.path, place)

    def before_hiding(self, item: Candidate) -> Iterator[Obstacle]:
        keys, is_plugin = [(item.kind, item.name), *item.parts], item.kind == PLUGIN
        if plugin := item.name if is_plugin else item.plugin:
            yield from self._of_plugin(plugin)
        elif item.kind != SERVER:
            yield from self._of_definition(item)
        for server in (name for kind, name in keys if kind == SERVER):
            yield from self._of_server(server)
            if is_plugin and self.has_resources:
                yield Obstacle(why.WORKS_UNSEEN, "a server that may offer resources")
        if is_plugin:
            if ClaudeConfig(self.root, item.project).manages_plugin(item.name):
                yield Obstacle(why.MANAGED)
            own = [folder for install in self._installs(item.name) for folder in install.folders]
        else:
            own = [definition.extent for definition in self._defining(item)]
        yield from self.callers(keys, own)

    def after_hiding(self, item: Key, parts: list[Key]) -> Iterator[Obstacle]:
        (kind, name), definitions = item, self._definitions[item]
        own = [definition.extent for _, definition in definitions]
        if kind == PLUGIN:
            # The inventory lacks it, since it is switched off.
            installs = [one for one in plugins.installed(self.root, set()) if one.name == name]
            own = [folder for install in installs for folder in install.folders]
            yield from self._dependents(name)
            yield from self._unknown_parts(installs)
        if kind == Kind.SKILL:
            if not definitions:
                yield from _of_built_in_skill(name)
            for place, definition in definitions:
                if not definition.can_be_typed:
                    yield Obstacle(why.MODEL_ONLY, place=str(place) if place else None)
        for server in (name for kind, name in (item, *parts) if kind == SERVER):
            yield from self._of_server(server)
        yield from self.callers([item, *parts], own)

    def is_built_in_skill(self, item: Candidate) -> bool:
        return item.kind == Kind.SKILL and item.name in BUILT_IN_SKILLS and not self._defining(item)

    def _plugin(self, name: str) -> list[Obstacle]:
        installs = self._installs(name)
        if any(install.key.endswith(f"@{plugins.UNDER_SKILLS}") for install in installs):
            return [Obstacle(why.UNDER_SKILLS)]
        if unknown := list(self._unknown_parts(installs)):
            return unknown
        if len(installs) != 1 or installs[0].entry is None:
            return [Obstacle(why.NOT_FOUND)]
        return list(self._dependents(name))

    def _dependents(self, plugin: str) -> Iterator[Obstacle]:
        needing = [install for install in self._inventory.installs if install.needs(plugin)]
        found = (self.obstacle(why.DEPENDENCY, i.name, i.folders[0], i.place) for i in needing)
        if names := dict.fromkeys(obstacle.cause for obstacle in found):
            yield Obstacle(why.DEPENDENCY, ", ".join(names))

    def _unknown_parts(self, installs: list[Install]) -> Iterator[Obstacle]:
        for install in installs:
            if parts := install.unknown_parts():
                yield self.obstacle(why.WORKS_UNSEEN, ", ".join(parts), install.folders[0])

    def _of_server(self, name: str) -> Iterator[Obstacle]:
        # Claude Code calls this one itself, as for diffs and diagnostics.
        if name == "ide":
            yield Obstacle(why.RELIED_ON, "Claude Code itself")
        # A server that pushes messages into a session tells the model to expect this tag.
        if any("<channel" in text for text in self.history.server_instructions(name)):
            yield Obstacle(why.WORKS_UNSEEN, "a channel")

    def _of_definition(self, item: Candidate) -> Iterator[Obstacle]:
        if self.is_built_in_skill(item):
            yield from _of_built_in_skill(item.name)
        elif not self._defining(item):
            yield Obstacle(why.NOT_FOUND)
        folders = {folder for install in self._inventory.installs for folder in install.folders}
        # The setting goes by name, so it reaches a namesake in another project too.
        for place, definition in self._definitions[item.kind, item.name]:
            path = definition.path
            if definition.extent in folders:
                yield Obstacle(why.UNDER_SKILLS)
            if definition.is_broken:
                yield self.obstacle(why.UNREADABLE, f"the frontmatter of {path}", path, place)
            if item.kind == Kind.SKILL and not definition.can_be_typed:
                yield Obstacle(why.MODEL_ONLY)
            if keys := definition.unknown_keys:
                yield self.obstacle(why.WORKS_UNSEEN, ", ".join(keys), path, place)

    def _installs(self, name: str) -> list[Install]:
        return [install for install in self._inventory.installs if install.name == name]

    def _defining(self, item: Candidate) -> list[Definition]:
        """The files from which the latest session that was offered it could have had it."""
        if item.plugin:
            last = items.last_part(item.name)
            found = [one for i in self._installs(item.plugin) for one in i.definitions()]
            return [one for one in found if (one.kind, one.name) == (item.kind, last)]
        reached = why.folders_around(item.cwd, item.project)
        found_at = self._definitions[item.kind, item.name]
        return [one for place, one in found_at if place is None or str(place) in reached]


def _of_built_in_skill(name: str) -> Iterator[Obstacle]:
    if name in RELIED_ON_SKILLS:
        yield Obstacle(why.RELIED_ON, "the Workflow tool")
    if name in MODEL_ONLY_SKILLS:
        yield Obstacle(why.MODEL_ONLY)
