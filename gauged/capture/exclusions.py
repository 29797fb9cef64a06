"""What must stay out: whatever the user said to forget, and projects that config excludes."""

import contextlib
import functools
import glob
import os
from collections.abc import Callable
from pathlib import Path

from gauged.capture import discovery
from gauged.capture.exclude_patterns import Exclusions
from gauged.core.text import clean, key_of
from gauged.evidence import agent_stores, segments
from gauged.evidence.copying import Source
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role


def session_tombstone(name: str) -> int:
    """A tombstone marks what was forgotten. It is a hash, so that it keeps none of that."""
    return key_of("session", name)


def version_tombstone(path: str, size: int, digest: Callable[[], str]) -> int:
    """For one state of a file: if that changes, it is new evidence. This is a stored format."""
    return key_of("version", path, digest() if path.endswith(".md") else size)


def _digest_of(source: Source) -> str:
    return segments.digest(b"".join(source.chunks()))


class SourceFilter:
    """Decides which source files may be archived."""

    def __init__(self, stores: Stores, exclusions: Exclusions | None = None) -> None:
        self._ledger, self._trees = stores.ledger, stores.trees
        self._catalog = stores.archive.catalog
        self._tombstones = stores.ledger.tombstones()
        self._exclusions = exclusions or Exclusions(stores.settings.archive.exclude)
        self._cwd_in = functools.cache(self._first_cwd)
        self._cwd_in_folder = functools.cache(self._first_cwd_in_folder)
        self._entered: dict[str, bool] = {}

    def admits(self, source: Source) -> bool:
        is_barred = self._is_forgotten(source) or self.is_excluded(source)
        return not (is_barred or self._is_new_and_entered_excluded(source))

    def is_excluded(self, source: Source) -> bool:
        """By the working folder of its session, else its own, else that of a file beside it."""
        cover, (tree, path, _) = self._exclusions.cover, source
        if not self._exclusions.patterns:
            return False
        harness = self._trees.harness_in(tree)
        root = self._trees.root_with_stores(tree) or self._trees.root_of(tree)
        was_discovered = clean(str(harness.place_of(root))) in self._found_places
        is_hosted = was_discovered or harness.is_task(root)
        if is_hosted and self._exclusions.cover_root(root, harness):
            return True
        if self._trees.holds_memories(tree):
            folders = map(os.path.dirname, (path, os.path.realpath(path)))
            return any(map(cover, folders)) or self._serves_only_excluded(tree)
        if harness.classify(tree, path).role is Role.MEMORY:
            real = os.path.dirname(os.path.realpath(path))
            if not real.startswith(f"{os.path.realpath(tree)}/") and cover(real):
                return True
        folder = harness.project_folder(tree, path)
        if cwd := self._cwd_of(source) or (folder and self._cwd_in_folder(tree, folder)):
            return cover(cwd)
        return folder is not None and self._exclusions.cover_name(os.path.basename(folder), harness)

    def _is_new_and_entered_excluded(self, source: Source) -> bool:
        """Only a session that is not yet archived is read through, so that syncs stay quick."""
        tree, path, _ = source
        if not self._exclusions.patterns or self._trees.holds_memories(tree):
            return False
        harness = self._trees.harness_in(tree)
        transcripts = harness.transcripts_of(tree, path)
        if (main := next(transcripts, None)) is None:
            return False
        if main not in self._entered:
            self._entered[main] = not self._catalog.latest(main) and any(
                self._exclusions.cover(cwd)
                for transcript in (main, *transcripts)
                for cwd in harness.working_folders(Source(tree, transcript).chunks())
            )
        return self._entered[main]

    @functools.cached_property
    def _found_places(self) -> set[str]:
        return {entry.body.place for entry in discovery.FOUND.entries(self._ledger)}

    def _serves_only_excluded(self, memory_folder: str) -> bool:
        """Do only excluded projects use it? One that a whole tree uses serves every project."""
        owners = set(self._ledger.owners_of_memory_folder(memory_folder))
        owners.update(agent_stores.parents(self._ledger).get(memory_folder, ()))
        are_projects = bool(owners) and owners.isdisjoint(self._trees.all())
        return are_projects and all(map(self._exclusions.cover, owners))

    def _is_forgotten(self, source: Source) -> bool:
        if not self._tombstones:
            return False
        if any(session_tombstone(clean(one)) in self._tombstones for one in self._sessions(source)):
            return True
        with contextlib.suppress(OSError):
            size = os.stat(source.path if source.descriptor is None else source.descriptor).st_size
            marker = version_tombstone(source.path, size, lambda: _digest_of(source))
            return marker in self._tombstones
        return False

    def _sessions(self, source: Source) -> list[str]:
        """The sessions whose text the file holds."""
        file = self._trees.identify(source.tree, source.path, source.chunks())
        if file.role is Role.SESSION_LIST:
            return self._trees.harness_in(source.tree).sessions_listed_in(source.chunks())
        # An earlier release took a side file for a session of that name, which could be forgotten.
        return [file.session, Path(source.path).stem] if file.session else []

    def _cwd_of(self, source: Source) -> str | None:
        harness = self._trees.harness_in(source.tree)
        main = next(harness.transcripts_of(source.tree, source.path), None)
        cwd = main and self._cwd_in(source.tree, main)
        if not cwd and harness.classify(source.tree, source.path).role is Role.TRANSCRIPT:
            return next(harness.working_folders(source.chunks()), None)
        return cwd

    def _first_cwd_in_folder(self, tree: str, folder: str) -> str | None:
        paths = sorted(glob.glob(f"{glob.escape(folder)}/*"))
        transcripts = (p for p in paths if self._trees.classify(tree, p).role is Role.TRANSCRIPT)
        return next(filter(None, (self._cwd_in(tree, path) for path in transcripts)), None)

    def _first_cwd(self, tree: str, path: str) -> str | None:
        return next(self._trees.harness_in(tree).working_folders(Source(tree, path).chunks()), None)


def unmatched_patterns(stores: Stores) -> list[str]:
    """The exclusions that fit no folder on disk, and no project that gauged can see."""
    if not stores.settings.archive.exclude:
        return []
    folders = [*stores.ledger.projects(), *stores.ledger.memory_folders()]
    folders += agent_stores.parents(stores.ledger)
    for harness in registry.every():
        known = stores.ledger.roots(harness)
        for find in (harness.own_roots, harness.other_roots, harness.windows_roots):
            for root in find(known):
                folders += [str(root), *harness.folders_opened_in(root)]
    # A file that is not there stands for its project's folder.
    samples = [
        Source(tree, f"{folder}any")
        for root, harness in stores.ledger.harnesses().items()
        for tree in harness.trees_of(root)
        for folder in glob.glob(f"{glob.escape(tree)}/*/")
    ]

    def matches(exclusions: Exclusions) -> bool:
        if exclusions.exist_on_disk() or any(map(exclusions.cover, folders)):
            return True
        return any(map(SourceFilter(stores, exclusions).is_excluded, samples))

    return [typed for typed in stores.settings.archive.exclude if not matches(Exclusions([typed]))]
