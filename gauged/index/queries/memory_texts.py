"""Every memory file that is known, with its versions: from the archive and from transcripts."""

import functools
import os
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct, field

from gauged.core import machines
from gauged.evidence import agent_stores
from gauged.evidence.places import Places
from gauged.harnesses.memory import MemoryRules
from gauged.index.queries.reads import memory_reads, succeeded
from gauged.index.queries.view import View
from gauged.index.tracking import tracking_of
from gauged.parsing import fingerprint, markdown
from gauged.parsing.markdown import Pointer

_EVIDENCE = {
    "written": "observed",
    "archived": "file time",
    "read": "first seen",
    "loaded": "first seen",
}


class Version(NamedTuple):
    at_ms: int | None
    text: int
    evidence: str
    session: str | None


class Write(NamedTuple):
    at_ms: int | None
    session: int
    place: int
    session_name: str
    created: bool | None


class Memory(Struct):
    path: str
    folder: str
    rules: MemoryRules
    versions: list[Version] = field(default_factory=list)
    """Oldest first. A text that came back later stands once."""
    writes: list[Write] = field(default_factory=list)
    on_disk: Version | None = None
    """Its last archived version."""
    exists: bool | None = None
    """None where its folder was never seen."""
    held_as: str | None = None
    """The path of its last archived version, if that is not its own."""
    is_elsewhere: bool = False
    """It lies on another machine or in an earlier home, and so cannot be tidied from here."""

    @property
    def is_index(self) -> bool:
        return self.path == f"{self.folder}/{self.rules.index_name}"

    @property
    def latest(self) -> Version | None:
        return self.on_disk if self.exists else next(reversed(self.versions), None)

    def version_at(self, at_ms: int) -> Version | None:
        return next((one for one in reversed(self.versions) if (one.at_ms or 0) <= at_ms), None)


