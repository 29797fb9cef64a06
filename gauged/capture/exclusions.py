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
from gauged.evidence import segments
from gauged.evidence.copying import Source
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import hosts, layout, records


def session_stone(name: str) -> int:
    """Tombstones are hashes, so that they keep nothing of what was forgotten."""
    return key_of("session", name)


def version_stone(path: str, size: int, digest: Callable[[], str]) -> int:
    """One state of a file. If it changes, it is new evidence."""
    return key_of("version", path, digest() if path.endswith(".md") else size)


class Admission:
    def __init__(self, stores: Stores, exclusions: Exclusions | None = None) -> None:
        self._ledger, self._trees = stores.ledger, stores.trees
        self._catalog = stores.archive.catalog
        self._tombstones = stores.ledger.tombstones()
        self._exclusions = exclusions or Exclusions(stores.settings.archive.exclude)
        self._cwds: dict[str, str | None] = {}
        self._entered: dict[str, bool] = {}

    def admits(self, source: Source) -> bool:
        return not (
            self._is_forgotten(source)
            or self.is_excluded(source)
            or self._is_new_and_entered_excluded(source)
        )

    def is_excluded(self, source: Source) -> bool:
        """By the folder that its own records name, else its session's, else its neighbours'."""
        cover, (tree, path, _) = self._exclusions.cover, source
        if not self._exclusions.patterns:
            return False
        if self._trees.holds_memories(tree):
            return cover(os.path.dirname(path)) or self._serves_only_excluded(tree)
        root = Path(tree).parent
        is_found = clean(hosts.places([root])[0]) in self._found_places
        if (is_found or hosts.is_task(root)) and discovery.is_excluded(root, self._exclusions):
            return True
        if layout.in_memory_folder(tree, path):
            real = os.path.dirname(os.path.realpath(path))
            if not real.startswith(f"{os.path.realpath(tree)}/") and cover(real):
                return True
        cwd = self._cwd_of(source)
        return cover(cwd) if cwd else self._exclusions.cover_name(layout.top_folder(tree, path))

    def _is_new_and_entered_excluded(self, source: Source) -> bool:
        """Only a session that is not yet archived is read through, so that syncs stay quick."""
        tree, path, _ = source
        role = self._trees.session_file(tree, path) if self._exclusions.patterns else None
        if not (role and role.session):
            return False
        stem = f"{tree}/{layout.top_folder(tree, path)}/{role.session}"
        if stem not in self._entered:
            self._entered[stem] = not self._catalog.latest(f"{stem}.jsonl") and any(
                self._exclusions.cover(cwd)
                for transcript in (
                    f"{stem}.jsonl",
                    *glob.glob(f"{glob.escape(stem)}/subagents/**/*.jsonl", recursive=True),
                )
                for cwd in records.cwds_named_in(Source(tree, transcript).chunks())
            )
        return self._entered[stem]

    @functools.cached_property
    def _found_places(self) -> set[str]:
        return {entry.body.place for entry in discovery.FOUND.entries(self._ledger)}

    def _serves_only_excluded(self, memory_folder: str) -> bool:
        """An owner that is a tree stands for every project in it."""
        owners = set(self._ledger.owners_of_memory_folder(memory_folder))
        are_projects = bool(owners) and owners.isdisjoint(self._trees.all())
        return are_projects and all(map(self._exclusions.cover, owners))

    def _is_forgotten(self, source: Source) -> bool:
        if not self._tombstones:
            return False
        if any(session_stone(clean(one)) in self._tombstones for one in self._sessions(source)):
            return True
        with contextlib.suppress(OSError):
            size = os.stat(source.path if source.descriptor is None else source.descriptor).st_size
            stone = version_stone(
                source.path, size, lambda: segments.digest(b"".join(source.chunks()))
            )
            return stone in self._tombstones
        return False

    def _sessions(self, source: Source) -> list[str]:
        """Those whose text the file holds."""
        if layout.lists_sessions(source.path):
            return layout.sessions_listed_in(source.chunks())
        role = self._trees.session_file(source.tree, source.path)
        if role is None:
            return []
        session = role.session or records.session_named_in(source.chunks()) or f"agent-{role.agent}"
        # An earlier release took a side file for a session of that name, which could be forgotten.
        return [session, Path(source.path).stem]

    def _cwd_of(self, source: Source) -> str | None:
        folder = f"{source.tree}/{layout.top_folder(source.tree, source.path)}"
        role = layout.session_file(source.tree, source.path)
        cwd = self._cwd_in(f"{folder}/{role.session}.jsonl") if role and role.session else None
        if cwd is None and role and role.is_transcript:
            cwd = records.cwd_named_in(source.chunks())
        if cwd is None:
            neighbours = sorted(glob.glob(f"{glob.escape(folder)}/*.jsonl"))
            cwd = next(filter(None, map(self._cwd_in, neighbours)), None)
        return cwd

    def _cwd_in(self, path: str) -> str | None:
        if path not in self._cwds:
            self._cwds[path] = records.cwd_named_in(Source("", path).chunks())
        return self._cwds[path]


def unmatched_patterns(stores: Stores) -> list[str]:
    """The exclusions that fit no folder on disk, and no project that gauged can see."""
    if not stores.settings.archive.exclude:
        return []
    roots = stores.ledger.roots()
    unread = [*hosts.own_roots(roots), *hosts.other_roots(roots), *hosts.windows_roots(roots)]
    folders = [*stores.ledger.working_folders(), *stores.ledger.memory_folders()]
    folders += [one for root in unread for one in (str(root), *hosts.folders_opened_in(root))]
    # A file that is not there stands for its project's folder.
    samples = [
        Source(tree, f"{folder}any")
        for tree in map(layout.tree_of, roots)
        for folder in glob.glob(f"{glob.escape(tree)}/*/")
    ]

    def matches(exclusions: Exclusions) -> bool:
        return (
            exclusions.exist_on_disk()
            or any(map(exclusions.cover, folders))
            or any(map(Admission(stores, exclusions).is_excluded, samples))
        )

    return [typed for typed in stores.settings.archive.exclude if not matches(Exclusions([typed]))]
