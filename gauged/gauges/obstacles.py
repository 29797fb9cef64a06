"""Is all that an unused item provides, and all that depends on it, understood? If not, why not?"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.facts import PLUGIN, SERVER, Kind
from gauged.gauges.contents import Contents, Entry
from gauged.gauges.ever_used import AMBIGUOUS, EverUsed, Key
from gauged.gauges.offers import Offer, Offers
from gauged.gauges.refusals import refused
from gauged.harness import listings, mentions, plugins, today
from gauged.harness.config_files import UnreadableError
from gauged.harness.definitions import Definition
from gauged.harness.inventory import Inventory
from gauged.harness.mentions import Text
from gauged.text import clean

UNREADABLE, NOT_FOUND, WORKS_UNSEEN = "unreadable", "not_found", "works_unseen"
RELIED_ON, DEPENDENCY, ASKED_FOR = "relied_on", "dependency", "asked_for"
MODEL_ONLY, MANAGED, UNDER_SKILLS = "model_only", "managed", "under_skills"

_OF_HARNESS = (Kind.TOOL, Kind.SYSTEM_PROMPT)
_TOLD = (
    Kind.INSTRUCTION,
    Kind.IMPORT,
    Kind.RULE,
    Kind.MEMORY_INDEX,
    Kind.HOOK,
    Kind.MCP_INSTRUCTIONS,
)


class Obstacle(NamedTuple):
    reason: str
    cause: str = ""
    """The file, part or plugin that stands in the way."""


class Obstacles:
    """For the items of one config folder."""

    def __init__(self, contents: Contents, offers: Offers, used: EverUsed) -> None:
        self._contents, self._offers, self._used = contents, offers, used
        self._of_plugin = functools.cache(self._plugin)

    def first(self, offer: Offer) -> Obstacle | None:
        try:
            return next(self._all(offer), None)
        except UnreadableError as error:
            return Obstacle(UNREADABLE, str(error))

    def is_built_in(self, offer: Offer) -> bool:
        kind, name = offer.key
        return kind == Kind.SKILL and name in today.BUILT_IN_SKILLS and not self._defining(offer)

    @functools.cached_property
    def has_resources(self) -> bool:
        """Some server offers resources. Which one does, or whose were used, is not on record."""
        offered = {entry.name for entry in self._entries if entry.kind == Kind.TOOL}
        used = {name for kind, name in self._used.evidence if kind == Kind.TOOL}
        return not (offered | used).isdisjoint(today.RESOURCE_TOOLS)

    def _all(self, offer: Offer) -> Iterator[Obstacle]:
        kind, name = offer.key
        parts = [
            one for one in self._offers.by_key.values() if kind == PLUGIN and one.plugin == name
        ]
        for cause in (*self._used.unreadable, *self._inventory.unreadable):
            yield Obstacle(UNREADABLE, cause)
        if self._used.evidence.get(offer.key) == AMBIGUOUS:
            yield Obstacle(AMBIGUOUS)
        if offer.key in self._refused:
            yield Obstacle(ASKED_FOR)
        if plugin := name if kind == PLUGIN else offer.plugin:
            yield from self._of_plugin(plugin)
        elif kind != SERVER:
            yield from self._definition(offer)
        for server in (one for one in (offer, *parts) if one.key[0] == SERVER):
            yield from self._server(server, is_stopped=kind == PLUGIN)
        if kind == PLUGIN:
            if self._offers.today(self._offers.latest(offer)).manages_plugin(name):
                yield Obstacle(MANAGED)
            own = [folder for install in self._installs(name) for folder in install.folders]
        else:
            own = [definition.extent for definition in self._defining(offer)]
        yield from self._callers([offer.key, *(part.key for part in parts)], own)

    def _plugin(self, name: str) -> list[Obstacle]:
        installs = self._installs(name)
        if any(install.key.endswith(f"@{plugins.UNDER_SKILLS}") for install in installs):
            return [Obstacle(UNDER_SKILLS)]
        if parts := [part for install in installs for part in install.unknown_parts()]:
            return [Obstacle(WORKS_UNSEEN, clean(", ".join(parts)))]
        if len(installs) != 1 or installs[0].entry is None:
            return [Obstacle(NOT_FOUND)]
        needing = [install.name for install in self._inventory.installs if install.needs(name)]
        return [Obstacle(DEPENDENCY, clean(", ".join(needing)))] if needing else []

    def _definition(self, offer: Offer) -> Iterator[Obstacle]:
        kind, name = offer.key
        if self.is_built_in(offer):
            if name in today.RELIED_ON_SKILLS:
                yield Obstacle(RELIED_ON, "the Workflow tool")
            if name in today.MODEL_ONLY_SKILLS:
                yield Obstacle(MODEL_ONLY)
        elif not self._defining(offer):
            yield Obstacle(NOT_FOUND)
        folders = {folder for install in self._inventory.installs for folder in install.folders}
        # The setting goes by name, so it reaches a namesake in another project too.
        for _, definition in self._definitions.get(offer.key, ()):
            if definition.extent in folders:
                yield Obstacle(UNDER_SKILLS)
            if definition.is_broken:
                yield Obstacle(UNREADABLE, clean(f"the frontmatter of {definition.path}"))
            if kind == Kind.SKILL and not definition.can_be_typed:
                yield Obstacle(MODEL_ONLY)
            if keys := definition.unknown_keys:
                yield Obstacle(WORKS_UNSEEN, ", ".join(keys))

    def _server(self, offer: Offer, *, is_stopped: bool) -> Iterator[Obstacle]:
        if offer.key[1] in today.HARNESS_SERVERS:
            yield Obstacle(RELIED_ON, "Claude Code itself")
        for entry in offer.entries:
            if entry.text and today.CHANNEL_TAG in self._contents.text(entry.text):
                yield Obstacle(WORKS_UNSEEN, "a channel")
        if is_stopped and self.has_resources:
            yield Obstacle(WORKS_UNSEEN, "a server that may offer resources")

    def _callers(self, keys: list[Key], own: list[Path]) -> Iterator[Obstacle]:
        """What goes with the item may name it."""
        inside = tuple(clean(f"{path}/") for path in own)
        for kind, name in keys:
            for source in self._naming(kind, name, self._inventory.sources):
                if not f"{source.where}/".startswith(inside):
                    yield Obstacle(RELIED_ON, source.where)
            for source in self._naming(kind, name, self._told):
                if (SERVER, source.server) not in keys:
                    yield Obstacle(RELIED_ON, source.where)

    def _naming(self, kind: str, name: str, texts: list[Text]) -> Iterator[Text]:
        if kind == SERVER:
            yield from (text for text in texts if text.names_server(name))
            return
        yield from mentions.naming(name, texts)
        # A plugin's part answers to its short name too, unless something else has that name.
        if (kind, short := listings.last_part(name)) not in self._offers.by_key:
            yield from mentions.naming(short, texts)

    def _installs(self, name: str) -> list[plugins.Install]:
        return [install for install in self._inventory.installs if install.name == name]

    def _defining(self, offer: Offer) -> list[Definition]:
        """The files that its latest start could have had it from."""
        if offer.plugin:
            last = listings.last_part(offer.key[1])
            found = [one for i in self._installs(offer.plugin) for one in i.definitions()]
            return [one for one in found if (one.kind, one.name) == (offer.key[0], last)]
        start = self._offers.latest(offer)
        reached = {None, *map(Path, _places(start.cwd, start.boot.project))}
        return [one for place, one in self._definitions.get(offer.key, ()) if place in reached]

    @functools.cached_property
    def _definitions(self) -> dict[Key, list[tuple[Path | None, Definition]]]:
        by_key: dict[Key, list[tuple[Path | None, Definition]]] = {}
        for place, definition in self._inventory.definitions:
            by_key.setdefault((definition.kind, definition.name), []).append((place, definition))
        return by_key

    @functools.cached_property
    def _inventory(self) -> Inventory:
        query = "SELECT DISTINCT cwd, project FROM sessions WHERE tree = ?"
        rows = self._contents.db.execute(query, (self._offers.tree,))
        places = {place for row in rows for place in _places(*row)}
        return Inventory(Path(self._offers.tree).parent, sorted(places))

    @functools.cached_property
    def _refused(self) -> set[Key]:
        return refused(self._contents.db)

    @functools.cached_property
    def _entries(self) -> list[Entry]:
        """What the latest start of each project and mode held."""
        latest = {(start.boot.project, start.boot.mode): start for start in self._offers.starts}
        bundles = sorted({bundle for start in latest.values() for bundle in start.bundles})
        return list(dict.fromkeys(e for bundle in bundles for e in self._contents.entries(bundle)))

    @functools.cached_property
    def _told(self) -> list[Text]:
        """What those starts told the model."""
        text = self._contents.text
        built_in = {e.text for e in self._entries if e.text and e.kind in _OF_HARNESS}
        return [
            mentions.of_harness("a tool or the system prompt", map(text, built_in)),
            *(
                Text(entry.path or entry.name, text(entry.text), server=entry.owner)
                for entry in self._entries
                if entry.text and entry.kind in _TOLD
            ),
        ]


def _places(cwd: str | None, project: str | None) -> set[str]:
    """The folder that a session began in, its project's, and those between."""
    parents = map(str, Path(cwd).parents) if cwd and project else ()
    return {*filter(None, (cwd, project)), *(p for p in parents if p.startswith(f"{project}/"))}
