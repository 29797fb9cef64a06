"""Is all that an unused item provides, and all that depends on it, understood? If not, why not?"""

import functools
from collections.abc import Iterator

from gauged.advice.needs import MODEL_ONLY, UNREADABLE, WORKS_UNSEEN, Needs, Obstacle
from gauged.advice.offers import Offer, Offers
from gauged.advice.refusals import refused
from gauged.core import items
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.harnesses.claude_code.settings import current_config, places, plugins
from gauged.harnesses.claude_code.settings.definitions import Definition
from gauged.index.queries.contents import Contents
from gauged.index.queries.ever_used import AMBIGUOUS, EverUsed, Key
from gauged.parsing.config_files import UnreadableError

NOT_FOUND, ASKED_FOR, MANAGED, UNDER_SKILLS = "not_found", "asked_for", "managed", "under_skills"


class Obstacles:
    """For the items of one config folder."""

    def __init__(self, contents: Contents, offers: Offers, used: EverUsed, needs: Needs) -> None:
        self._contents, self._offers, self._used, self._needs = contents, offers, used, needs
        self._of_plugin = functools.cache(self._plugin)

    def first(self, offer: Offer) -> Obstacle | None:
        try:
            return next(self._all(offer), None)
        except UnreadableError as error:
            return self._needs.obstacle(UNREADABLE, str(error), error.path)

    def is_built_in(self, offer: Offer) -> bool:
        kind, name = offer.key
        return (
            kind == Kind.SKILL
            and name in current_config.BUILT_IN_SKILLS
            and not self._defining(offer)
        )

    @functools.cached_property
    def has_resources(self) -> bool:
        """Some server offers resources. Which one does, or whose were used, is not on record."""
        offered = {entry.name for entry in self._needs.entries if entry.kind == Kind.TOOL}
        used = {name for kind, name in self._used.evidence if kind == Kind.TOOL}
        return not (offered | used).isdisjoint(current_config.RESOURCE_TOOLS)

    def _all(self, offer: Offer) -> Iterator[Obstacle]:
        kind, name = offer.key
        parts = [
            one for one in self._offers.by_key.values() if kind == PLUGIN and one.plugin == name
        ]
        for cause in self._used.unreadable:
            yield Obstacle(UNREADABLE, cause)
        yield from self._needs.unreadable()
        if self._used.evidence.get(offer.key) == AMBIGUOUS:
            yield Obstacle(AMBIGUOUS)
        if offer.key in self._refused:
            yield Obstacle(ASKED_FOR)
        if plugin := name if kind == PLUGIN else offer.plugin:
            yield from self._of_plugin(plugin)
        elif kind != SERVER:
            yield from self._definition(offer)
        for server in (one for one in (offer, *parts) if one.key[0] == SERVER):
            yield from self._needs.of_server(server.key[1])
            if kind == PLUGIN and self.has_resources:
                yield Obstacle(WORKS_UNSEEN, "a server that may offer resources")
        if kind == PLUGIN:
            if self._offers.today(self._offers.latest(offer)).manages_plugin(name):
                yield Obstacle(MANAGED)
            own = [folder for install in self._installs(name) for folder in install.folders]
        else:
            own = [definition.extent for definition in self._defining(offer)]
        yield from self._needs.callers([offer.key, *(part.key for part in parts)], own)

    def _plugin(self, name: str) -> list[Obstacle]:
        installs = self._installs(name)
        if any(install.key.endswith(f"@{plugins.UNDER_SKILLS}") for install in installs):
            return [Obstacle(UNDER_SKILLS)]
        if unknown := list(self._needs.unknown_parts(installs)):
            return unknown
        if len(installs) != 1 or installs[0].entry is None:
            return [Obstacle(NOT_FOUND)]
        return list(self._needs.dependents(name))

    def _definition(self, offer: Offer) -> Iterator[Obstacle]:
        kind, name = offer.key
        if self.is_built_in(offer):
            yield from self._needs.of_built_in_skill(name)
        elif not self._defining(offer):
            yield Obstacle(NOT_FOUND)
        needs = self._needs
        folders = {folder for install in needs.inventory.installs for folder in install.folders}
        # The setting goes by name, so it reaches a namesake in another project too.
        for place, definition in needs.definitions.get(offer.key, ()):
            path = definition.path
            if definition.extent in folders:
                yield Obstacle(UNDER_SKILLS)
            if definition.is_broken:
                yield needs.obstacle(UNREADABLE, f"the frontmatter of {path}", path, place)
            if kind == Kind.SKILL and not definition.can_be_typed:
                yield Obstacle(MODEL_ONLY)
            if keys := definition.unknown_keys:
                yield needs.obstacle(WORKS_UNSEEN, ", ".join(keys), path, place)

    def _installs(self, name: str) -> list[plugins.Install]:
        return [install for install in self._needs.inventory.installs if install.name == name]

    def _defining(self, offer: Offer) -> list[Definition]:
        """The files that its latest start could have had it from."""
        if offer.plugin:
            last = items.last_part(offer.key[1])
            found = [one for i in self._installs(offer.plugin) for one in i.definitions()]
            return [one for one in found if (one.kind, one.name) == (offer.key[0], last)]
        start = self._offers.latest(offer)
        reached = places.around(start.cwd, start.boot.project)
        found_at = self._needs.definitions.get(offer.key, ())
        return [one for place, one in found_at if place is None or str(place) in reached]

    @functools.cached_property
    def _refused(self) -> set[Key]:
        return refused(self._contents.db)
