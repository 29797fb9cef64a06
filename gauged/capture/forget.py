"""The one way that evidence is ever removed."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from gauged.capture import claims
from gauged.capture.exclusions import removal_tombstone, session_tombstone, version_tombstone
from gauged.core import machines
from gauged.core.errors import GaugedError
from gauged.core.text import clean
from gauged.evidence import agent_stores, segments, snapshots
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role
from gauged.index.build.sources import files_with_sessions, session_of
from gauged.index.queries import archive as queries
from gauged.index.scope import choose, exact_projects, partly_named


class Plan(NamedTuple):
    sessions: list[str]
    files: list[File]
    """The sessions' files, and any others: memories and their versions."""
    events: int
    forks: list[str]
    """Sessions that stay and hold copies of what goes."""
    memories: list[str]
    """Memory files that stay, though these sessions wrote to them or this project shares them."""
    straddling: int
    """Sessions that stay because they went on after the date."""
    project: str | None
    quoting: Sequence[str] = ()
    """Sessions that stay, and hold the text of a memory that goes."""


def of_files(files: list[File]) -> Plan:
    return Plan([], files, 0, [], [], 0, None)


def of_memories(db: Connection, stores: Stores, typed: Iterable[str]) -> Plan:
    """Every version of these files, on every machine where they are the same memory."""
    loose = [file for file, session in files_with_sessions(db, stores) if not session]
    named, twins = queries.memory_name_by_file(db), stores.archive.catalog.twins()
    names = {file: named.get(file.id, clean(file.path)) for file in loose}
    chosen = set()
    for one in typed:
        path = os.path.abspath(os.path.expanduser(one))
        spelt = {one, path, os.path.realpath(path), twins.get(path)}
        tiers = (
            (f for f in loose if spelt & {f.path, names[f]}),
            (f for f in loose if spelt & {machines.plain(f.path), os.path.realpath(f.path)}),
            (f for f in loose if f.path.endswith((f"/{one}", f"/{one}.md"))),
        )
        found = [sorted({names[file] for file in tier}) for tier in tiers]
        chosen.add(choose("memory file", clean(one), found, "gauged show memory"))
    plan = of_files([file for file in loose if names[file] in chosen])
    return plan._replace(quoting=sorted(queries.sessions_quoting(db, chosen)))


def memories_in(stores: Stores, planned: Plan) -> list[str]:
    """The files in memory folders that lose one version or more."""
    return sorted({clean(f.path) for f in planned.files if stores.trees.role(f) is Role.MEMORY})


def find_project(db: Connection, stores: Stores, typed: str) -> str:
    """By its path or whole name. A project with only memories left goes by its folder's name."""
    owners = _projects_by_folder(db, stores, files_with_sessions(db, stores))
    names = sorted({n for folder, found in owners.items() for n in found if n == _name_of(folder)})
    as_folder = _folder_names(path := os.path.abspath(os.path.expanduser(typed)))
    tiers = [*exact_projects(db, typed), [name for name in names if name in (typed, *as_folder)]]
    if any(path in projects for projects in agent_stores.parents(stores.ledger).values()):
        tiers.append([path])
    if not any(tiers):
        parts = _folder_names(typed)
        near = [*partly_named(db, typed), *(n for n in names if any(part in n for part in parts))]
        missing = f"No project has the path or whole name {typed!r}."
        if near:
            raise GaugedError(f"{missing} Is it {near[0]}? Then say so.")
        raise GaugedError(f"{missing} To list them, run: gauged archive list")
    return choose("project", typed, tiers)


def _folder_names(project: str) -> set[str]:
    return {name for one in registry.every() if (name := one.project_folder_name(project))}