class MemoryTexts:
    def __init__(self, view: View) -> None:
        self._view = view
        self.by_path: dict[str, Memory] = {}
        self._pointers: dict[str, list[Pointer]] = {}
        self._projects: dict[str, str | None] = {}
        self._parents = agent_stores.project_by_parent(view.stores.ledger)
        self._read_versions()
        rows = view.scope.rows
        for path, folder, *write in rows(
            "SELECT path, folder, at_ms, session, place, name, created FROM memory_writes"
            " JOIN sessions USING (session) ORDER BY at_ms, name, number"
        ):
            self._memory(path, folder).writes.append(Write(*write))
        # A command can hide that the file was not there.
        for read in (found.read for found in view.once(memory_reads)):
            if read.path and read.memory_folder and succeeded(read) and not read.by_shell:
                self._memory(read.path, read.memory_folder)
        self._folders_with_memories = {m.folder for m in self.by_path.values() if not m.is_index}
        seen_folders = {memory.folder for memory in self.by_path.values() if memory.on_disk}
        is_present, has_others = view.stores.archive.catalog.is_present, Places(view.stores).has_any
        for memory in self.by_path.values():
            if memory.folder in seen_folders or os.path.isdir(memory.folder):
                copy = memory.held_as if machines.is_imported(memory.held_as or "") else None
                memory.exists = is_present(memory.path) or bool(copy and is_present(copy))
            is_away = has_others and bool(memory.exists) and not os.path.exists(memory.path)
            memory.is_elsewhere = is_away or machines.is_imported(memory.path)

    def here(self) -> list[Memory]:
        """Those of `selected` that the user can tidy, from this machine."""
        return [
            memory
            for memory in self.selected()
            if not (memory.is_elsewhere or memory.rules.is_kept_by_harness)
        ]

    def selected(self) -> list[Memory]:
        """The memories of the selected project or session, or else all."""
        scope = self._view.scope
        memories = [self.by_path[path] for path in sorted(self.by_path)]
        if machine := scope.filter.machine:
            memories = [memory for memory in memories if machine in self._machines_of(memory)]
        if not (scope.filter.project or scope.filter.session):
            return memories
        query = (
            "SELECT DISTINCT scope FROM sessions CROSS JOIN scopes USING (session)"
            " WHERE (is_own OR scopes.started_ms NOT NULL)"
            " AND (:project IS NULL OR project = :project) AND (:name IS NULL OR name = :name)"
        )
        folders = set(scope.column(query))
        if not scope.filter.session:
            ours = {parent for parent, its in self._parents.items() if its == scope.filter.project}
            folders.update(m.folder for m in memories if os.path.dirname(m.folder) in ours)
        # A session can also write or read a memory of another project.
        touched = scope.column(
            "SELECT path FROM scope CROSS JOIN memory_writes USING (session) UNION SELECT path"
            " FROM scope CROSS JOIN reads r USING (session) WHERE r.memory_folder NOT NULL"
        )
        paths = set(touched)
        return [memory for memory in memories if memory.folder in folders or memory.path in paths]

    def _machines_of(self, memory: Memory) -> set[str]:
        own = [] if memory.is_elsewhere and memory.held_as else [memory.path]
        paths = (*own, *self._copies[memory.path], *self._copies[memory.folder])
        return {machines.machine_of(path) or machines.THIS for path in paths}

    @functools.cached_property
    def _copies(self) -> dict[str, set[str]]:
        """By name, the other paths of a memory or a folder."""
        found: dict[str, set[str]] = defaultdict(set)
        for memory in self.by_path.values():
            found[memory.path].update(filter(None, [memory.held_as]))
        for alias in tracking_of(self._view.stores).memory_aliases:
            found[alias.name].add(alias.other)
        return found

    def only_points(self, index: Memory) -> bool:
        """Does this index leave the memories to other files, and say nothing of its own?"""
        if index.folder not in self._folders_with_memories or index.rules.is_kept_by_harness:
            return False
        text = self._view.text(index.latest.text) if index.latest else ""
        pointing = {pointer.line for pointer in index.rules.pointers(text, index.folder)}
        return not any(
            fingerprint.is_distinctive(fingerprint.normal(line).split(), line)
            for line in index.rules.entries(markdown.without_comments(text))
            if line not in pointing
        )

    def project_of(self, folder: str) -> str | None:
        """The project of the folder's latest session. None if several projects share it."""
        if (parent := os.path.dirname(folder)) in self._parents:
            return self._parents[parent]
        if folder not in self._projects:
            rules = self._rules_of(folder)
            found = self._view.scope.column(
                "SELECT DISTINCT project FROM (SELECT project FROM scopes o CROSS JOIN sessions"
                " USING (session) WHERE scope = :folder AND o.started_ms NOT NULL"
                " ORDER BY o.started_ms DESC LIMIT :latest)",
                folder=folder,
                latest=-1 if rules.is_custom(folder) or rules.shared_folder(folder) else 1,
            )
            self._projects[folder] = found[0] if len(found) == 1 else None
        return self._projects[folder]

    def index_of(self, folder: str) -> Memory | None:
        return self.by_path.get(f"{folder}/{self._rules_of(folder).index_name}")

    def pointers(self, folder: str) -> list[Pointer]:
        """What the folder's index names today."""
        if folder not in self._pointers:
            index = self.index_of(folder)
            latest = index.latest if index and index.exists is not False else None
            self._pointers[folder] = (
                self._rules_of(folder).pointers(self._view.text(latest.text), folder)
                if latest
                else []
            )
        return self._pointers[folder]

    def _rules_of(self, folder: str) -> MemoryRules:
        return self._view.stores.trees.owner_of(folder).memory

    def _memory(self, path: str, folder: str) -> Memory:
        return self.by_path.get(path) or self.by_path.setdefault(
            path, Memory(path, folder, self._rules_of(folder))
        )

    def _read_versions(self) -> None:
        rows = self._view.scope.rows
        found: dict[tuple[str, str, int], dict[str, Version]] = defaultdict(dict)
        for path, folder, text, at_ms, held_as in rows(
            "SELECT name, folder, text, at_ms, held_as FROM memory_files"
            " ORDER BY held_as IS NULL, generation, at_ms"
        ):
            version = Version(at_ms, text, _EVIDENCE["archived"], None)
            found[path, folder, text].setdefault("archived", version)
            memory = self._memory(path, folder)
            memory.on_disk, memory.held_as = version, held_as
        for path, folder, text, how, at_ms, session in rows(
            "SELECT v.name, folder, text, how, min(at_ms), s.name FROM versions v"
            " CROSS JOIN sessions s USING (session) WHERE folder NOT NULL GROUP BY 1, 3, 4"
        ):
            found[path, folder, text][how] = Version(at_ms, text, _EVIDENCE[how], session)
        whole = {path for (path, _, _), records in found.items() if set(records) != {"loaded"}}
        for (path, folder, _), records in found.items():
            # A load may be cut or stripped, so by itself it is a version only for want of others.
            if set(records) != {"loaded"} or path not in whole:
                earliest = min(records.values(), key=lambda version: version.at_ms or 0)
                self._memory(path, folder).versions.append(records.get("written", earliest))
        for memory in self.by_path.values():
            # A write shows the text before it and the text after it at one moment.
            memory.versions.sort(key=lambda v: (v.at_ms or 0, v.evidence == "observed", v.text))
