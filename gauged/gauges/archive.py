"""What does the archive hold, and how much of that exists nowhere else?"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core import machines, words
from gauged.core.output import Alert
from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.core.words import count
from gauged.evidence import agent_stores
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.gauges import Gauge, Own, Report, Section, Summary
from gauged.harnesses.protocol import Role
from gauged.index.build.sources import files_with_sessions
from gauged.index.queries import history
from gauged.index.queries.sessions import title_of
from gauged.index.store import Synced


class ArchiveStatus(Struct):
    folder: str
    files: int
    only_here: int
    source_bytes: int
    stored_bytes: int
    safe: int
    out_of: int
    """All files, also those that could not be read. `safe` are those whose every byte is held."""


class HeldRow(Struct):
    kind: Own
    """`session`, `memory` for a memory folder, or `other`."""
    id: str
    project: str | None
    changed_at: datetime | None
    files: int
    only_here: int
    """Files whose source is gone, and transcripts that were rewritten."""
    earlier_versions: int
    source_bytes: int
    title: str | None
    machine: str | None
    """The one that all of its files were imported from."""
    harness: Own


def status(synced: Synced) -> ArchiveStatus:
    archive, unreadable = synced.stores.archive, synced.unreadable
    short = {*unreadable, *archive.damaged(), *history.damaged_paths(synced.db)}
    unheld = sum(archive.catalog.latest(path) is None for path in unreadable)
    totals = synced.stores.trees.totals()
    out_of = totals.files + unheld
    return ArchiveStatus(clean(archive.folder), *totals, out_of - len(short), out_of)


def held(db: sqlite3.Connection, stores: Stores) -> list[HeldRow]:
    """Oldest first."""
    projects, memories = history.project_by_name(db), history.memory_folder_by_file(db)
    parents = agent_stores.project_by_parent(stores.ledger)
    present = stores.archive.catalog.present() | stores.trees.moved()
    groups: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file, session in files_with_sessions(db, stores):
        is_memory = file.id in memories or (not memories and stores.trees.role(file) is Role.MEMORY)
        kind = "session" if session else "memory" if is_memory else "other"
        name = session or memories.get(file.id) or clean(os.path.dirname(file.path))
        groups[kind, name].append(file)
    rows = []
    for (kind, name), files in sorted(groups.items()):
        paths = {file.path for file in files}
        rewritten = {f.path for f in files if stores.trees.is_rewritten_transcript(f)}
        only_here = {path for path in paths if path not in present} | rewritten
        counts = len(paths), len(only_here), len(files) - len(paths), sum(f.size for f in files)
        changed_at = moment_of(max(file.mtime_ns for file in files) // 10**6)
        title = title_of(db, name) if kind == "session" else None
        project = projects.get(name) or parents.get(os.path.dirname(name))
        if kind == "memory" and stores.trees.is_shared_by_projects(name):
            project = None
        machine, *others = {machines.machine_of(path) for path in paths}
        where = None if others else machine, stores.trees.harness_in(files[0].tree).name
        rows.append(HeldRow(kind, name, project, changed_at, *counts, title, *where))
    return sorted(rows, key=lambda row: row.changed_at.timestamp() if row.changed_at else 0)


def _lines(report: Report) -> Iterator[Section]:
    archive: ArchiveStatus = report.figures["archive"]
    if archive.out_of and not report.demo:
        only_here = f"; {archive.only_here:,} only here" if archive.only_here else ""
        safe = f"{archive.safe:,} of {count(archive.out_of, 'file')} safe{only_here}"
        line = f"{safe}; {words.size(archive.stored_bytes)} compressed"
        line += ", of every harness" if report.selection.harness else ""
        is_short = archive.safe < archive.out_of
        yield Section("Archive", [Alert(f"{line}. Run: gauged doctor") if is_short else line])


GAUGE = Gauge(
    question="what the archive holds",
    position=900,
    is_pooled=True,
    summary=Summary("archive", lambda view: status(view.synced)),
    lines=_lines,
)
