"""What a change to the memory folders or their links means for an index that is already made."""

import functools
import sqlite3
from collections import defaultdict

import msgspec

from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.index import store, tables
from gauged.index.build import checkpoints, sources
from gauged.index.build.writer import Writer
from gauged.index.reuse import first_seen
from gauged.index.tracking import Tracking


def retrack(db: sqlite3.Connection, stores: Stores, writer: Writer) -> None:
    """Mark stale the sessions for which some path now means something else."""
    tracking = writer.tracking
    packed, stored = msgspec.msgpack.encode(tracking), store.meta(db).get("tracking")
    if packed == stored:
        return
    store.set_meta(db, tracking=packed)
    if stored is None:
        return
    before = msgspec.msgpack.decode(stored, type=Tracking)

    @functools.cache
    def has_changed(harness: str, tree: str | None, path: str) -> bool:
        old, new = (one.subjects(tree, registry.by_name()[harness]) for one in (before, tracking))
        return old.of(path) != new.of(path)

    held = defaultdict(set)
    for session, scope in db.execute("SELECT session, scope FROM scopes WHERE is_own"):
        held[session].add(scope)
    stale = []
    query = "SELECT paths, s.* FROM sessions s LEFT JOIN asked_paths USING (session)"
    for paths, session, *fields in db.execute(query):
        header, asked = tables.Session(*fields), msgspec.msgpack.decode(paths) if paths else []
        if header.memory_folder:
            asked.append(
                f"{header.memory_folder}/{registry.by_name()[header.harness].memory.index_name}"
            )
        scopes = {one.scope for one in writer.scopes(header)}
        is_same = scopes <= held[session] and not any(
            has_changed(header.harness, header.tree, path) for path in asked
        )
        is_moved = header.machine and header.project != writer.project_of(header)
        if (
            is_moved
            or not is_same
            or _lost_a_scope(before, tracking, header, held[session] - scopes)
        ):
            stale.append(header.name)
    sources.mark(db, stale)
    checkpoints.drop(db)
    indexed = {file_id for (file_id,) in db.execute("SELECT file FROM sources WHERE owner IS NULL")}
    for file in stores.archive.catalog.files():
        if file.id in indexed and file.path.endswith(".md"):
            first_seen.index_memory_file(db, stores, file.id, file, tracking)


def _lost_a_scope(
    before: Tracking, after: Tracking, header: tables.Session, others: set[str]
) -> bool:
    """One of the scopes that its header no longer gives has another name now, or another owner."""
    harness = registry.by_name()[header.harness]
    old, new = (one.subjects(header.tree, harness) for one in (before, after))
    is_shared = {folder for folder, _ in before.owners}
    return any(
        scope in is_shared or old.folder_named(scope) != new.folder_named(scope) for scope in others
    )