def plan(
    db: Connection,
    stores: Stores,
    named: list[str],
    project: str | None,
    before_ms: int | None,
    harness: str | None = None,
) -> Plan:
    """What to forget: all that meets every condition that is given."""
    files = files_with_sessions(db, stores)
    known = queries.sessions(db)
    if harness:
        files = [pair for pair in files if stores.trees.harness_in(pair[0].tree).name == harness]
        its = {*queries.sessions_of(db, harness), *(owner for _, owner in files)}
        known = {name: span for name, span in known.items() if name in its}
    owners = _projects_by_folder(db, stores, files)
    folders = tuple(folder for folder, found in owners.items() if found == {project})
    shared = tuple(folder for folder, found in owners.items() if found > {project})
    touched: dict[str, int] = {}
    for file, owner in files:
        if owner:
            touched[owner] = max(touched.get(owner, 0), file.mtime_ns // 10**6)
    in_folders = {owner for file, owner in files if file.path.startswith(folders)}
    sessions, straddling = set(), 0
    for name in named or {*known, *touched}:
        if harness and name not in its:
            continue
        span = known.get(name) or queries.SessionSpan(name)
        if project and span.project != project and (span.project or name not in in_folders):
            continue
        if before_ms is None or (span.ended_ms or touched.get(name, 0)) < before_ms:
            sessions.add(name)
        else:
            straddling += (span.started_ms or before_ms) < before_ms
    ownerless = [file for file, owner in files if not owner]
    loose = [f for f in ownerless if not named and f.path.startswith(folders if project else "")]
    chosen = [file for file, owner in files if owner in sessions]
    chosen += [file for file in loose if before_ms is None or file.mtime_ns // 10**6 < before_ms]
    chosen = _with_claimed(stores, files, chosen)
    chosen += _lists_of(stores, {file for file, _ in files} - {*chosen}, sessions)
    written = queries.memories_written_by(db, sessions)
    going = {file.id for file in chosen}
    staying = {clean(file.path) for file, _ in files if file.id not in going}
    in_common = [clean(file.path) for file in ownerless if file.path.startswith(shared)]
    counts = stores.ledger.event_counts()
    return Plan(
        sessions=sorted(sessions),
        files=chosen,
        events=sum(counts.get(name, 0) for name in sessions),
        forks=sorted(queries.sharing_records_with(db, sessions) - sessions),
        memories=sorted(staying & written.union(in_common)),
        straddling=straddling,
        project=project if before_ms is None and not named else None,
    )


def _with_claimed(
    stores: Stores, files: list[tuple[File, str | None]], chosen: list[File]
) -> list[File]:
    """A plan goes with a session that names it, and by its own age only if no other names it."""
    every = [file for file, _ in files]
    theirs = claims.claimed_by(stores, chosen, every)
    staying = claims.claimed_by(stores, {*every} - {*chosen}, {*chosen} - {*theirs})
    return sorted({*chosen, *theirs} - {*staying})


def _lists_of(stores: Stores, files: Iterable[File], sessions: set[str]) -> Iterator[File]:
    """The versions of a project's list of sessions that hold the first prompt of one of these."""
    for file in files:
        if stores.trees.role(file) is Role.SESSION_LIST:
            listed_in = stores.trees.harness_in(file.tree).sessions_listed_in
            with contextlib.suppress(segments.DamagedError):
                if not sessions.isdisjoint(listed_in(stores.archive.read(file))):
                    yield file


def _projects_by_folder(
    db: Connection, stores: Stores, files: list[tuple[File, str | None]]
) -> dict[str, set[str]]:
    """The projects with files in each folder. A folder of no known project goes by its name."""
    owners: dict[str, set[str]] = defaultdict(set)
    for folder, project in queries.memory_folders_of_projects(db):
        owners[f"{folder}/"].add(project)
        # One that a harness shares among all projects is never that of one alone.
        if stores.trees.is_shared_by_projects(folder):
            owners[f"{folder}/"].add(folder)
    for parent, projects in agent_stores.parents(stores.ledger).items():
        if projects:
            owners[f"{parent}/"] |= projects
    sessions, memories = queries.sessions(db), {}
    for file, session in files:
        if stores.trees.holds_stores(file.tree):
            continue
        if folder := stores.trees.project_folder(file.tree, file.path) or "":
            rules = stores.trees.harness_in(file.tree).memory
            memories[f"{folder}/"] = f"{rules.folder_beside(f'{folder}/any')}/"
            if session in sessions and (project := sessions[session].project or ""):
                owners[f"{folder}/"].add(project)
    unclaimed = [top for top, memory in memories.items() if not (top in owners or memory in owners)]
    return {**owners, **{top: {_name_of(top)} for top in unclaimed}}


def _name_of(folder: str) -> str:
    return clean(folder.split("/")[-2])


def still_held(db: Connection, stores: Stores, planned: Plan) -> list[str]:
    """The harnesses' own files and folders that hold what goes. gauged never touches these."""
    sessions, forks = set(planned.sessions), set(planned.forks)
    copies = [file for file, owner in files_with_sessions(db, stores) if owner in forks]
    held = {file.path for file in (*planned.files, *copies)}
    twins = (path for path, its in stores.archive.catalog.twins().items() if its in held)
    found = set(filter(os.path.exists, (*held, *twins)))
    cwds = {one.cwd for one in queries.sessions(db).values() if one.name in sessions and one.cwd}
    for root, harness in stores.ledger.harnesses().items():
        trees = harness.trees_of(root)
        archived = [file.path for file in planned.files if file.tree in trees]
        found.update(harness.leftovers(root, sessions, cwds, archived))
    return sorted(clean(p) for p in found if found.isdisjoint(map(str, Path(p).parents)))


def forget(stores: Stores, planned: Plan) -> None:
    """Call it within a sync, which then purges. A session stays forgotten even if it goes on."""
    sessions = set(planned.sessions)
    others = [file for file in planned.files if session_of(stores, file) not in sessions]
    _add_tombstones(stores, others, sessions)
    if planned.project:
        stores.ledger.forget_project(planned.project)


def expired(db: Connection, stores: Stores, before_ms: int) -> Plan:
    """What is past the retention. A memory's text ages from when it was replaced or deleted."""
    planned, outdated = plan(db, stores, [], None, before_ms), stores.archive.catalog.outdated()

    def is_past(file: File) -> bool:
        if session_of(stores, file) or outdated.get(file.id, before_ms) < before_ms:
            return True
        role = stores.trees.role(file)
        return role is Role.CLAIMED or (file.id in outdated and role is Role.SESSION_LIST)

    return planned._replace(files=list(filter(is_past, planned.files)))


def drop(stores: Stores, planned: Plan) -> None:
    """Like `forget`, but a session that goes on is archived again.

    Other files get no tombstone, which would also cover a version in use that has the same text.
    """
    loose = (file for file in planned.files if not session_of(stores, file))
    others = {file for file in loose if stores.trees.role(file) is not Role.CLAIMED}
    _add_tombstones(stores, (file for file in planned.files if file not in others))
    stores.ledger.add_tombstones(map(removal_tombstone, others))
    with stores.archive.writing():
        stores.archive.remove(others)
    with stores.ledger.db:
        stores.ledger.remove_events(planned.sessions)


def covered(stores: Stores) -> list[File]:
    """The archived files that a tombstone covers."""
    tombstones = stores.ledger.tombstones()

    def is_covered(file: File) -> bool:
        session = session_of(stores, file)
        is_forgotten = session is not None and session_tombstone(session) in tombstones
        return is_forgotten or tombstone_of(stores, file) in tombstones

    return list(filter(is_covered, stores.archive.catalog.files())) if tombstones else []


def purge(stores: Stores) -> None:
    """Remove from the evidence all that a tombstone covers. Safe to repeat."""
    ledger, archive = stores.ledger, stores.archive
    tombstones = ledger.tombstones()

    def is_forgotten(session: str) -> bool:
        return session_tombstone(session) in tombstones

    with archive.writing():
        archive.remove(covered(stores))
    with ledger.db:
        ledger.remove_events(filter(is_forgotten, ledger.event_counts()))
        snapshots.remove_unused(ledger)
    sessions_named_in = registry.default().payloads.sessions_named_in
    for path in (*stores.home.spool.iterdir(), *stores.home.refused.glob("*.event")):
        with contextlib.suppress(OSError), path.open("rb") as spooled:
            if any(map(is_forgotten, sessions_named_in(spooled.read(1 << 16)))):
                path.unlink()
                path.with_suffix(".why").unlink(missing_ok=True)


def _add_tombstones(stores: Stores, files: Iterable[File], sessions: Iterable[str] = ()) -> None:
    """The tombstones come first, so that the next sync finishes what a crash interrupts."""
    tombstones, twins = list(map(session_tombstone, sessions)), defaultdict(list)
    for path, held in stores.archive.catalog.twins().items():
        twins[held].append(path)
    for file in files:
        tombstones += (tombstone_of(stores, file, path) for path in (file.path, *twins[file.path]))
        tombstones.append(removal_tombstone(file))
    stores.home.forgetting.touch(0o600)
    stores.ledger.add_tombstones(tombstones)


def tombstone_of(stores: Stores, file: File, path: str | None = None) -> int:
    is_document = segments.is_document(file.path)
    digest = stores.archive.catalog.segments(file)[0].xxh128 if is_document else ""
    return version_tombstone(path or file.path, file.size, digest)
