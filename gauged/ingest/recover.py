"""Which archived files make up a session, or the whole history, to be restored."""

import os
import sqlite3

from gauged.errors import GaugedError
from gauged.evidence.catalog import File
from gauged.ingest.sources import files_with_sessions
from gauged.ingest.stores import Stores


def files_to_restore(
    db: sqlite3.Connection, stores: Stores, sessions: list[str], generation: int | None
) -> list[File]:
    """One generation of each: the latest that is not empty, or at most the one asked for.

    With no sessions named, everything. A memory that was deleted from a folder still in use was
    deleted on purpose, and bringing it back would change what the agent is told.
    """
    present = stores.archive.catalog.signatures()
    in_use = {os.path.dirname(path) for path in present}
    chosen: dict[str, File] = {}
    for file, session in files_with_sessions(db, stores):
        discarded = (
            not session and file.path not in present and os.path.dirname(file.path) in in_use
        )
        wanted = session in sessions if sessions else not discarded
        if wanted and file.generation <= (generation or file.generation):
            chosen[file.path] = file if file.size or file.path not in chosen else chosen[file.path]
    if not chosen:
        what = "no file of that session: it is known only from hooks" if sessions else "nothing yet"
        raise GaugedError(f"The archive holds {what}.")
    return list(chosen.values())
