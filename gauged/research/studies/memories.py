"""The memory files that a study is about: when each came to be, who wrote it, who could read it."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct, field

from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.core.window import DAY_MS, NEVER_MS
from gauged.evidence.catalog import Catalog
from gauged.harnesses import registry
from gauged.index import store
from gauged.research import agent_stores
from gauged.research.studies.population import Timeline
from gauged.research.studies.spec import Population


class Memory(Struct, array_like=True):
    """Paths are hashes. So are texts, which the index has under them."""

    path: int
    folder: int
    created_ms: int | None
    """Its first write or its earliest file time. A read never dates it: that would pick winners."""
    is_index_known: bool
    writers: list[int] = field(default_factory=list)
    is_indexed: bool = False
    text: int | None = None
    index_text: int | None = None
    versions: list[tuple[int, int]] = field(default_factory=list)
    """Since when each text of it has existed, and that text."""
    is_deleted: bool | None = None
    """From a folder that is still there. None in a closed window: a deletion has no date."""

    def eligible(self, timeline: Timeline) -> int:
        """How many sessions of its project began after it and never wrote to it."""
        dated = self.created_ms
        return 0 if dated is None else timeline.later(self.folder, dated, self.writers)

    def admits(self, session: int, timeline: Timeline) -> bool:
        if self.created_ms is None or session in self.writers:
            return False
        return timeline.is_later(session, self.folder, self.created_ms)


class Ripeness(NamedTuple):
    """The age and sessions that a file needs to be judged. Days before the window do not count."""

    wanted: Population
    since_ms: int | None

    def old_enough_ms(self, memory: Memory) -> int:
        return max(memory.created_ms or 0, self.since_ms or 0) + self.wanted.memory_days * DAY_MS

    def ripe(self, memories: list[Memory], timeline: Timeline) -> list[Memory]:
        return [
            memory
            for memory in memories
            if memory.is_index_known
            and self.old_enough_ms(memory) <= timeline.last_ms
            and memory.eligible(timeline) >= self.wanted.memory_sessions
        ]


def dated(db: sqlite3.Connection, until_ms: int = NEVER_MS) -> dict[str, Memory]:
    """Every memory file that was written or archived, deleted ones too, without its texts."""
    values = {"until": until_ms, "index": Kind.MEMORY_INDEX, "memory": Kind.MEMORY}
    # A folder that was archived had the index of that time, or none. A later one tells neither.
    archived = (
        "SELECT folder FROM memory_files GROUP BY folder"
        " HAVING ifnull(min(CASE kind WHEN :index THEN at_ms END), min(at_ms)) < :until"
    )
    known = {folder for (folder,) in db.execute(archived, values)}
    seen = "SELECT 1 FROM versions WHERE folder = :folder AND kind = :index AND at_ms < :until"
    found: dict[str, Memory] = {}
    is_left_out = agent_stores.left_out(db)
    for path, folder, at_ms, writer in db.execute(
        "SELECT name, folder, min(at_ms), NULL FROM memory_files"
        " WHERE kind = :memory AND at_ms < :until GROUP BY name"
        " UNION ALL SELECT path, folder, min(at_ms), session FROM memory_writes"
        " WHERE path != folder || '/' || :name AND ifnull(at_ms, 0) < :until"
        " GROUP BY path, session ORDER BY 1, 4",
        values | {"name": registry.default().memory.index_name},
    ):
        if is_left_out(folder):
            continue
        if path not in found:
            is_known = folder in known or db.execute(seen, values | {"folder": folder}).fetchone()
            found[path] = Memory(key_of(path), key_of(folder), at_ms, bool(is_known))
        memory = found[path]
        memory.created_ms = min(filter(None, (memory.created_ms, at_ms)), default=None)
        memory.writers += [] if writer is None else [writer]
    return found


def described(db: sqlite3.Connection, catalog: Catalog, close_ms: int | None) -> list[Memory]:
    """Every memory file on record, with its texts and its place in the index, then or now."""
    until_ms = close_ms or NEVER_MS
    found = dated(db, until_ms)
    latest: dict[str, int] = {}
    members: dict[str, set[str]] = defaultdict(set)
    indexes: dict[str, str] = {}
    is_left_out = agent_stores.left_out(db)
    for folder, path, kind, text, since_ms in db.execute(
        "SELECT scope, name, kind, text, since_ms FROM first_seen k WHERE kind IN (?1, ?2) AND"
        " EXISTS (SELECT 1 FROM memory_files WHERE text = k.text AND name = k.name AND at_ms < ?3"
        "  UNION ALL SELECT 1 FROM versions WHERE text = k.text AND name = k.name AND at_ms < ?3)"
        " ORDER BY since_ms, text",
        (Kind.MEMORY, Kind.MEMORY_INDEX, until_ms),
    ):
        if is_left_out(folder):
            continue
        latest[path] = text
        if kind == Kind.MEMORY_INDEX:
            indexes[folder] = path
        else:
            memory = found.setdefault(path, Memory(key_of(path), key_of(folder), None, False))
            memory.versions.append((since_ms, text))
    archived = "SELECT name, text FROM memory_files WHERE at_ms < ? ORDER BY generation"
    latest.update(db.execute(archived, (until_ms,)))
    in_use = {memory.folder for path, memory in found.items() if catalog.is_present(path)}
    folders = {key_of(folder): folder for folder in indexes}
    for path, memory in found.items():
        memory.text = latest.get(path)
        is_deleted = memory.folder in in_use and not catalog.is_present(path)
        memory.is_deleted = None if close_ms else is_deleted
        if memory.folder in folders:
            members[folders[memory.folder]].add(path)
    for folder, paths in members.items():
        # Where the whole folder has gone, its last index still says what was indexed.
        if close_ms or key_of(folder) not in in_use or catalog.is_present(indexes[folder]):
            text = latest[indexes[folder]]
            pointers = registry.default().memory.pointers(store.text(db, text), folder)
            named = {pointer.target for pointer in pointers}
            for path in paths:
                found[path].is_indexed, found[path].index_text = path in named, text
    return [found[path] for path in sorted(found)]
