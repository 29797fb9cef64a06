"""Which session each archived file belongs to, and which files the index has yet to read."""

import contextlib
import sqlite3
from collections.abc import Iterator

from gauged.core.steps import MAIN
from gauged.core.text import clean
from gauged.evidence import snapshots
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role
from gauged.index import store
from gauged.index.build import forks
from gauged.index.build.stream import Evidence, Part
from gauged.index.reuse import first_seen
from gauged.index.tracking import Tracking


def mark_stale(db: sqlite3.Connection, stores: Stores, tracking: Tracking) -> None:
    """Note the sessions whose evidence changed, and take in changed memory files."""
    catalog = stores.archive.catalog
    (last_event,) = db.execute("SELECT total(value) FROM meta WHERE name = 'last_event'").fetchone()
    stale, last_event = stores.ledger.sessions_after(int(last_event))
    if stale:
        db.execute("REPLACE INTO meta VALUES ('last_event', ?)", (last_event,))
    indexed = dict(db.execute("SELECT file, size FROM sources"))
    sizes = catalog.sizes()
    differing = () if sizes == indexed else sizes.items() ^ indexed.items()
    for file_id in {file_id for file_id, _ in differing}:
        before = db.execute("SELECT owner FROM sources WHERE file = ?", (file_id,))
        stale.update(owner for (owner,) in before.fetchall() if owner)
        db.execute("DELETE FROM sources WHERE file = ?", (file_id,))
        file = catalog.file(file_id)
        is_parsed = file and stores.trees.role(file) in (Role.TRANSCRIPT, Role.METADATA)
        owner = session_of(stores, file) if file and is_parsed else None
        if owner:
            stale.add(owner)
        taken_in = owner or first_seen.index_memory_file(db, stores, file_id, file, tracking)
        if file and taken_in:
            db.execute("INSERT INTO sources VALUES (?, ?, ?)", (file_id, file.size, owner))
    # Damage may have been repaired since.
    damaged = "SELECT s.name FROM notes JOIN sessions s USING (session) WHERE kind = 'damaged'"
    stale.update(name for (name,) in db.execute(damaged))
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", ((name,) for name in stale))


def session_of(stores: Stores, file: File) -> str | None:
    session = stores.trees.identify(file.tree, file.path, _undamaged(stores, file)).session
    return None if session is None else clean(session)


def agent_of(stores: Stores, file: File) -> str:
    agent = stores.trees.classify(file.tree, file.path).agent
    if agent is None:
        agent = stores.trees.identify(file.tree, file.path, _undamaged(stores, file)).agent
    return clean(agent or MAIN)


def _undamaged(stores: Stores, file: File) -> Iterator[bytes]:
    with contextlib.suppress(DamagedError):
        yield from stores.archive.read(file)


def evidence_of(db: sqlite3.Connection, stores: Stores, tracking: Tracking, name: str) -> Evidence:
    catalog, ledger, trees = stores.archive.catalog, stores.ledger, stores.trees
    owned = db.execute("SELECT file FROM sources WHERE owner = ?", (name,))
    agents = {file: agent_of(stores, file) for (key,) in owned if (file := catalog.file(key))}
    files = sorted(agents, key=lambda f: (agents[f], f.mtime_ns, f.path, f.generation))
    transcripts = [file for file in files if trees.role(file) is Role.TRANSCRIPT]
    metadata = [file for file in files if trees.role(file) is Role.METADATA]
    tree = transcripts[0].tree if transcripts else None
    harness = trees.harness_in((transcripts or files)[0].tree) if files else registry.default()
    events = ledger.events(name)
    return Evidence(
        name=name,
        harness=harness,
        archive=stores.archive.folder,
        snapshot_store=snapshots.SnapshotStore(ledger.path),
        parts=[Part(agents[file], catalog.segments(file)) for file in transcripts],
        events=[event.interpreted() for event in events],
        snapshots=list(snapshots.taken_at(ledger, events)),
        inherited=forks.inherited_keys(db, store.session_id(name)),
        subjects=tracking.subjects(tree and clean(tree), harness),
        tracking=tracking,
        metadata=[Part(agents[file], catalog.segments(file)) for file in metadata],
        copied_sizes=forks.copied_sizes(db, store.session_id(name)),
    )


def files_with_sessions(db: sqlite3.Connection, stores: Stores) -> list[tuple[File, str | None]]:
    owners = dict(db.execute("SELECT file, owner FROM sources WHERE owner NOT NULL"))
    files = stores.archive.catalog.files()
    return [(file, owners.get(file.id) or session_of(stores, file)) for file in files]
