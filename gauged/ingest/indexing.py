"""Bringing the index up to date: a session whose evidence changed is read again, whole."""

import contextlib
import functools
import sqlite3
import time
import uuid
from collections.abc import Callable

import msgspec

from gauged.evidence.archive import Archive
from gauged.evidence.catalog import File
from gauged.evidence.ledger import Ledger
from gauged.evidence.segments import DamagedError
from gauged.harness import layout, records
from gauged.harness.payloads import Hooked
from gauged.harness.projects import project_of
from gauged.index import store, tables
from gauged.ingest import claims
from gauged.ingest.listener import Listener
from gauged.ingest.reconstruct import Taken
from gauged.ingest.session import read_session
from gauged.ingest.snapshots import Stored
from gauged.ingest.stream import Evidence, Part
from gauged.ingest.workers import spread
from gauged.text import clean

_WORTH_WORKERS_BYTES = 48 << 20
_COMMIT_EVERY_S = 1.0
_CWD = tables.Session.__struct_fields__.index("cwd")


class Indexer:
    def __init__(self, db: sqlite3.Connection, archive: Archive, ledger: Ledger) -> None:
        self._db = db
        self._archive = archive
        self._ledger = ledger
        self._new_projects: dict[str, str] = {}

    def update(self, listener: Listener) -> int:
        """Return how many sessions were read."""
        with self._db:
            self._mark_stale()
        read: set[str] = set()
        # Reading a fork can change what it and its parent inherited: those go round again.
        while names := [name for (name,) in self._db.execute("SELECT name FROM stale")]:
            with listener.progress("Indexing forks" if read else "Indexing", len(names)) as advance:
                self._read(names, advance)
            read.update(names)
        return len(read)

    def evidence(self, name: str) -> Evidence:
        catalog = self._archive.catalog
        files = []
        for (file_id,) in self._db.execute("SELECT file FROM sources WHERE owner = ?", (name,)):
            file = catalog.file(file_id)
            if file and (role := layout.session_file(file.tree, file.path)):
                files.append((clean(role.agent), file.mtime_ns, file.path, file.generation, file))
        events, manifests = self._ledger.events(name), self._ledger.snapshots(name)
        return Evidence(
            name,
            self._archive.folder,
            self._ledger.path,
            [Part(agent, catalog.segments(file)) for agent, *_, file in sorted(files)],
            [Hooked(e.at_ms, e.name, e.detail) for e in events],
            [
                Taken(event.at_ms, -number, Stored(self._ledger.path, manifests[event.key]))
                for number, event in enumerate(events, 1)
                if event.key in manifests
            ],
            claims.inherited_keys(self._db, store.session_id(name)),
        )

    def _mark_stale(self) -> None:
        db, catalog = self._db, self._archive.catalog
        stale, last_event = self._ledger.sessions_after(store.meta(db, "last_event"))
        if stale:
            store.set_meta(db, "last_event", last_event)
        held = catalog.sizes()
        indexed = dict(db.execute("SELECT file, size FROM sources"))
        for file_id in {file_id for file_id, _ in held.items() ^ indexed.items()}:
            before = db.execute("SELECT owner FROM sources WHERE file = ?", (file_id,))
            stale.update(owner for (owner,) in before.fetchall() if owner)
            db.execute("DELETE FROM sources WHERE file = ?", (file_id,))
            if file := catalog.file(file_id):
                owner = self._owner(file)
                db.execute("INSERT INTO sources VALUES (?, ?, ?)", (file_id, file.size, owner))
                stale.update([owner] if owner else [])
        # Damage may have been repaired since.
        damaged = "SELECT s.name FROM notes JOIN sessions s USING (session) WHERE kind = 'damaged'"
        stale.update(name for (name,) in db.execute(damaged))
        db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", ((name,) for name in stale))

    def _owner(self, file: File) -> str | None:
        role = layout.session_file(file.tree, file.path)
        if not (role and role.is_transcript):
            return None
        session = role.session
        if session is None:
            with contextlib.suppress(DamagedError):
                session = records.session_named_in(self._archive.read(file))
        return clean(session or f"agent-{role.agent}")

    def _read(self, names: list[str], advance: Callable[[int], None]) -> None:
        sizes = "SELECT total(size) FROM sources WHERE owner IN (SELECT name FROM stale)"
        large = len(names) > 1 and self._db.execute(sizes).fetchone()[0] > _WORTH_WORKERS_BYTES
        committed = time.monotonic()
        packed = spread(
            functools.partial(read_session, uuid.uuid4().hex),
            map(self.evidence, names),
            worthwhile=large,
        )
        for name, rows in zip(names, packed, strict=True):
            self._write(name, rows)
            advance(1)
            if time.monotonic() - committed > _COMMIT_EVERY_S:
                self._commit()
                committed = time.monotonic()
        self._commit()

    def _write(self, name: str, packed: bytes) -> None:
        db, session = self._db, store.session_id(name)
        rows = msgspec.msgpack.decode(packed)
        header = rows[tables.Session.table][0]
        header[-1] = header[_CWD] and self._project(header[_CWD])
        shared = claims.shared_keys(db, session)
        store.remove_session(db, session)
        db.execute("DELETE FROM stale WHERE name = ?", (name,))
        store.insert(db, session, rows)
        claims.settle(db, shared + claims.shared_keys(db, session))

    def _project(self, cwd: str) -> str:
        project = self._new_projects.get(cwd) or self._ledger.project(cwd)
        return project or self._new_projects.setdefault(cwd, project_of(cwd))

    def _commit(self) -> None:
        """The ledger first: the index may hold nothing that cannot be made again."""
        with self._ledger.db:
            for cwd, project in self._new_projects.items():
                self._ledger.remember_project(cwd, project)
        self._new_projects.clear()
        self._db.commit()
