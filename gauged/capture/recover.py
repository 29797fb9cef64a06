"""Restoring sessions, or the whole history: which archived files, and where to."""

import contextlib
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.capture import claims, unwanted
from gauged.capture.exclusions import removal_tombstone, session_tombstone
from gauged.core import machines
from gauged.core.errors import GaugedError
from gauged.core.steps import SIDE_CALLS
from gauged.core.text import clean
from gauged.evidence import machine_records, packed, partial_restores, restore, segments
from gauged.evidence.catalog import File
from gauged.evidence.content import Content
from gauged.evidence.ledger import Ledger
from gauged.evidence.masks import Masks
from gauged.evidence.places import Places
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role
from gauged.index.build.sources import agent_of, session_of
from gauged.index.scope import session_among
from gauged.system import disk


class Job(NamedTuple):
    file: File
    earlier: list[File]
    """The generations to fall back on, latest first."""
    tree: str
    target: str


class Recovery:
    """`root` is the config folder that all goes to. `generation` is the latest to consider.

    `own` is this machine's ledger if `stores` is another folder, which may be from before a scrub.
    """

    def __init__(
        self,
        stores: Stores,
        own: Ledger | None,
        root: Path | None,
        generation: int | None,
        machine: str | None,
        harness: str | None = None,
    ) -> None:
        self._stores, self._root, self._generation = stores, root, generation
        ledgers = [stores.ledger, own] if own else [stores.ledger]
        scrubs = dict.fromkeys(scrub for one in ledgers for scrub in Masks.of(one).scrubs)
        self._places, self._masks = Places(stores), Masks(list(scrubs))
        self._partial = {mark for one in ledgers for mark in partial_restores.marks(one)}
        self._tombstones = own.tombstones() - stores.ledger.tombstones() if own else set()
        self.is_anothers = own is not None and not machine_records.are_one(own, stores.ledger)
        self.forgotten: set[str] = set()
        """The sessions that `of_everything` left out."""
        files = stores.archive.catalog.files()
        self._owners = {
            file: session_of(stores, file)
            for file in files
            if machine in (None, machines.machine_of(file.path) or machines.THIS)
        }
        if harness:
            of = stores.trees.harness_in
            self._owners = {f: its for f, its in self._owners.items() if of(f.tree).name == harness}
        self.bases: dict[str, bool] = {}
        """The sessions that those asked for go on from, and whether the archive has each."""
        self._cleared: set[str] = set()

    def session(self, typed: str) -> str:
        names = {*filter(None, self._owners.values()), *self._stores.ledger.event_counts()}
        return session_among(sorted(names), typed, "gauged archive list")

    def of(self, sessions: Collection[str], paths: Collection[str]) -> list[Job]:
        """The sessions with their plans and bases, and the files that belong at these paths."""
        sessions = self._with_bases(sessions)
        wanted = [file for file, owner in self._owners.items() if owner in sessions]
        wanted += claims.claimed_by(self._stores, wanted, self._owners)
        for path in paths:
            if not (found := [file for file in self._owners if self._is_at(file, path)]):
                name = shlex.quote(clean(os.path.basename(path)))
                raise GaugedError(
                    f"The archive holds no file from {clean(path)}. If it was deleted before "
                    "gauged first ran, a session that wrote or read it may still have its text. "
                    f"To look, run: gauged search --exact {name}"
                )
            wanted += [file for file in found if file.path == path] or found
        if not wanted:
            raise GaugedError(
                "The archive holds no file of that session: it is known only from hooks."
            )
        return self._jobs(list(dict.fromkeys(wanted)))

    def of_everything(self) -> list[Job]:
        """All that is a harness's own. A memory that was deleted from a folder still in use was
        deleted on purpose, and would change what the agent is told."""
        stores, present = self._stores, self._stores.archive.catalog.present()
        in_use, foreign = set(map(os.path.dirname, present)), set(unwanted.foreign_files(stores))

        def is_discarded(file: File) -> bool:
            is_deleted = not self._owners[file] and file.path not in present
            is_swept = stores.trees.role(file) is Role.CLAIMED
            is_old_copy = machines.split(file.path)[0] == machines.THIS
            path = self._places.target(file, None)[1] if is_old_copy else file.path
            return is_deleted and os.path.dirname(path) in in_use and not is_swept

        if not self._owners:
            raise GaugedError("The archive holds nothing yet.")
        names = filter(None, self._owners.values())
        self.forgotten = {name for name in names if session_tombstone(name) in self._tombstones}
        out = foreign | {file for file, owner in self._owners.items() if owner in self.forgotten}
        out.update(claims.claimed_by(stores, out, self._owners))
        if self._tombstones and not self.is_anothers:
            loose = (file for file, owner in self._owners.items() if not owner)
            out.update(file for file in loose if removal_tombstone(file) in self._tombstones)
        return self._jobs([f for f in self._owners if not (is_discarded(f) or f in out)])

    def run(self, job: Job) -> restore.Outcome:
        if (folder := os.path.dirname(job.target)) not in self._cleared:
            disk.clear_abandoned(folder)
            self._cleared.add(folder)
        compressed = job.target + packed.SUFFIX
        if packed.is_packed(compressed) and os.path.isfile(compressed):
            content = self._stores.archive.content(job.file, self._masks)
            is_same = content.agrees_with(Content.on_disk(compressed, content.size, Masks()))
            return restore.Outcome(restore.ALREADY_THERE if is_same else restore.DIFFERENT)
        has_lines = self._stores.trees.role(job.file) is Role.TRANSCRIPT
        for file in (job.file, *job.earlier):
            content = self._stores.archive.content(file, self._masks)
            is_theirs = has_lines and machines.is_imported(file.path)
            if is_theirs and restore.complete(content, job.tree, job.target):
                return restore.Outcome(restore.RESTORED, is_written=True)
            outcome = restore.restore(
                content, job.tree, job.target, self._masks, has_lines=has_lines
            )
            if outcome.result != restore.DAMAGED:
                break
        is_other = outcome.result == restore.DIFFERENT and os.path.isfile(job.target)
        if is_other and self._is_partial(job.target, os.path.getsize(job.target)):
            return restore.Outcome(restore.IN_PART_THERE)
        if outcome.is_written and file != job.file:
            said = f"restored from generation {file.generation}: the later ones are damaged"
            return outcome._replace(result=said)
        return outcome

    def command_to_resume(self, session: str, jobs: list[Job]) -> str | None:
        stores = self._stores
        own = (j for j in jobs if self._owners[j.file] == session and not agent_of(stores, j.file))
        job = next(own, jobs[0])
        return stores.trees.harness_in(job.file.tree).command_to_resume(session, job.tree)

    def _with_bases(self, sessions: Collection[str]) -> set[str]:
        """A fork that copied nothing cannot be resumed without what it goes on from."""
        found, waiting, stores = set(sessions), list(sessions), self._stores
        while waiting:
            name = waiting.pop()
            for file in (file for file, owner in self._owners.items() if owner == name):
                chunks = stores.archive.content(file).chunks()
                base = stores.trees.harness_in(file.tree).base_of(chunks)
                if base and base.session not in found:
                    found.add(base.session)
                    waiting.append(base.session)
                    self.bases[base.session] = base.session in self._owners.values()
        return found

    def _is_partial(self, path: str, size: int) -> bool:
        return partial_restores.mark_of(path, size) in self._partial

    def _is_at(self, file: File, path: str) -> bool:
        if os.path.basename(file.path) != os.path.basename(path):
            return False
        return path in (file.path, machines.plain(file.path), self._places.target(file, None)[1])

    def _jobs(self, files: list[File]) -> list[Job]:
        generations: dict[tuple[str, str | None], list[File]] = defaultdict(list)
        for file in files:
            if file.generation <= (self._generation or file.generation):
                generations[file.path, self._owners[file]].append(file)
        copies: dict[tuple[str, str | None, str], list[Job]] = defaultdict(list)
        sizes: Counter[tuple[str | None, str]] = Counter()
        for (path, session), some in generations.items():
            if machines.is_imported(path) and not self._generation:
                # Backups can be imported in any order.
                some.sort(key=lambda one: one.mtime_ns)
            file = some[-1] if self._generation else self._fullest(some)
            job = Job(file, some[: some.index(file)][::-1], *self._places.target(file, self._root))
            # A session's files keep their names when they move.
            name = self._places.identity(file.tree, path) if session else job.target
            moves = self._stores.trees.harness_in(file.tree).transcript_id(path)
            copies[os.path.dirname(job.tree) if moves else job.tree, session, name].append(job)
            sizes[session, self._folder_of(file)] += file.size + os.path.exists(path)

        def rank(job: Job) -> tuple[int, int, str]:
            """Of equal copies, the one where most of the session lies, to keep it together."""
            folder = self._folder_of(job.file)
            return -job.file.size, -sizes[self._owners[job.file], folder], folder

        ranked = (sorted(self._unmoved(same), key=rank) for same in copies.values())
        return [job for same in ranked for job in self._distinct(same)]

    def _unmoved(self, copies: list[Job]) -> list[Job]:
        """Of a transcript that a machine's harness moved or compressed, only its last state."""
        trees, is_present = self._stores.trees, self._stores.archive.catalog.is_present
        harness, by_root = trees.harness_in(copies[0].file.tree), defaultdict(list)
        if not harness.transcript_id(copies[0].file.path):
            return copies

        def lateness(job: Job) -> tuple[bool, int, bool]:
            is_resumable = job.file.tree == harness.tree_of(trees.root_of(job.file.tree))
            return is_present(job.file.path), job.file.size, is_resumable

        for job in sorted(copies, key=lateness, reverse=True):
            by_root[trees.root_of(job.file.tree)].append(job)
        return [
            last._replace(earlier=[*last.earlier, *(one.file for one in others)])
            for last, *others in by_root.values()
        ]

    def _folder_of(self, file: File) -> str:
        return self._stores.trees.project_folder(file.tree, file.path) or os.path.dirname(file.path)

    def _fullest(self, generations: list[File]) -> File:
        """The latest that is not empty, a stub of a transcript, or only a restore in part."""
        stores = self._stores
        for file in reversed(generations[1:]):
            role, _, agent = stores.trees.classify(file.tree, file.path)
            is_conversation = role is Role.TRANSCRIPT and agent != SIDE_CALLS
            is_stub = False
            with contextlib.suppress(DamagedError):
                harness = stores.trees.harness_in(file.tree)
                is_stub = is_conversation and not harness.has_conversation(
                    stores.archive.read(file)
                )
            if file.size and not (is_stub or self._is_partial(file.path, file.size)):
                return file
        return generations[0] if generations[0].size else generations[-1]

    def _distinct(self, copies: list[Job]) -> Iterator[Job]:
        """None that only begins an earlier one in `copies`. Of the rest, this machine's newest
        gets the place, and those of other machines are put aside."""
        kept, content = list[Job](), self._stores.archive.content

        def is_in(longer: File, file: File) -> bool:
            """A document that grew on one machine is another text."""
            is_apart = not machines.have_one_origin(longer.path, file.path)
            is_other = is_apart and segments.is_document(file.path) and longer.size != file.size
            return not is_other and bool(content(longer).agrees_with(content(file)))

        for job in copies:
            if not any(is_in(longer.file, job.file) for longer in kept):
                kept.append(job)
        kept.sort(key=lambda job: (machines.is_imported(job.file.path), -job.file.mtime_ns))
        yield kept[0]
        for job in kept[1:]:
            if machines.is_imported(job.file.path):
                root = self._root or self._stores.trees.harness_in(job.file.tree).current_root()
                aside = f"{root}/restored-copies"
                yield job._replace(tree=aside, target=f"{aside}{job.file.path}")
            else:
                yield job
