"""Which archived files make up a session, or the whole history, to be restored."""

import contextlib
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

import xxhash

from gauged.capture import unwanted
from gauged.core.errors import GaugedError
from gauged.core.steps import SIDE_CALLS
from gauged.core.text import clean
from gauged.evidence.archive import Archive
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role
from gauged.index.build.sources import files_with_sessions


def files_to_restore(
    db: sqlite3.Connection,
    stores: Stores,
    sessions: list[str],
    generation: int | None,
    *,
    into_one: bool,
    paths: Collection[str] = (),
) -> list[File]:
    """One generation of each, at most the one asked for. `into_one`: all go to one config folder.

    With no sessions or paths named, all that is a harness's own. A memory that was deleted from a
    folder still in use was deleted on purpose, and would change what the agent is told.
    """
    archive, present = stores.archive, stores.archive.catalog.signatures()
    in_use = {os.path.dirname(path) for path in present}
    foreign = set(unwanted.foreign_files(stores))
    if missing := [path for path in paths if not archive.catalog.latest(path)]:
        raise GaugedError(f"The archive holds no file from {clean(missing[0])}.")
    generations: dict[tuple[str, str | None], list[File]] = defaultdict(list)
    for file, session in files_with_sessions(db, stores):
        is_deleted = not session and file.path not in present
        discarded = is_deleted and os.path.dirname(file.path) in in_use
        is_named = session in sessions or file.path in paths
        wanted = is_named if sessions or paths else not (discarded or file in foreign)
        if wanted and file.generation <= (generation or file.generation):
            generations[file.path, session].append(file)
    if not generations:
        what = "no file of that session: it is known only from hooks" if sessions else "nothing yet"
        raise GaugedError(f"The archive holds {what}.")
    copies = defaultdict(list)
    sizes: Counter[tuple[str | None, str]] = Counter()
    for (path, session), files in generations.items():
        file = files[-1] if generation else _fullest(stores, files)
        copies[_identity(stores, file, session, into_one)].append(file)
        sizes[session, _folder_of(stores, file)] += file.size + (path in present)
    chosen = []
    for (_, session, _), same in copies.items():
        # Of equal copies, the one where most of the session lies, so that it stays together.
        folders = {file: _folder_of(stores, file) for file in same}
        ranks = {f: (-f.size, -sizes[session, folder], folder) for f, folder in folders.items()}
        chosen += _distinct(archive, sorted(same, key=ranks.__getitem__))
    return chosen


def _identity(
    stores: Stores, file: File, session: str | None, into_one: bool
) -> tuple[str, str | None, str]:
    """The same for all copies of a file. A session's files keep their names when they move."""
    trees = stores.trees
    root = Path("/") if into_one else trees.root_of(file.tree)
    if session:
        return str(root), session, file.path.removeprefix(_folder_of(stores, file))
    return trees.place_in(root, file.tree), None, file.path.removeprefix(file.tree)


def _folder_of(stores: Stores, file: File) -> str:
    return stores.trees.project_folder(file.tree, file.path) or os.path.dirname(file.path)


def _fullest(stores: Stores, generations: list[File]) -> File:
    """The latest that is neither empty nor a stub of a transcript."""
    for file in reversed(generations[1:]):
        role, _, agent = stores.trees.classify(file.tree, file.path)
        is_conversation = role is Role.TRANSCRIPT and agent != SIDE_CALLS
        is_stub = False
        with contextlib.suppress(DamagedError):
            harness = stores.trees.harness_in(file.tree)
            is_stub = is_conversation and not harness.has_conversation(stores.archive.read(file))
        if file.size and not is_stub:
            return file
    return generations[0] if generations[0].size else generations[-1]


def _distinct(archive: Archive, copies: list[File]) -> list[File]:
    """The newest first, and none that is only the beginning of an earlier one in `copies`."""
    kept: list[File] = []
    for file in copies:
        if not any(_begins_with(archive, longer, file) for longer in kept):
            kept.append(file)
    return sorted(kept, key=lambda one: -one.mtime_ns)


def _begins_with(archive: Archive, longer: File, shorter: File) -> bool:
    def digest(file: File) -> bytes:
        found, left = xxhash.xxh3_128(), shorter.size
        for chunk in archive.read(file):
            found.update(chunk[: max(0, left)])
            left -= len(chunk)
        return found.digest()

    with contextlib.suppress(DamagedError):
        return digest(longer) == digest(shorter)
    return False
