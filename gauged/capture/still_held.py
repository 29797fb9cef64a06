"""Where Claude Code itself still holds what gauged is told to forget."""

import glob
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from gauged.capture.forget import Plan
from gauged.core.text import clean
from gauged.evidence.copying import Source
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import hosts, layout, leftovers
from gauged.index.build.sources import files_with_sessions


def still_held(db: sqlite3.Connection, stores: Stores, planned: Plan) -> list[str]:
    """Files, and folders in place of all that is in them. gauged never touches these."""
    sessions, forks = set(planned.sessions), set(planned.forks)
    copies = [file for file, owner in files_with_sessions(db, stores) if owner in forks]
    sources = {file.path for file in (*planned.files, *copies) if os.path.exists(file.path)}
    cwds = {cwd for name, cwd in db.execute("SELECT name, cwd FROM sessions") if name in sessions}
    found = {*sources}
    for root in stores.ledger.roots():
        tree = layout.tree_of(root)
        own = [file.path for file in planned.files if file.tree == tree]
        if own or not hosts.is_task(root):
            transcripts = (path for path in own if path.endswith(".jsonl"))
            found.update(leftovers.of_sessions(root, sessions, cwds, transcripts))
            for folder in {f"{tree}/{layout.top_folder(tree, path)}" for path in own}:
                found.update(_not_archived(folder, tree, sessions))
    return sorted(clean(p) for p in found if found.isdisjoint(map(str, Path(p).parents)))


def _not_archived(folder: str, tree: str, sessions: set[str]) -> Iterator[str]:
    """The sessions' folders, and whatever else of theirs the archive has no copy of."""
    for path in glob.glob(f"{glob.escape(folder)}/*"):
        role = layout.session_file(tree, f"{path}/any" if os.path.isdir(path) else path)
        listed = (
            layout.sessions_listed_in(Source(tree, path).chunks())
            if layout.lists_sessions(path)
            else []
        )
        if not sessions.isdisjoint([role and role.session, *listed]):
            yield path
