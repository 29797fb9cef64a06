"""What a search finds, whether by the full-text index or by a scan."""

import sqlite3
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple, TypeVar

from msgspec import Struct

from gauged.core import machines
from gauged.core.privacy import Own
from gauged.core.window import Window
from gauged.evidence import machine_records
from gauged.evidence.catalog import File
from gauged.index.scope import Filter, Scope
from gauged.index.store import Synced

PER_SESSION = 3
Match = TypeVar("Match")


class Hit(Struct):
    session: str | None
    """None for a memory, or another file of no session."""
    at: datetime | None
    project: str | None
    title: str | None
    where: Own
    snippet: str
    match: str
    """The part of the snippet that was found."""
    file: str | None
    line: int | None = None
    place: int | None = None
    machine: str | None = None
    generation: int | None = None
    state: Own | None = None
    """Of a memory's text: `current`, `replaced` or `deleted`."""


class Found(NamedTuple):
    rows: list[Hit]
    """Those of one session or file stand together."""
    sessions: int
    files: int
    """With `sessions`: how many have a match, shown or not."""
    out_of: int
    """The sessions that were searched."""
    unreadable: int = 0
    """The files of which a damaged part could not be searched."""


class Searched:
    """The sessions and the other files that a filter lets through."""

    def __init__(self, synced: Synced, wanted: Filter) -> None:
        self.db, self.stores = synced.db, synced.stores
        machine = wanted.machine and machine_records.find(synced.stores.ledger, wanted.machine)
        self.scope = Scope.of(synced.db, wanted._replace(machine=machine))
        self.filter = self.scope.filter
        self.sessions = "sessions" if self.filter == Filter() else "scope"
        """Their table. Most searches have no filter, and are spared making one."""
        self.per_session = None if self.filter.session else PER_SESSION

    def rows(self, query: str, **values: object) -> list[sqlite3.Row]:
        if self.sessions == "scope":
            return self.scope.rows(query, **values)
        return self.db.execute(query, values).fetchall()

    def count(self) -> int:
        return int(self.rows(f"SELECT count(evidence) FROM {self.sessions}")[0][0])

    def is_in_window(self, at_ms: int | None) -> bool:
        return self.filter.window == Window() or self.scope.holds(at_ms)

    def has_file(self, path: str, project: str | None, at_ms: int) -> bool:
        """For a file of no session."""
        wanted, machine = self.filter, machines.machine_of(path) or machines.THIS
        is_chosen = wanted.project in (None, project) and wanted.machine in (None, machine)
        is_chosen &= wanted.harness in (None, self.stores.trees.owner_of(path).name)
        return is_chosen and not (wanted.session or wanted.mode) and self.is_in_window(at_ms)

    def state_of(self, memory: File) -> str:
        catalog = self.stores.archive.catalog
        if catalog.latest(memory.path) != memory:
            return "replaced"
        return "current" if catalog.is_present(memory.path) else "deleted"

    def project_of(self, folder: str) -> str | None:
        """That of the latest session that had this memory folder, unless all projects share it."""
        if self.stores.trees.is_shared_by_projects(folder):
            return None
        query = (
            "SELECT project FROM scopes o CROSS JOIN sessions USING (session) WHERE scope = ?"
            " AND o.started_ms NOT NULL ORDER BY o.started_ms DESC LIMIT 1"
        )
        return next((project for (project,) in self.db.execute(query, (folder,))), None)


def varied(
    matches: Iterable[Match], where: Callable[[Match], object], most: int | None
) -> list[Match]:
    """The first few, but one from each kind of place before a second from any."""
    ranked = list(enumerate(matches))
    firsts = {where(match): number for number, match in reversed(ranked)}
    chosen = sorted(ranked, key=lambda pair: pair[0] not in firsts.values())[:most]
    return [match for _, match in sorted(chosen, key=lambda pair: pair[0])]
