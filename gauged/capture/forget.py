"""The one way that evidence is ever removed."""

import contextlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from gauged.capture.exclusions import session_stone, version_stone
from gauged.core.errors import GaugedError
from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.payloads import sessions_named_in
from gauged.harnesses.claude_code.snapshot import Snapshot
from gauged.index import store
from gauged.index.build.sources import files_with_sessions, session_of
from gauged.index.scope import choose, exact_projects, partly_named
from gauged.system import database


class Plan(NamedTuple):
    sessions: list[str]
    files: list[File]
    """The sessions' files, and any others: memories and their versions."""
    events: int
    forks: list[str]
    """Sessions that stay and hold copies of what goes."""
    memories: list[str]
    """Memory files that stay, and that what goes wrote to or shares with another project."""
    straddling: int
    """Sessions that stay because they went on after the date."""
    project: str | None


def of_files(files: list[File]) -> Plan:
    return Plan([], files, 0, [], [], 0, None)


def memories_in(stores: Stores, planned: Plan) -> list[str]:
    """The files in memory folders that lose one version or more."""
    return sorted({clean(f.path) for f in planned.files if stores.trees.in_memory_folder(f)})


def find_project(db: sqlite3.Connection, stores: Stores, typed: str) -> str:
    """Never by a part of its name. One that has only memories left goes by its folder's name."""
    owners = _projects_by_folder(db, files_with_sessions(db, stores))
    names = sorted({n for folder, found in owners.items() for n in found if n == _name_of(folder)})
    path = layout.folder_name(os.path.abspath(os.path.expanduser(typed)))
    tiers = [*exact_projects(db, typed), [name for name in names if name in (typed, path)]]
    if not any(tiers):
        near = [*partly_named(db, typed), *(n for n in names if layout.folder_name(typed) in n)]
        hint = (
            f"Is it {near[0]}? Then say so." if near else "To list them, run: gauged archive list"
        )
        raise GaugedError(f"No project has the path or whole name {typed!r}. {hint}")
    return choose("project", typed, tiers)


