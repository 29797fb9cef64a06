"""The ledger: hook events and what was true of the disk when they happened. It only grows."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gauged.core import machines
from gauged.core.errors import GaugedError, RefusedError
from gauged.harnesses import registry
from gauged.harnesses.payloads import HookEvent
from gauged.harnesses.protocol import Harness
from gauged.system import database, disk, locks
from gauged.system.home import Home

REVISIONS = ("0001", "0002", "0003", "0004")
EVENT_COLUMNS = "key, at_ms, session, name, detail"
AGENT_STORES = "agent_stores"
"""The kind of the journal's entries that say where agents keep memories."""
_RECENT_EVENTS = 5000
_RECENT = "WHERE machine IS NULL ORDER BY id DESC LIMIT ?"


class Event(NamedTuple):
    key: str
    """The same for an event's spooled and posted copies, and for no other event."""
    at_ms: int
    session: str
    name: str
    detail: dict[str, Any]

    @classmethod
    def of_row(cls, key: str, at_ms: int, session: str, name: str, detail: str) -> "Event":
        return cls(key, at_ms, session, name, json.loads(detail))

    def interpreted(self) -> HookEvent:
        return registry.default().payloads.interpret(self.at_ms, self.name, self.detail)


class Ledger:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path, self.db = path, db

    @classmethod
    def open(cls, home: Home) -> "Ledger":
        """Make it or migrate it, if need be."""
        if not home.ledger.exists():
            _create(home)
        ledger = cls(home.ledger, database.connect(home.ledger))
        try:
            is_current = ledger.is_current()
            ledger.execute("PRAGMA synchronous = FULL")
            if not is_current:
                from gauged.evidence import orm

                with locks.locked(home.lock("ledger")):
                    orm.migrate(home.ledger)
        except BaseException:
            ledger.close()
            raise
        return ledger

    def close(self) -> None:
        self.db.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that keeps other writers out from its start."""
        with self.db:
            self.execute("BEGIN IMMEDIATE")
            yield

    def add_event(self, event: Event, machine: str | None = None) -> bool:
        """Return whether it is new. The caller commits."""
        row = (*event[:-1], json.dumps(event.detail, separators=(",", ":")), machine)
        query = f"INSERT OR IGNORE INTO events ({EVENT_COLUMNS}, machine) VALUES (?, ?, ?, ?, ?, ?)"
        return bool(self.execute(query, *row).rowcount)

    def events(self, session: str) -> list[Event]:
        return self._events("session = ? ORDER BY at_ms, id", session)

    def events_between(self, session: str, after_id: int, last_id: int) -> list[Event]:
        condition = "session = ? AND id > ? AND id <= ? ORDER BY at_ms, id"
        return self._events(condition, session, after_id, last_id)

    def event_keys(self, session: str) -> set[str]:
        return set(self._column("SELECT key FROM events WHERE session = ?", session))

    def events_with_origins(
        self, session: str, but: Container[str]
    ) -> list[tuple[Event, str | None, str | None]]:
        """As they were recorded, each with its machine and its snapshot, `but` for some keys."""
        rows = self.fetch(
            f"SELECT machine, manifest, {EVENT_COLUMNS} FROM events LEFT JOIN snapshots"
            " ON event = key WHERE session = ? ORDER BY id",
            session,
        )
        return [(Event.of_row(*row[2:]), row[0], row[1]) for row in rows if row[2] not in but]

    def goes_on_from(self, earlier: "Ledger") -> bool:
        """Was the other's last event recorded here too, if only to be forgotten since?"""
        count = self._value("SELECT seq FROM sqlite_sequence WHERE name = 'events'") or 0
        for number, key in earlier.fetch("SELECT id, key FROM events ORDER BY id DESC LIMIT 1"):
            here = self._value("SELECT key FROM events WHERE id = ?", number)
            return bool(number <= count and here in (None, key))
        return True

    def machine_of(self, session: str) -> str | None:
        """The machine that all of a session's events were imported from, if any."""
        query = "SELECT machine FROM events WHERE session = ? ORDER BY machine LIMIT 1"
        machine: str | None = self._value(query, session)
        return machine

    def last_event_id(self) -> int:
        return self._value("SELECT max(id) FROM events") or 0

    def last_event_ms(self, session: str) -> int:
        """0 if it has none."""
        return self._value("SELECT max(at_ms) FROM events WHERE session = ?", session) or 0

    def latest_events(self, name: str) -> list[Event]:
        """The events of this name among the last `_RECENT_EVENTS` of this machine."""
        condition = f"name = ? AND id IN (SELECT id FROM events {_RECENT})"
        return self._events(condition, name, _RECENT_EVENTS)

    def latest_sessions(self, most: int) -> list[str]:
        """Those of the last `_RECENT_EVENTS`, latest first."""
        recent = f"SELECT id, session FROM events {_RECENT}"
        query = f"SELECT session FROM ({recent}) GROUP BY 1 ORDER BY max(id) DESC LIMIT ?"
        return self._column(query, _RECENT_EVENTS, most)

    def _events(self, where: str, *values: object) -> list[Event]:
        rows = self.fetch(f"SELECT {EVENT_COLUMNS} FROM events WHERE {where}", *values)
        return [Event.of_row(*row) for row in rows]

    def event_counts(self) -> dict[str, int]:
        """By session."""
        return dict(self.fetch("SELECT session, count(*) FROM events GROUP BY 1"))

    def remove_events(self, sessions: Iterable[str]) -> None:
        """The caller commits."""
        for session in sessions:
            self.execute("DELETE FROM events WHERE session = ?", session)

    def sessions_after(self, event_id: int) -> tuple[set[str], int]:
        """The sessions that have later events, and the id of the last event."""
        latest = dict(self.fetch("SELECT id, session FROM events WHERE id > ?", event_id))
        return set(latest.values()), max(latest, default=event_id)

    def harnesses(self) -> dict[Path, Harness]:
        """Each config folder's harness. A folder whose harness is not installed is left out."""
        every = self.harnesses_of_all_machines().items()
        return {root: its for root, its in every if not machines.is_imported(str(root))}

    def harnesses_of_all_machines(self) -> dict[Path, Harness]:
        known = registry.by_name()
        rows = self.fetch("SELECT path, harness FROM roots ORDER BY path")
        return {Path(os.fsdecode(path)): known[name] for path, name in rows if name in known}

    def harness_of(self, root: Path) -> Harness:
        name = self._value("SELECT harness FROM roots WHERE path = ?", os.fsencode(root))
        return registry.by_name().get(name) or registry.owner_of(root)

    def roots(self, harness: Harness | None = None) -> list[Path]:
        return [root for root, its in self.harnesses().items() if harness in (None, its)]

    def install_times_ms(self) -> dict[Path, int]:
        """Since when the hooks should have run, in each config folder that has them."""
        rows = self.fetch("SELECT path, installed_at_ms FROM roots WHERE installed_at_ms NOT NULL")
        return {Path(os.fsdecode(path)): at_ms for path, at_ms in rows}

    def remember_roots(self, roots: Iterable[Path], harness: Harness | None = None) -> None:
        query = "INSERT OR IGNORE INTO roots (path, harness) VALUES (?, ?)"
        with self.db:
            for root in set(roots) - set(self.harnesses_of_all_machines()):
                self.execute(query, os.fsencode(root), (harness or registry.owner_of(root)).name)

    def project(self, cwd: str) -> str | None:
        project: str | None = self._value("SELECT project FROM projects WHERE cwd = ?", cwd)
        return project

    def projects(self) -> dict[str, str]:
        """By working folder, in the order in which they were first seen."""
        return dict(self.fetch("SELECT cwd, project FROM projects ORDER BY rowid"))

    def remember_project(self, cwd: str, project: str, *, replace: bool = False) -> None:
        """Without `replace`, the first answer stands. The caller commits."""
        self.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", cwd, project)
        if replace:
            self.execute("UPDATE projects SET project = ? WHERE cwd = ?", project, cwd)

    def forget_project(self, project: str) -> None:
        with self.db:
            for table in ("projects", "imported_projects", "repositories"):
                self.execute(f"DELETE FROM {table} WHERE project = ?", project)
            query = "DELETE FROM journal WHERE kind = ? AND json_extract(body, '$.project') = ?"
            self.execute(query, AGENT_STORES, project)

    def memory_folders(self) -> list[str]:
        return self._column("SELECT DISTINCT path FROM memory_folders ORDER BY 1")

    def memory_folder_owners(self) -> list[tuple[str, str]]:
        return self.fetch("SELECT path, owner FROM memory_folders ORDER BY 1, 2")

    def memory_folders_of(self, project: str, tree: str) -> list[str]:
        return self._column("SELECT path FROM memory_folders WHERE owner IN (?, ?)", project, tree)

    def owners_of_memory_folder(self, path: str) -> list[str]:
        return self._column("SELECT owner FROM memory_folders WHERE path = ?", path)

    def remember_memory_folder(self, path: str, owner: str) -> None:
        """The caller commits."""
        if owner not in self.owners_of_memory_folder(path):
            self.execute("INSERT OR IGNORE INTO memory_folders VALUES (?, ?)", path, owner)

    def remove_journal_entries(self, kind_prefix: str, number: int) -> None:
        """Remove the entries of these kinds whose body has this `number`. The caller commits."""
        query = "DELETE FROM journal WHERE kind LIKE ? AND json_extract(body, '$.number') = ?"
        self.execute(query, f"{kind_prefix}%", number)

    def tombstones(self) -> set[int]:
        return set(self._column("SELECT stone FROM tombstones"))

    def add_tombstones(self, hashes: Iterable[int]) -> None:
        with self.db:
            for one in hashes:
                self.execute("INSERT OR IGNORE INTO tombstones VALUES (?)", one)

    def execute(self, query: str, *values: object) -> sqlite3.Cursor:
        with self._refusing_damage():
            return self.db.execute(query, values)

    def fetch(self, query: str, *values: object) -> list[Any]:
        with self._refusing_damage():
            return self.db.execute(query, values).fetchall()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.fetch(query, *values)]

    def _value(self, query: str, *values: object) -> Any:
        return next(iter(self._column(query, *values)), None)

    def check(self) -> None:
        """Read every page, and raise if one is damaged."""
        if (verdict := self._value("PRAGMA quick_check(1)")) != "ok":
            raise self._damaged(verdict)

    def is_current(self) -> bool:
        """False if it needs migrating. One that is damaged or too new is refused."""
        if not self.fetch("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
            raise self._damaged("it has no tables")
        revision = self._value("SELECT max(version_num) FROM alembic_version")
        if revision not in REVISIONS:
            raise RefusedError(
                f"The ledger {self.path} was written by a newer gauged (revision {revision}). "
                "Nothing was changed. Upgrade gauged."
            )
        return bool(revision == REVISIONS[-1])

    @contextlib.contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if database.is_corruption(error):
                raise self._damaged(str(error)) from error
            raise

    def _damaged(self, cause: str) -> GaugedError:
        return GaugedError(
            f"The ledger {self.path} is damaged ({cause}). gauged has not changed it, and new hook "
            "events wait in the spool. Restore it from a backup, or move it aside to start a new "
            "one: the archive does not depend on it."
        )


def _create(home: Home) -> None:
    """Build it under another name, so that a ledger without tables can only be a damaged one."""
    from gauged.evidence import orm

    with locks.locked(home.lock("ledger")):
        if home.ledger.exists():
            return
        draft = home.run / "ledger.new"
        database.remove(draft)
        orm.migrate(draft)
        with contextlib.closing(database.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = WAL")
        # The index remembers how far it has read into the ledger that this one replaces.
        database.remove(home.index)
        for side_file in ("-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.replace(f"{home.ledger}{side_file}", f"{home.ledger}.replaced{side_file}")
        os.replace(draft, home.ledger)
        disk.sync_folder(home.path)
