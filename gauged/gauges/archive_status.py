"""What does the archive hold, and how much of that exists nowhere else?"""

import os
import sqlite3
from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.index.build.sources import files_with_sessions
from gauged.index.store import Synced


class Safety(Struct):
    folder: str
    files: int
    only_here: int
    source_bytes: int
    stored_bytes: int
    safe: int
    out_of: int
    """With `safe`: files whose every byte is held, and those plus any that could not be read."""


class HeldRow(Struct):
    kind: str
    """`session`, `memory` for a memory folder, or `other`."""
    id: str
    project: str | None
    changed_at: datetime | None
    files: int
    only_here: int
    """Files whose source is gone, and transcripts that were rewritten."""
    earlier_versions: int
    source_bytes: int


def safety(synced: Synced) -> Safety:
    archive, unreadable = synced.stores.archive, synced.unreadable
    met = synced.db.execute("SELECT DISTINCT name FROM notes WHERE kind = 'damaged'")
    short = {*unreadable, *archive.damaged(), *(path for (path,) in met)}
    unheld = sum(archive.catalog.latest(path) is None for path in unreadable)
    totals = synced.stores.trees.totals()
    out_of = totals.files + unheld
    return Safety(clean(archive.folder), *totals, out_of - len(short), out_of)


def held(db: sqlite3.Connection, stores: Stores) -> list[HeldRow]:
    """Oldest first."""
    projects = dict(db.execute("SELECT name, project FROM sessions"))
    projects |= dict(
        db.execute("SELECT scope, project FROM scopes JOIN sessions USING (session) WHERE is_own")
    )
    memories = dict(db.execute("SELECT file, folder FROM memory_files"))
    present = stores.archive.catalog.signatures()
    groups: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file, session in files_with_sessions(db, stores):
        kind = "session" if session else "memory" if file.id in memories else "other"
        groups[kind, session or memories.get(file.id) or clean(os.path.dirname(file.path))].append(
            file
        )
    rows = []
    for (kind, name), files in sorted(
        groups.items(), key=lambda group: (_changed_ms(group[1]), group[0])
    ):
        paths = {file.path for file in files}
        rewritten = {f.path for f in files if stores.trees.is_rewritten_transcript(f)}
        counts = (
            len(paths),
            len({p for p in paths if p not in present} | rewritten),
            len(files) - len(paths),
        )
        changed_at, size = moment_of(_changed_ms(files)), sum(file.size for file in files)
        rows.append(HeldRow(kind, name, projects.get(name), changed_at, *counts, size))
    return rows


def _changed_ms(files: list[File]) -> int:
    return max(file.mtime_ns for file in files) // 10**6
