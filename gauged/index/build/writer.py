"""Putting what was read of a session into the index, in place of what it had."""

import sqlite3
from typing import Any

import msgspec

from gauged.core import machines
from gauged.evidence import agent_stores, disk_facts
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.index import fulltext, store, tables
from gauged.index.build import checkpoints, forks
from gauged.index.build.desk import Result
from gauged.index.build.projects import Projects
from gauged.index.build.session import WHOLE_SESSION
from gauged.index.reuse import first_seen
from gauged.index.reuse.match import FOUND, Matched
from gauged.index.store import Values
from gauged.index.tracking import Tracking, remember_store_links
from gauged.system.projects import repository_of

_WAITING_PASSAGES = 4000
_HELD = tables.HeldRecord.table
_WORKED = """SELECT DISTINCT folder, project FROM json_each(?) CROSS JOIN working_folders w
    ON w.session = value JOIN sessions s ON s.session = value WHERE machine IS NULL"""
_SCOPES = "SELECT DISTINCT scope FROM json_each(?) CROSS JOIN scopes ON session = value"


class Writer:
    def __init__(self, db: sqlite3.Connection, ledger: Ledger, tracking: Tracking) -> None:
        self.tracking, self.compares_forks = tracking, forks.is_comparing(db)
        self._db, self._ledger, self._projects = db, ledger, Projects(ledger)
        self._new_memory_folders: dict[str, str] = {}
        self._disk_facts: dict[int, Any] = {}
        self._written: set[int] = set()
        self._passages: list[tuple[int, list[fulltext.Passage]]] = []
        self._waiting = 0
        self.has_found_stores = False
        """A session worked where agents keep memories that the archive knew nothing of."""

    def write(self, result: Result) -> None:
        db, header = self._db, result.header
        session = store.session_id(header.name)
        header.project = self.project_of(header)
        last = result.provisional[WHOLE_SESSION] if result.checkpoint else result.rows
        for table, rows in store.values_of([header, *self.scopes(header)]).items():
            last.setdefault(table, []).extend(rows)
        old = db.execute("SELECT precedence FROM sessions WHERE session = ?", (session,)).fetchone()
        met = first_seen.sightings(db, session) if old else set()
        compares_all = self.compares_forks and (
            result.is_whole or forks.could_change_places(db, session, old[0], header.precedence)
        )
        keys = set(forks.shared_keys(db, session) if old and compares_all else ())
        if old and result.is_whole:
            for row in tables.SESSION_TABLES:
                db.execute(f"DELETE FROM {row.table} WHERE session = ?", (session,))
        elif old:
            for owner in result.provisional:
                keys.update(self._undo(session, owner))
        store.insert(db, session, result.rows)
        for owner, some in result.provisional.items():
            self._insert_for_now(session, owner, some)
        self._written.add(session)
        self._disk_facts |= result.disk_facts
        self._passages.append((session, result.passages))
        self._waiting += len(result.passages)
        if self._waiting > _WAITING_PASSAGES:
            self._add_passages()
        if result.checkpoint:
            checkpoints.save(db, session, result.checkpoint)
        first_seen.unsettle(db, met ^ first_seen.sightings(db, session))
        db.execute("INSERT OR IGNORE INTO unmatched VALUES (?)", (header.name,))
        if compares_all:
            keys.update(forks.shared_keys(db, session))
        elif self.compares_forks:
            keys.update(row[0] for some in (result.rows, last) for row in some.get(_HELD, ()))
        if self.compares_forks:
            forks.settle(db, keys)

    def write_matched(self, name: str, matched: Matched) -> None:
        db, session = self._db, store.session_id(name)
        for row in FOUND:
            db.execute(f"DELETE FROM {row.table} WHERE session = ?", (session,))
        failed = "DELETE FROM notes WHERE session = ? AND kind = 'failed' AND place = ?"
        db.execute(failed, (session, tables.WHILE_MATCHING))
        store.insert_rows(db, session, [matched.failure] if matched.failure else matched.rows)
        db.execute(
            "UPDATE checkpoints SET matched = ? WHERE session = ?", (matched.progress, session)
        )

    def project_of(self, header: tables.Session) -> str | None:
        own = self._projects.of_session(header)
        if own and header.machine:
            return dict(self.tracking.joined).get((header.machine, own), own)
        return own

    def scopes(self, header: tables.Session) -> list[tables.SessionScope]:
        """Where the session could reuse text from: its project, and its memory folders."""
        harness = registry.by_name()[header.harness]
        folders = [header.memory_folder] if header.memory_folder else []
        if (own := self._projects.of_session(header)) and header.tree and not folders:
            owner = machines.on(header.machine, own) if header.machine else own
            shared = self._ledger.memory_folders_of(owner, header.tree)
            default = harness.memory.default_folder(header.tree, own)
            folders = [default, *shared] if default else []
        elif own and folders and not header.machine and harness.memory.is_custom(folders[0]):
            self._new_memory_folders[folders[0]] = own
        scopes = [header.project] if header.project else []
        folders = list(map(self.tracking.subjects(header.tree, harness).folder_named, folders))
        return [tables.own_scope(scope, header) for scope in (*scopes, *folders)]

    def _add_passages(self) -> None:
        if self._waiting:
            fulltext.add(self._db, self._passages)
        self._passages, self._waiting = [], 0

    def flush(self) -> None:
        """Before each commit. The index may hold nothing that the ledger cannot give again."""
        self._add_passages()
        with self._ledger.db:
            self._projects.save()
            for folder, project in self._new_memory_folders.items():
                self._ledger.remember_memory_folder(folder, project)
        self._new_memory_folders.clear()
        disk_facts.remember(self._ledger, self._disk_facts)
        self._disk_facts.clear()
        if self._written:
            self._find_agent_stores()

    def _find_agent_stores(self) -> None:
        """An agent's store lies wherever it ran, as in a worktree of its own or after a `cd`."""
        ids, self._written = (str(list(self._written)),), set()
        worked = set()
        for folder, project in self._db.execute(_WORKED, ids).fetchall():
            is_inside = f"{folder}/".startswith(f"{project}/")
            known = self._ledger.project(folder) or repository_of(folder)
            worked.add((folder, known or (project if is_inside else folder)))
        self.has_found_stores |= agent_stores.discover_in(self._ledger, worked)
        remember_store_links(self._ledger, [scope for (scope,) in self._db.execute(_SCOPES, ids)])

    def _insert_for_now(self, session: int, owner: int, rows: Values) -> None:
        """Note their keys, and the settled rows that they take the place of."""
        db, keys, replaced = self._db, {}, {}
        for table, values in rows.items():
            shape = store.shape_of(table)
            keys[table] = [row[: shape.key_columns] for row in values]
            query = f"SELECT * FROM {table} WHERE {shape.is_key}"
            found = (row for key in keys[table] for row in db.execute(query, (session, *key)))
            replaced[table] = [row[1:] for row in found]
        store.insert(db, session, rows)
        packed = msgspec.msgpack.encode((keys, replaced))
        db.execute("REPLACE INTO undo VALUES (?, ?, ?)", (session, owner, packed))

    def _undo(self, session: int, owner: int) -> list[Any]:
        """Return the keys of the records that this touched."""
        db, where = self._db, "FROM undo WHERE session = ? AND owner = ?"
        for (packed,) in db.execute(f"SELECT packed {where}", (session, owner)).fetchall():
            keys, replaced = msgspec.msgpack.decode(packed)
            for table, some in keys.items():
                query = f"DELETE FROM {table} WHERE {store.shape_of(table).is_key}"
                db.executemany(query, ((session, *key) for key in some))
            store.insert(db, session, replaced)
            return [key for (key,) in keys.get(_HELD, ())]
        return []
