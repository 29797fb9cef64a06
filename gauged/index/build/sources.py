"""Which session each archived file belongs to, and which files the index has yet to read."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from gauged.core import machines
from gauged.core.steps import MAIN
from gauged.core.text import clean
from gauged.evidence import snapshots
from gauged.evidence.catalog import File
from gauged.evidence.copying import Source
from gauged.evidence.ledger import Event
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role
from gauged.index import store
from gauged.index.build import bases, forks
from gauged.index.build.evidence import Evidence, Part
from gauged.index.reuse import first_seen
from gauged.index.tracking import Tracking

PARSED = (Role.TRANSCRIPT, Role.METADATA)


def mark_stale(
    db: sqlite3.Connection, stores: Stores, tracking: Tracking, *, thorough: bool
) -> bool:
    """Note the sessions whose evidence changed, take in changed memories, and say if any had."""
    catalog, meta = stores.archive.catalog, store.meta(db)
    stale, last_event = stores.ledger.sessions_after(meta.get("last_event", 0))
    identity, last_change = catalog.position()
    if thorough or meta.get("catalog") != identity or meta.get("last_change", 0) > last_change:
        indexed = dict(db.execute("SELECT file, size FROM sources"))
        changed = {file_id for file_id, _ in catalog.sizes().items() ^ indexed.items()}
    else:
        changed = set(catalog.changed_after(meta["last_change"]))
    has_memories = False
    for file_id in changed:
        before = db.execute("SELECT size, owner FROM sources WHERE file = ?", (file_id,)).fetchone()
        file = catalog.file(file_id)
        if before and file and before[0] == file.size:
            continue
        if before:
            stale.add(before[1])
            db.execute("DELETE FROM sources WHERE file = ?", (file_id,))
        role = stores.trees.role(file) if file else None
        if owner := session_of(stores, file) if file and role in PARSED else None:
            stale.add(owner)
        has_memories |= role is Role.MEMORY
        if not (owner or first_seen.index_memory_file(db, stores, file_id, file, tracking)):
            # It is damaged, and the next sync is to try again.
            identity = -1
        elif file:
            db.execute("INSERT INTO sources VALUES (?, ?, ?)", (file_id, file.size, owner))
    store.set_meta(db, catalog=identity, last_change=last_change, last_event=last_event)
    mark(db, filter(None, stale))
    return has_memories


def mark(db: sqlite3.Connection, names: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?, 0)", ((name,) for name in names))


def damaged_sessions(db: sqlite3.Connection) -> list[str]:
    query = "SELECT s.name FROM notes CROSS JOIN sessions s USING (session) WHERE kind = 'damaged'"
    return [name for (name,) in db.execute(query)]


def session_of(stores: Stores, file: File) -> str | None:
    session = stores.trees.identify(file.tree, file.path, _undamaged(stores, file)).session
    return None if session is None else clean(session)


def agent_of(stores: Stores, file: File, *, is_archived: bool = True) -> str:
    agent = stores.trees.classify(file.tree, file.path).agent
    if agent is None:
        chunks = _chunks(stores, file, is_archived=is_archived)
        agent = stores.trees.identify(file.tree, file.path, chunks).agent
    return clean(agent or MAIN)


def _chunks(stores: Stores, file: File, *, is_archived: bool) -> Iterator[bytes]:
    return _undamaged(stores, file) if is_archived else Source(file.tree, file.path).chunks()


def _undamaged(stores: Stores, file: File) -> Iterator[bytes]:
    with contextlib.suppress(DamagedError):
        yield from stores.archive.read(file)


def evidence_of(
    db: sqlite3.Connection,
    stores: Stores,
    tracking: Tracking,
    name: str,
    events: list[Event],
    offsets: Mapping[int, int],
    new_files: list[File] | None,
) -> Evidence:
    """`offsets` are what a checkpoint has read. `new_files` are on their way into the archive."""
    catalog, trees, session = stores.archive.catalog, stores.trees, store.session_id(name)
    files = new_files or _files_of(db, stores, name)
    roles = {file: role for file in files if (role := trees.role(file)) in PARSED}
    agents = _in_order(stores, list(roles), is_archived=not new_files)
    files = list(agents)
    transcripts = [file for file in files if roles[file] is Role.TRANSCRIPT]
    first = min(transcripts, key=lambda file: machines.is_imported(file.tree), default=None)
    tree = first.tree if first else None
    harness = trees.harness_in((transcripts or files)[0].tree) if files else registry.default()

    def part(file: File, until: int | None = None) -> Part:
        read = offsets.get(file.id, 0)
        start = 0 if roles.get(file) is Role.METADATA else read
        held = () if new_files or read == file.size else catalog.segments(file, from_byte=start)
        return Part(agents.get(file, MAIN), file.id, file.size, held, until)

    def own_transcripts(of: str) -> list[File]:
        some = [f for f in _files_of(db, stores, of) if trees.role(f) is Role.TRANSCRIPT]
        return [file for file, agent in _in_order(stores, some).items() if agent == MAIN]

    begins = transcripts[0] if transcripts and agents[transcripts[0]] == MAIN else None
    chunks = functools.partial(_chunks, stores, is_archived=not new_files)
    past = bases.inherited(db, harness, begins, own_transcripts, chunks) if begins else []
    if new_files:
        # It is read from the disk now, and then again with its base from the archive.
        past = [bases.Inherited(replace(one.row, seen=0), [], 0) for one in past[-1:]]
    # A transcript that moved to another of the config folder's trees is still of the same place.
    home_tree = tree and (root := harness.root_of(tree)) and harness.tree_of(root)
    inherited = frozenset() if new_files else forks.inherited_keys(db, session)
    return Evidence(
        name=name,
        harness=harness,
        archive=stores.archive.folder,
        snapshot_store=snapshots.SnapshotStore(stores.ledger.path),
        parts=[*(part(f, one.until) for one in past for f in one.files), *map(part, transcripts)],
        subjects=tracking.subjects(tree and clean(home_tree or tree), harness),
        tracking=tracking,
        path=next(
            (clean(f.path) for f in transcripts if (agents[f], f.tree) == (MAIN, tree)), None
        ),
        changed_ns=max((file.mtime_ns for file in files), default=0),
        metadata=[part(file) for file in files if roles[file] is Role.METADATA],
        events=[event.interpreted() for event in events],
        snapshots=list(snapshots.taken_at(stores.ledger, events)),
        inherited=inherited,
        copied_sizes=forks.copied_sizes(db, session) if inherited else {},
        machine=machines.machine_of(tree) if tree else stores.ledger.machine_of(name),
        bases=[one.row for one in past],
    )


def _files_of(db: sqlite3.Connection, stores: Stores, name: str) -> list[File]:
    rows = db.execute("SELECT file, size FROM sources WHERE owner = ?", (name,))
    find = stores.archive.catalog.file
    return [file._replace(size=size) for key, size in rows if (file := find(key))]


def _in_order(stores: Stores, files: list[File], *, is_archived: bool = True) -> dict[File, str]:
    """As they are read, each with its agent."""
    agents = {file: agent_of(stores, file, is_archived=is_archived) for file in files}

    def order(file: File) -> tuple[str, str, int, str, int]:
        made = stores.trees.harness_in(file.tree).transcript_id(file.path) or ""
        return agents[file], made, file.mtime_ns, file.path, file.generation

    return {file: agents[file] for file in sorted(files, key=order)}


def files_with_sessions(db: sqlite3.Connection, stores: Stores) -> list[tuple[File, str | None]]:
    owners = dict(db.execute("SELECT file, owner FROM sources WHERE owner NOT NULL"))
    files = stores.archive.catalog.files()
    return [(file, owners.get(file.id) or session_of(stores, file)) for file in files]
