"""Which evidence is whose, and which of it the index has yet to read."""

import contextlib
import sqlite3

from gauged.core.text import clean
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import layout, records
from gauged.harnesses.claude_code.payloads import Hooked
from gauged.index import store
from gauged.index.build import forks
from gauged.index.build.reconstruct import Taken
from gauged.index.build.snapshots import Stored
from gauged.index.build.stream import Evidence, Part
from gauged.index.reuse import first_seen
from gauged.index.tracking import Tracking

_Owned = tuple[str, int, str, int, File]
"""In the order of reading: by agent, time, path and generation."""


def mark_stale(db: sqlite3.Connection, stores: Stores, tracking: Tracking) -> None:
    """Note the sessions whose evidence changed, and take in changed memory files."""
    catalog = stores.archive.catalog
    stale, last_event = stores.ledger.sessions_after(store.meta(db, "last_event"))
    if stale:
        store.set_meta(db, "last_event", last_event)
    indexed = dict(db.execute("SELECT file, size FROM sources"))
    for file_id in {file_id for file_id, _ in catalog.sizes().items() ^ indexed.items()}:
        before = db.execute("SELECT owner FROM sources WHERE file = ?", (file_id,))
        stale.update(owner for (owner,) in before.fetchall() if owner)
        db.execute("DELETE FROM sources WHERE file = ?", (file_id,))
        file = catalog.file(file_id)
        owner = session_of(stores, file, indexed_only=True) if file else None
        stale.update([owner] if owner else [])
        taken_in = owner or first_seen.index_memory_file(
            db, stores.archive, file_id, file, tracking
        )
        if file and taken_in:
            db.execute("INSERT INTO sources VALUES (?, ?, ?)", (file_id, file.size, owner))
    # Damage may have been repaired since.
    damaged = "SELECT s.name FROM notes JOIN sessions s USING (session) WHERE kind = 'damaged'"
    stale.update(name for (name,) in db.execute(damaged))
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", ((name,) for name in stale))


def session_of(stores: Stores, file: File, *, indexed_only: bool = False) -> str | None:
    role = stores.trees.session_file(file.tree, file.path)
    if role is None or (indexed_only and not (role.is_transcript or role.names_the_agent)):
        return None
    session = role.session
    if session is None:
        with contextlib.suppress(DamagedError):
            session = records.session_named_in(stores.archive.read(file))
    return clean(session or f"agent-{role.agent}")


def evidence_of(db: sqlite3.Connection, stores: Stores, tracking: Tracking, name: str) -> Evidence:
    catalog, ledger = stores.archive.catalog, stores.ledger
    files: list[_Owned] = []
    about: list[_Owned] = []
    for (file_id,) in db.execute("SELECT file FROM sources WHERE owner = ?", (name,)):
        file = catalog.file(file_id)
        if file and (role := layout.session_file(file.tree, file.path)):
            found = (clean(role.agent), file.mtime_ns, file.path, file.generation, file)
            (files if role.is_transcript else about).append(found)
    files.sort()
    events = ledger.events(name)
    manifests = ledger.snapshots(name) if events else {}
    return Evidence(
        name=name,
        archive=stores.archive.folder,
        ledger=ledger.path,
        parts=[Part(agent, catalog.segments(file)) for agent, *_, file in files],
        events=[Hooked.of(event) for event in events],
        snapshots=[
            Taken(event.at_ms, -number, Stored(ledger.path, manifests[event.key]))
            for number, event in enumerate(events, 1)
            if event.key in manifests
        ],
        inherited=forks.inherited_keys(db, store.session_id(name)),
        subjects=tracking.subjects(clean(files[0][-1].tree) if files else None),
        tracking=tracking,
        about=[Part(agent, catalog.segments(file)) for agent, *_, file in sorted(about)],
    )


def files_with_sessions(db: sqlite3.Connection, stores: Stores) -> list[tuple[File, str | None]]:
    owners = dict(db.execute("SELECT file, owner FROM sources WHERE owner NOT NULL"))
    return [
        (file, owners.get(file.id) or session_of(stores, file))
        for file in stores.archive.catalog.files()
    ]
