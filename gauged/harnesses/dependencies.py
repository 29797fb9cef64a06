"""What depends on an item, and what does it do unseen? Asked before it is hidden, and after."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from gauged.core import items
from gauged.core.items import Key
from gauged.core.steps import SERVER
from gauged.core.text import clean
from gauged.parsing import mentions
from gauged.parsing.mentions import Text
from gauged.system.projects import project_of

UNREADABLE, WORKS_UNSEEN, RELIED_ON = "unreadable", "works_unseen", "relied_on"
DEPENDENCY, MODEL_ONLY, NOT_FOUND = "dependency", "model_only", "not_found"
MANAGED, UNDER_SKILLS = "managed", "under_skills"


class Obstacle(NamedTuple):
    """A reason not to hide an item."""

    reason: str
    cause: str = ""
    """The file, part or plugin that stands in the way."""
    place: str | None = None
    """The folder whose sessions it concerns. None if it may concern all."""

    def concerns(self, project: str | None) -> bool:
        if project is None or self.place is None:
            return True
        mine, its = f"{project}/", f"{self.place.rstrip('/')}/"
        return mine.startswith(its) or its.startswith(mine) or project_of(self.place) == project


class Candidate(NamedTuple):
    """An unused item that advice would hide."""

    kind: str
    name: str
    plugin: str | None
    """The plugin that it comes from."""
    parts: list[Key]
    """If it is a plugin: its skills, agents and servers."""
    cwd: str | None
    project: str | None
    """With `cwd`: where the latest session that was offered it began."""


class History(NamedTuple):
    """What gauged has on record of one config folder's sessions."""

    places: set[str]
    """The folders that they began in, their projects, and the folders between."""
    offered: set[Key]
    """What the latest boot of each project and mode held."""
    used: set[Key]
    told: list[Text]
    """The instructions, memories and hook output that the model was given."""
    built_in_texts: list[str]
    """The system prompt and the built-in tools."""
    loaded_files: list[str]
    """The instruction and memory files that came in after a boot."""
    server_instructions: Callable[[str], list[str]]
    is_excluded: Callable[[str | None], object]
    has_forgotten: bool


class Dependencies(Protocol):
    """For one config folder. A harness's methods may raise `UnreadableError`."""

    root: Path
    history: History
    texts: list[Text]
    """All that could name an item: today's configuration, and what the model was told."""
    unreadable: Obstacle | None = None
    """A configuration file that cannot be read, and so could hide a need for anything."""
    has_resources: bool = False
    """Some MCP server may offer resources, which stopping it would take away."""

    def before_hiding(self, item: Candidate) -> Iterator[Obstacle]:
        """What speaks against hiding it, including all that gauged does not understand about it."""

    def after_hiding(self, item: Key, parts: list[Key]) -> Iterator[Obstacle]:
        """What is known to need an item that is hidden already, or a part of it."""

    def is_built_in_skill(self, item: Candidate) -> bool: ...

    def obstacle(self, reason: str, cause: str, path: object, place: object = None) -> Obstacle:
        """An obstacle found in the file at `path`. It names nothing excluded or forgotten."""
        folder, known = str(place) if place else None, self.history.places
        if any(map(self.history.is_excluded, (folder, os.path.dirname(str(path))))):
            cause = "something in an excluded project"
        # Tombstones are hashes, so any project that is not in the history may be under one.
        elif folder and self.history.has_forgotten and not known & {folder, project_of(folder)}:
            cause = "something in a project that is not on record"
        return Obstacle(reason, clean(cause), folder)

    def callers(self, keys: list[Key], own: list[Path]) -> Iterator[Obstacle]:
        """The texts that name any of these items, apart from those under their `own` paths."""
        inside = tuple(clean(f"{path}/") for path in own)
        for key in keys:
            for text in self._naming(*key):
                if not f"{text.where}/".startswith(inside) and (SERVER, text.server) not in keys:
                    yield self.obstacle(RELIED_ON, text.where, text.where, text.place)

    def _naming(self, kind: str, name: str) -> Iterator[Text]:
        if kind == SERVER:
            yield from (text for text in self.texts if text.names_server(name))
            return
        yield from mentions.naming(name, self.texts)
        # A plugin's part answers to its short name too, unless something else has that name.
        short = items.last_part(name)
        if short != name and (kind, short) not in self.history.offered:
            yield from mentions.naming(short, self.texts)


def folders_around(cwd: str | None, project: str | None) -> set[str]:
    """The folder that a session began in, its project's, and those between."""
    found = set(filter(None, (cwd, project)))
    while cwd and project and (cwd := cwd.rpartition("/")[0]).startswith(f"{project}/"):
        found.add(cwd)
    return found
