"""What depends on an item, and what does it do unseen? Asked before a change, and after it."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gauged.capture.exclude_patterns import Exclusions
from gauged.core import items
from gauged.core.steps import INSTRUCTION_KINDS, SERVER, Kind
from gauged.core.text import clean
from gauged.harnesses.claude_code.settings import current_config, mentions, places, plugins
from gauged.harnesses.claude_code.settings.definitions import Definition
from gauged.harnesses.claude_code.settings.inventory import Inventory
from gauged.harnesses.claude_code.settings.mentions import Text
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.ever_used import Key
from gauged.index.queries.starts import Start
from gauged.system.projects import project_of

UNREADABLE, WORKS_UNSEEN, RELIED_ON = "unreadable", "works_unseen", "relied_on"
DEPENDENCY, MODEL_ONLY = "dependency", "model_only"

_OF_HARNESS = (Kind.TOOL, Kind.SYSTEM_PROMPT)
_FROM_FILES = (*INSTRUCTION_KINDS, Kind.MEMORY)
_TOLD = (*_FROM_FILES, Kind.HOOK, Kind.MCP_INSTRUCTIONS)
_TOLD_LATER = f"""
SELECT kind, name, path, form, origin, owner, text, max(last_ms) FROM (
    SELECT bundle, max(at_ms) AS last_ms FROM sessions CROSS JOIN loads USING (session)
    WHERE tree = ? AND started_ms >= ? AND NOT at_boot GROUP BY bundle
) CROSS JOIN items USING (bundle)
WHERE kind IN ({", ".join("?" * len(_TOLD))}) AND text NOT NULL GROUP BY kind, name, path"""


class Obstacle(NamedTuple):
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


class Needs:
    """In one config folder. No file is read before the first question."""

    def __init__(self, contents: Contents, tree: str, begun: Sequence[Start]) -> None:
        self._contents, self._tree = contents, tree
        self._starts = [start for start in begun if start.tree == tree]
        self.root = Path(tree).parent

    def obstacle(self, reason: str, cause: str, path: object, place: object = None) -> Obstacle:
        """One that the file at `path` shows. Of what the user keeps out, it tells nothing."""
        folder = str(place) if place else None
        if any(map(self._exclusions.cover, (folder, os.path.dirname(str(path))))):
            cause = "something in an excluded project"
        elif folder and self._may_be_forgotten(folder):
            cause = "something in a project that is not on record"
        return Obstacle(reason, clean(cause), folder)

    def unreadable(self) -> Iterator[Obstacle]:
        for place, error in self.inventory.unreadable:
            yield self.obstacle(UNREADABLE, str(error), error.path, place)

    def dependents(self, plugin: str) -> Iterator[Obstacle]:
        needing = [one for one in self.inventory.installs if one.needs(plugin)]
        found = [self.obstacle(DEPENDENCY, one.name, one.folders[0], one.place) for one in needing]
        if found:
            yield Obstacle(DEPENDENCY, ", ".join(dict.fromkeys(one.cause for one in found)))

    def unknown_parts(self, installs: list[plugins.Install]) -> Iterator[Obstacle]:
        for install in installs:
            if parts := install.unknown_parts():
                yield self.obstacle(WORKS_UNSEEN, ", ".join(parts), install.folders[0])

    def of_built_in_skill(self, name: str) -> Iterator[Obstacle]:
        if name in current_config.RELIED_ON_SKILLS:
            yield Obstacle(RELIED_ON, "the Workflow tool")
        if name in current_config.MODEL_ONLY_SKILLS:
            yield Obstacle(MODEL_ONLY)

    def of_server(self, name: str) -> Iterator[Obstacle]:
        if name in current_config.HARNESS_SERVERS:
            yield Obstacle(RELIED_ON, "Claude Code itself")
        query = "SELECT DISTINCT text FROM items WHERE kind = ? AND owner = ? AND text NOT NULL"
        for (text,) in self._contents.db.execute(query, (Kind.MCP_INSTRUCTIONS, name)).fetchall():
            if current_config.CHANNEL_TAG in self._contents.text(text):
                yield Obstacle(WORKS_UNSEEN, "a channel")

    def callers(self, keys: list[Key], own: list[Path]) -> Iterator[Obstacle]:
        """What goes with the item may name it."""
        inside = tuple(clean(f"{path}/") for path in own)
        for key in keys:
            for text in self._naming(*key):
                if not f"{text.where}/".startswith(inside) and (SERVER, text.server) not in keys:
                    yield self.obstacle(RELIED_ON, text.where, text.where, text.place)

    def _naming(self, kind: str, name: str) -> Iterator[Text]:
        if kind == SERVER:
            yield from (text for text in self._texts if text.names_server(name))
            return
        yield from mentions.naming(name, self._texts)
        # A plugin's part answers to its short name too, unless something else has that name.
        short = items.last_part(name)
        if short != name and not any((e.kind, e.name) == (kind, short) for e in self.entries):
            yield from mentions.naming(short, self._texts)

    @functools.cached_property
    def inventory(self) -> Inventory:
        loaded = [entry.path for entry in self._told_later if entry.kind in _FROM_FILES]
        return Inventory(self.root, self._places, filter(None, loaded))

    @functools.cached_property
    def definitions(self) -> dict[Key, list[tuple[Path | None, Definition]]]:
        by_key: dict[Key, list[tuple[Path | None, Definition]]] = {}
        for place, definition in self.inventory.definitions:
            by_key.setdefault((definition.kind, definition.name), []).append((place, definition))
        return by_key

    @functools.cached_property
    def entries(self) -> list[Entry]:
        """What the latest start of each project and mode held."""
        latest = {(start.boot.project, start.boot.mode): start for start in self._starts}
        bundles = sorted({bundle for start in latest.values() for bundle in start.bundles})
        return list(dict.fromkeys(e for bundle in bundles for e in self._contents.entries(bundle)))

    @functools.cached_property
    def _told_later(self) -> list[Entry]:
        """The last version of what recent sessions were told after their start."""
        if not self._starts:
            return []
        query = "SELECT started_ms FROM sessions WHERE name = ?"
        (since_ms,) = self._contents.db.execute(
            query, (self._starts[0].boot.session_name,)
        ).fetchone()
        rows = self._contents.db.execute(_TOLD_LATER, (self._tree, since_ms, *_TOLD))
        return [Entry._make(row[:-1]) for row in rows]

    @functools.cached_property
    def _texts(self) -> list[Text]:
        """Today's files, then what the model was told. A later load counts if no file is left."""
        text = self._contents.text
        built_in = {e.text for e in self.entries if e.text and e.kind in _OF_HARNESS}
        later = [e for e in self._told_later if not (e.path and os.path.isfile(e.path))]
        return [
            *self.inventory.sources,
            mentions.of_harness("a tool or the system prompt", map(text, built_in)),
            *(
                Text(e.path or e.name, text(e.text), server=e.owner, place=self._place_of(e.path))
                for e in (*self.entries, *later)
                if e.text and e.kind in _TOLD
            ),
        ]

    def _place_of(self, path: str | None) -> str | None:
        if not path or path.startswith(f"{self.root}/"):
            return None
        return max((p for p in self._places if path.startswith(f"{p}/")), key=len, default=None)

    @functools.cached_property
    def _places(self) -> set[str]:
        query = "SELECT DISTINCT cwd, project FROM sessions WHERE tree = ?"
        rows = self._contents.db.execute(query, (self._tree,))
        return {place for row in rows for place in places.around(*row)}

    @functools.cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(self._contents.stores.settings.archive.exclude)

    def _may_be_forgotten(self, folder: str) -> bool:
        """Tombstones are hashes, so any project that is not in the history may be under one."""
        is_known = folder in self._places or project_of(folder) in self._places
        return not is_known and self._has_forgotten

    @functools.cached_property
    def _has_forgotten(self) -> bool:
        return bool(self._contents.stores.ledger.tombstones())
