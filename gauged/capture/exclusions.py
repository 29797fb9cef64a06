"""What must stay out: whatever the user said to forget, and projects that config excludes."""

import contextlib
import functools
import glob
import os
from collections.abc import Iterable
from pathlib import Path

from gauged.capture import discovery
from gauged.capture.exclude_patterns import Exclusions
from gauged.core import machines
from gauged.core.steps import MAIN
from gauged.core.text import clean, key_of
from gauged.evidence import agent_stores, segments
from gauged.evidence.catalog import File
from gauged.evidence.copying import Source
from gauged.evidence.masks import Masks
from gauged.evidence.places import Places
from gauged.evidence.scan import scan
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role
from gauged.system import disk

# A session writes to its transcript when it writes a plan.
_SLACK_S = 3600


def session_tombstone(name: str) -> int:
    """A tombstone marks what was forgotten. It is a hash, so that it keeps none of that."""
    return key_of("session", name)


def version_tombstone(path: str, size: int, digest: str) -> int:
    """For one state of a file: if that changes, it is new evidence. This is a stored format."""
    return key_of("version", machines.plain(path), digest if segments.is_document(path) else size)


def removal_tombstone(file: File) -> int:
    """For a generation that was removed. It only tells a backup to remove its copy."""
    return key_of("removed", file.path, file.generation)


class Forgotten:
    """Knows a forgotten state of a file under another home too, and before or after a scrub."""

    def __init__(self, stores: Stores, tombstones: set[int]) -> None:
        self._stores, self.tombstones = stores, tombstones

    def has_session(self, name: str) -> bool:
        return session_tombstone(clean(name)) in self.tombstones

    def has_version(self, tree: str, path: str, size: int, chunks: Iterable[bytes]) -> bool:
        """`chunks` can be lazy."""
        digests = [""]
        if segments.is_document(path):
            digests = list(map(segments.digest, self._masks.stages(b"".join(chunks))))
        return any(
            version_tombstone(spelling, size, digest) in self.tombstones
            for spelling in self._places.spellings(tree, path)
            for digest in digests
        )

    @functools.cached_property
    def _masks(self) -> Masks:
        return Masks.of(self._stores.ledger)

    @functools.cached_property
    def _places(self) -> Places:
        return Places(self._stores)


class SourceFilter:
    """Decides which source files may be archived."""

    def __init__(self, stores: Stores, exclusions: Exclusions | None = None) -> None:
        self._ledger, self._trees = stores.ledger, stores.trees
        self._catalog = stores.archive.catalog
        self._forgotten = Forgotten(stores, stores.ledger.tombstones())
        self._exclusions = exclusions or Exclusions(stores.settings.archive.exclude)
        self._cwd_in = functools.cache(self._first_cwd)
        self._cwd_in_folder = functools.cache(self._first_cwd_in_folder)
        self._claims_in = functools.cache(self._read_claims)
        self._transcripts_in = functools.cache(self._list_transcripts)
        self._entered: dict[str, bool] = {}

    def admits(self, source: Source) -> bool:
        is_barred = self._is_forgotten(source) or self.is_excluded(source)
        return not (
            is_barred
            or self._is_new_and_entered_excluded(source)
            or self._is_apart_and_barred(source)
        )

    def _is_apart_and_barred(self, source: Source) -> bool:
        """A plan or a task goes by its sessions. If none is known, it may be an excluded one's."""
        tree, harness = source.tree, self._trees.harness_in(source.tree)
        has_rules = self._exclusions.patterns or self._forgotten.tombstones
        if not (has_rules and harness.lies_apart(tree)) or self._trees.holds_memories(tree):
            return False
        main_tree = harness.tree_of(self._trees.root_of(tree))
        owners = [Source(main_tree, path) for path in self._owners(source, main_tree)]
        return not all(map(self.admits, owners)) if owners else bool(self._exclusions.patterns)

    def _owners(self, source: Source, main_tree: str) -> list[str]:
        transcripts, file = self._transcripts_in(main_tree), self._trees.classify(*source[:2])
        if file.role is not Role.CLAIMED:
            return [path for path, _ in transcripts.get(file.session, ())]
        name = self._trees.harness_in(source.tree).claim_for(source.path)
        since_ms = (disk.changed_at_ms(source.path) or 0) - _SLACK_S * 1000
        every = [one for some in transcripts.values() for one in some]
        for among in ([one for one in every if one[1] >= since_ms], every):
            if found := [path for path, _ in among if name in self._claims_in(main_tree, path)]:
                return found
        return []

    def _list_transcripts(self, tree: str) -> dict[str | None, list[tuple[str, int]]]:
        """By session, the path and time of each main transcript."""
        found: dict[str | None, list[tuple[str, int]]] = {}
        for path, _, mtime_ns, _ in scan(tree, {}):
            role, session, agent = self._trees.classify(tree, path)
            if role is Role.TRANSCRIPT and session and agent == MAIN:
                found.setdefault(session, []).append((path, mtime_ns // 10**6))
        return found

    def _read_claims(self, tree: str, path: str) -> set[str]:
        return self._trees.harness_in(tree).claims_in(Source(tree, path).chunks())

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
            if any(map(cover, harness.memory.folders_told_of(source.chunks()))):
                return True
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
        if not self._forgotten.tombstones:
            return False
        if any(map(self._forgotten.has_session, self._sessions(source))):
            return True
        with contextlib.suppress(OSError):
            size = os.stat(source.path if source.descriptor is None else source.descriptor).st_size
            return self._forgotten.has_version(source.tree, source.path, size, source.chunks())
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
        Source(harness.tree_of(root), f"{folder}any")
        for root, harness in stores.ledger.harnesses().items()
        for folder in glob.glob(f"{glob.escape(harness.tree_of(root))}/*/")
    ]

    def matches(exclusions: Exclusions) -> bool:
        if exclusions.exist_on_disk() or any(map(exclusions.cover, folders)):
            return True
        return any(map(SourceFilter(stores, exclusions).is_excluded, samples))

    return [typed for typed in stores.settings.archive.exclude if not matches(Exclusions([typed]))]