def plan(
    db: sqlite3.Connection,
    stores: Stores,
    named: list[str],
    project: str | None,
    before_ms: int | None,
) -> Plan:
    """What meets every condition that is given."""
    files = files_with_sessions(db, stores)
    known = {
        row[0]: row
        for row in db.execute("SELECT name, project, started_ms, ended_ms FROM sessions")
    }
    owners = _projects_by_folder(db, files)
    folders = tuple(folder for folder, found in owners.items() if found == {project})
    shared = tuple(folder for folder, found in owners.items() if found > {project})
    touched: dict[str, int] = {}
    for file, owner in files:
        if owner:
            touched[owner] = max(touched.get(owner, 0), file.mtime_ns // 10**6)
    in_folders = {owner for file, owner in files if file.path.startswith(folders)}
    sessions, straddling = set(), 0
    for name in named or {*known, *touched}:
        _, its_project, started_ms, ended_ms = known.get(name, (name, None, None, None))
        if project and its_project != project and (its_project or name not in in_folders):
            continue
        if before_ms is None or (ended_ms or touched.get(name, 0)) < before_ms:
            sessions.add(name)
        else:
            straddling += (started_ms or before_ms) < before_ms
    loose = [
        f
        for f, owner in files
        if not (owner or named) and f.path.startswith(folders if project else "")
    ]
    chosen = [file for file, owner in files if owner in sessions]
    chosen += [file for file in loose if before_ms is None or file.mtime_ns // 10**6 < before_ms]
    chosen += _lists_of(stores, {file for file, _ in files} - {*chosen}, sessions)
    ids = json.dumps([store.session_id(name) for name in sessions])
    forks = db.execute(
        "SELECT DISTINCT name FROM json_each(?) CROSS JOIN claims a ON a.session = value"
        " JOIN claims b ON b.key = a.key JOIN sessions s ON s.session = b.session ORDER BY 1",
        (ids,),
    )
    written = db.execute(
        "SELECT DISTINCT w.path FROM json_each(?) JOIN memory_writes w ON session = value", (ids,)
    )
    going = {file.id for file in chosen}
    staying = {clean(file.path) for file, _ in files if file.id not in going}
    in_common = [clean(f.path) for f, owner in files if not owner and f.path.startswith(shared)]
    counts = dict(stores.ledger.fetch("SELECT session, count(*) FROM events GROUP BY 1"))
    return Plan(
        sessions=sorted(sessions),
        files=chosen,
        events=sum(counts.get(name, 0) for name in sessions),
        forks=[name for (name,) in forks if name not in sessions],
        memories=sorted(staying & {*(path for (path,) in written), *in_common}),
        straddling=straddling,
        project=project if before_ms is None and not named else None,
    )


def _lists_of(stores: Stores, files: Iterable[File], sessions: set[str]) -> Iterator[File]:
    """The versions of a project's list of sessions that hold the first prompt of one of these."""
    for file in files:
        with contextlib.suppress(segments.DamagedError):
            if layout.lists_sessions(file.path) and not sessions.isdisjoint(
                layout.sessions_listed_in(stores.archive.read(file))
            ):
                yield file


def _projects_by_folder(
    db: sqlite3.Connection, files: list[tuple[File, str | None]]
) -> dict[str, set[str]]:
    """Whose files each folder holds. One that no session claims stands for itself, by its name."""
    owners: dict[str, set[str]] = defaultdict(set)
    for folder, project in db.execute(
        "SELECT scope, project FROM scopes JOIN sessions USING (session) "
        "WHERE is_own AND scope != project"
    ):
        owners[f"{folder}/"].add(project)
    projects = dict(db.execute("SELECT name, project FROM sessions WHERE project NOT NULL"))
    tops = set()
    for file, session in files:
        tops.add(top := f"{file.tree}/{layout.top_folder(file.tree, file.path)}/")
        if session in projects:
            owners[top].add(projects[session])
    unclaimed = [top for top in tops if top not in owners and f"{top}memory/" not in owners]
    return {**owners, **{top: {_name_of(top)} for top in unclaimed}}


def _name_of(folder: str) -> str:
    return clean(folder.split("/")[-2])


def forget(stores: Stores, planned: Plan) -> None:
    """Call it under the index lock. A forgotten session stays forgotten even if it goes on."""
    sessions = set(planned.sessions)
    others = [file for file in planned.files if session_of(stores, file) not in sessions]
    _bury(stores, [*map(session_stone, sessions), *(_stone_of(stores, file) for file in others)])
    if planned.project:
        with stores.ledger.db:
            stores.ledger.execute("DELETE FROM projects WHERE project = ?", planned.project)
    purge(stores)


def expired(db: sqlite3.Connection, stores: Stores, before_ms: int) -> Plan:
    """What a retention takes. A memory's text is as old as the time since it was last in use."""
    planned, outdated = plan(db, stores, [], None, before_ms), stores.archive.catalog.outdated()
    files = [
        file
        for file in planned.files
        if session_of(stores, file)
        or outdated.get(file.id, before_ms) < before_ms
        or (file.id in outdated and layout.lists_sessions(file.path))
    ]
    return planned._replace(files=files)


def drop(stores: Stores, planned: Plan) -> None:
    """Call it under the index lock. Unlike a forgotten session, one that goes on is kept anew.

    Other files get no tombstone, which would also cover a version in use that has the same text.
    """
    others = {file for file in planned.files if not session_of(stores, file)}
    _bury(stores, (_stone_of(stores, file) for file in planned.files if file not in others))
    with stores.archive.writing():
        for file in others:
            stores.archive.remove(file)
    purge(stores, planned.sessions)


def purge(stores: Stores, also_events_of: Iterable[str] = ()) -> None:
    """Remove all that a tombstone covers, leaving none of it in any file. Safe to repeat."""
    ledger, archive = stores.ledger, stores.archive
    stones = ledger.tombstones()
    with archive.writing():
        for file in archive.catalog.files():
            session = session_of(stores, file)
            if (session and session_stone(session) in stones) or _stone_of(stores, file) in stones:
                archive.remove(file)
    recorded = [name for (name,) in ledger.fetch("SELECT DISTINCT session FROM events")]
    with ledger.db:
        for name in {
            *also_events_of,
            *(name for name in recorded if session_stone(name) in stones),
        }:
            ledger.execute("DELETE FROM events WHERE session = ?", name)
        ledger.execute("DELETE FROM snapshots WHERE event NOT IN (SELECT key FROM events)")
        _drop_unused_blobs(stores)
    for path in (*stores.home.spool.iterdir(), *stores.home.refused.glob("*.event")):
        with contextlib.suppress(OSError), path.open("rb") as spooled:
            if any(
                session_stone(name) in stones for name in sessions_named_in(spooled.read(1 << 16))
            ):
                path.unlink()
                path.with_suffix(".why").unlink(missing_ok=True)
    database.remove(stores.home.index)
    for db in (ledger.db, archive.catalog.db):
        database.scrub(db)
    stores.home.forgetting.unlink(missing_ok=True)


def _bury(stores: Stores, stones: Iterable[int]) -> None:
    """The tombstones come first, so that the next sync finishes what a crash interrupts."""
    stores.home.forgetting.touch(0o600)
    stores.ledger.add_tombstones(stones)


def _stone_of(stores: Stores, file: File) -> int:
    return version_stone(
        file.path, file.size, lambda: stores.archive.catalog.segments(file)[0].xxh128
    )


def _drop_unused_blobs(stores: Stores) -> None:
    used = set()
    for manifest, data in stores.ledger.fetch(
        "SELECT hash, data FROM blobs WHERE hash IN (SELECT manifest FROM snapshots)"
    ):
        snapshot = msgspec.json.decode(segments.decompress(data), type=Snapshot)
        files = [*snapshot.files, *(snapshot.older.files if snapshot.older else ())]
        used |= {manifest, *(file.blob for file in files if file.blob)}
    query = "DELETE FROM blobs WHERE hash NOT IN (SELECT value FROM json_each(?))"
    stores.ledger.execute(query, json.dumps(sorted(used)))
