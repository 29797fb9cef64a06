"""Bringing the index up to date: a session whose evidence changed is read again, whole."""

import contextlib
import functools
import sqlite3
import time
import uuid
from collections.abc import Callable
from typing import TypeVar

import msgspec

from gauged.core.listener import Listener
from gauged.evidence.ledger import Ledger
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.index import store, tables
from gauged.index.build import forks, sources
from gauged.index.build.stream import Evidence
from gauged.index.reuse import first_seen
from gauged.index.tracking import Tracking, remember_links, tracking_of
from gauged.system import paths
from gauged.system.projects import project_of
from gauged.system.workers import Workers

Done = TypeVar("Done")

_COMMIT_EVERY_S = 1.0


class Indexer:
    """What is left to do is kept in the index itself, so a crash forgets none of it."""

    def __init__(
        self, db: sqlite3.Connection, stores: Stores, tracking: Tracking, listener: Listener
    ) -> None:
        self.read: set[str] = set()
        self.matched: set[str] = set()
        self.db, self._stores, self._tracking, self._listener = db, stores, tracking, listener
        self._workers = Workers()
        self._projects = Projects(stores.ledger)
        self._new_memory_folders: dict[str, str] = {}
        self._unmatched: list[str] = []

    def update(self) -> None:
        with self.db:
            sources.mark_stale(self.db, self._stores, self._tracking)
        remember_links(self.db, self._stores.ledger)
        if tracking_of(self._stores) != self._tracking:
            # This index is about to be made again, so nothing more is put into it.
            return
        with contextlib.closing(self._workers):
            # Reading a fork can change what it and its parent inherited: those go round again.
            while names := self._names("SELECT name FROM stale"):
                from gauged.index.build.session import read_session

                # In the order of the tables' keys, so that each page is written once.
                names.sort(key=store.session_id)
                read = functools.partial(read_session, uuid.uuid4().hex)
                self._each("Forks" if self.read else "Indexing", "stale", names, read, self._write)
                self.read.update(names)
            with self.db:
                first_seen.settle(self.db)
            # By project, because a worker keeps a project's passages at hand.
            query = "SELECT name FROM sessions WHERE name IN unmatched ORDER BY project"
            if self._names("SELECT name FROM unmatched LIMIT 1"):
                from gauged.index.reuse.match import Matcher

                self.matched = set(names := self._names(query))
                with contextlib.closing(Matcher(self._stores.home.index)) as matcher:
                    self._each("Matching", "unmatched", names, matcher, self._write_reuses)
        if self._unmatched:
            more = f" and {len(self._unmatched) - 1:,} more" if self._unmatched[1:] else ""
            sessions = f"session {self._unmatched[0]}{more}"
            self._listener.warning(f"Reuse is unknown in {sessions}. Run: gauged doctor")

    def _names(self, query: str) -> list[str]:
        return [name for (name,) in self.db.execute(query)]

    def _each(
        self,
        label: str,
        queue: str,
        names: list[str],
        work: Callable[[Evidence], Done],
        write: Callable[[int, Done], None],
    ) -> None:
        size = f"SELECT total(size) FROM sources WHERE owner IN {queue}"
        total_bytes = self.db.execute(size).fetchone()[0] if len(names) > 1 else 0
        jobs = (sources.evidence_of(self.db, self._stores, self._tracking, name) for name in names)
        results = self._workers.map(work, jobs, total_bytes=total_bytes)
        committed = time.monotonic()
        with self._listener.progress(label, len(names)) as advance:
            for name, done in zip(names, results, strict=True):
                self.db.execute(f"DELETE FROM {queue} WHERE name = ?", (name,))
                write(store.session_id(name), done)
                advance(1)
                if time.monotonic() - committed > _COMMIT_EVERY_S:
                    self._commit()
                    committed = time.monotonic()
        self._commit()

    def _write(self, session: int, packed: bytes) -> None:
        db = self.db
        rows = msgspec.msgpack.decode(packed)
        header = msgspec.convert(rows.pop(tables.Session.table)[0], tables.Session)
        header.project = header.cwd and self._projects.of(header.cwd)
        shared = []
        if db.execute("SELECT 1 FROM sessions WHERE session = ?", (session,)).fetchone():
            shared = forks.shared_keys(db, session)
            first_seen.unsettle(db, session)
            for row in tables.SESSION_TABLES:
                db.execute(f"DELETE FROM {row.table} WHERE session = ?", (session,))
        store.insert_rows(db, session, [header, *self._scopes(header)])
        store.insert(db, session, rows)
        first_seen.unsettle(db, session)
        db.execute("INSERT OR IGNORE INTO unmatched VALUES (?)", (header.name,))
        forks.settle(db, shared + forks.shared_keys(db, session))

    def _scopes(self, header: tables.Session) -> list[tables.Row]:
        """Where the session could reuse text from: its project, and its memory folders."""
        harness = registry.by_name()[header.harness]
        folders = [header.memory_folder] if header.memory_folder else []
        if header.project and header.tree and not folders:
            shared = self._stores.ledger.memory_folders_of(header.project, header.tree)
            default = harness.memory.default_folder(header.tree, header.project)
            folders = [default, *shared] if default else []
        elif header.project and folders and harness.memory.is_custom(folders[0]):
            self._new_memory_folders[folders[0]] = header.project
        scopes = [header.project] if header.project else []
        folders = list(map(self._tracking.subjects(header.tree, harness).folder_named, folders))
        return [tables.own_scope(scope, header) for scope in (*scopes, *folders)]

    def _write_reuses(self, session: int, found: list[tables.Reuse] | tables.Note) -> None:
        self.db.execute("DELETE FROM reuses WHERE session = ?", (session,))
        failed = "DELETE FROM notes WHERE session = ? AND kind = 'failed' AND place = ?"
        self.db.execute(failed, (session, tables.WHILE_MATCHING))
        if isinstance(found, tables.Note):
            self._unmatched.append(found.name)
        store.insert_rows(self.db, session, found if isinstance(found, list) else [found])

    def _commit(self) -> None:
        """The ledger first: the index may hold nothing that cannot be made again."""
        ledger = self._stores.ledger
        with ledger.db:
            self._projects.save()
            for folder, project in self._new_memory_folders.items():
                ledger.remember_memory_folder(folder, project)
        self._new_memory_folders.clear()
        self.db.commit()


class Projects:
    """A folder keeps the project that it first had, and a project keeps its first spelling."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsaved: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def of(self, cwd: str) -> str:
        stored = self._unsaved.get(cwd) or self._ledger.project(cwd)
        project = stored or project_of(cwd)
        if paths.is_windows(project):
            project = self._first_spelling(project)
        if project != stored:
            self._unsaved[cwd] = project
        return project

    def save(self) -> None:
        """The caller commits."""
        for cwd, project in self._unsaved.items():
            # A hook or an older release stores a Windows folder as it was spelt.
            self._ledger.remember_project(cwd, project, replace=paths.is_windows(project))
        self._unsaved.clear()

    def _first_spelling(self, project: str) -> str:
        if not self._spellings:
            for stored in self._ledger.projects().values():
                if paths.is_windows(stored):
                    self._spellings.setdefault(paths.identity(stored), project_of(stored))
        return self._spellings.setdefault(paths.identity(project), project_of(project))
