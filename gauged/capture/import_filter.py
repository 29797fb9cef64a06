"""What stays out of an import: all that was forgotten on either side, or is excluded here."""

import os
import re

from gauged.capture import claims
from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import Forgotten, removal_tombstone
from gauged.capture.incoming import Incoming
from gauged.core import machines
from gauged.evidence import agent_stores, machine_records
from gauged.evidence.catalog import File
from gauged.evidence.places import Places
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role

# A config folder does not say which home it lay in.
_USUAL_HOME = re.compile(r"(?:/Users|/home|[A-Za-z]:/Users)/[^/]+|/root(?=/)")


class ImportFilter:
    """`held_as` gives each incoming file the tree and path that it would have here."""

    def __init__(self, stores: Stores, incoming: Incoming, held_as: dict[File, File]) -> None:
        self._incoming, self._trees = incoming, incoming.stores.trees
        theirs = incoming.stores.ledger
        self._tombstones = stores.ledger.tombstones() | theirs.tombstones()
        self._gone = Forgotten(stores, self._tombstones)
        self._stores, self._places = stores, Places(stores)
        self._exclusions = Exclusions(stores.settings.archive.exclude)
        every = (*machine_records.own(theirs), *machine_records.imported(theirs))
        self._homes = {one.home for one in every if one.home}
        self._excluded_folders: set[str] = set()
        self.excluded = self._excluded_sessions()
        self.forgotten = {
            name for name in incoming.sessions.values() if name and self._gone.has_session(name)
        }
        out = {file for file in incoming.files if self._is_barred(file, held_as[file])}
        self._expired = {incoming.sessions[file] for file in out if self._is_transcript(file)}
        out.update(claims.claimed(self._trees, incoming.chunks, out, incoming.files))
        self.admitted = [file for file in incoming.files if file not in out]
        self._expired -= {incoming.sessions[file] for file in self.admitted}

    def admits_session(self, name: str) -> bool:
        return not (name in self.excluded or name in self._expired or self._gone.has_session(name))

    def covers(self, folder: str | None) -> bool:
        """By its own path, or by the one that it would have in this home."""
        if not (folder and self._exclusions.patterns):
            return False
        folder, here = machines.plain(folder).replace("\\", "/"), machine_records.user_home()
        homes = [*self._homes, *_USUAL_HOME.findall(folder)[:1]]
        moved = (here + folder[len(home) :] for home in homes if folder.startswith(f"{home}/"))
        return any(map(self._exclusions.cover, (folder, *moved)))

    def _is_transcript(self, file: File) -> bool:
        return self._trees.role(file) is Role.TRANSCRIPT

    def _excluded_sessions(self) -> set[str]:
        found, incoming = set(), self._incoming
        for file in filter(
            self._is_transcript, incoming.files if self._exclusions.patterns else ()
        ):
            folders = self._trees.harness_in(file.tree).working_folders(incoming.chunks(file))
            began_there = self.covers(next(folders, None))
            if began_there or any(map(self.covers, set(folders))):
                found.add(incoming.sessions[file] or "")
            if began_there and (folder := self._trees.project_folder(file.tree, file.path)):
                self._excluded_folders.add(folder)
        return found

    def _is_barred(self, file: File, held: File) -> bool:
        chunks, harness = self._incoming.chunks, self._trees.harness_in(file.tree)
        if session := self._incoming.sessions[file]:
            if session in self.excluded or session in self.forgotten:
                return True
        elif self._exclusions.patterns and self._is_of_excluded_project(file):
            return True
        if self._trees.role(file) is Role.SESSION_LIST:
            listed = harness.sessions_listed_in(chunks(file))
            if any(name in self.excluded or self._gone.has_session(name) for name in listed):
                return True
        if self._exclusions.patterns and self._trees.role(file) is Role.MEMORY:  # noqa: SIM102
            if any(map(self.covers, harness.memory.folders_told_of(chunks(file)))):
                return True
        is_foreign = self._trees.holds_memories(file.tree) and not self._trees.keeps(*file[1:3])
        if self._trees.role(file) is Role.MEMORY and self._was_removed(held):
            return True
        return is_foreign or self._gone.has_version(held.tree, held.path, file.size, chunks(file))

    def _was_removed(self, memory: File) -> bool:
        """An old copy of this machine's folder can have a text of it that was never archived."""
        if machines.machine_of(memory.path):
            return False
        first = memory._replace(path=self._places.target(memory, None)[1], generation=1)
        is_held = self._stores.archive.catalog.latest(first.path)
        return not is_held and removal_tombstone(first) in self._tombstones

    def _is_of_excluded_project(self, file: File) -> bool:
        ledger, harness = self._incoming.stores.ledger, self._trees.harness_in(file.tree)
        if folder := self._trees.project_folder(file.tree, file.path):
            names = [name := os.path.basename(folder)]
            homes = [
                *map(harness.project_folder_name, self._homes),
                harness.home_in_folder_name(name),
            ]
            here = harness.project_folder_name(machine_records.user_home())
            names += [f"{here}{name[len(one) :]}" for one in homes if one and name.startswith(one)]
            is_named_so = any(self._exclusions.cover_name(one, harness) for one in names)
            return folder in self._excluded_folders or is_named_so
        owners = {*ledger.owners_of_memory_folder(file.tree)}
        owners.update(agent_stores.parents(ledger).get(file.tree, ()))
        is_theirs_alone = bool(owners) and all(map(self.covers, owners))
        return is_theirs_alone or self.covers(os.path.dirname(file.path))
