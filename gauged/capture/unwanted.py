"""What the archive holds and should not. It is reported, and stays until the user forgets it."""

import os
import sqlite3

from gauged.capture.exclude_patterns import Exclusions
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.harnesses.memory import is_memory
from gauged.index import tracking
from gauged.index.queries import archive as queries


def foreign_files(stores: Stores) -> list[File]:
    """What an earlier release copied from a memory folder that the user keeps other things in."""
    links, keeps = tracking.link_targets(stores.ledger), stores.trees.keeps
    files = stores.trees.memory_files()
    return [one for one in files if not keeps(one.tree, one.path) or _came_by_a_link(one, links)]


def _came_by_a_link(file: File, links: list[tuple[str, str]]) -> bool:
    """Once the link is gone, the disk no longer says whose folder it was."""
    if is_memory(file.path.removeprefix(file.tree)) or os.path.exists(file.path):
        return False
    above = ((path, real) for path, real in links if file.path.startswith(f"{path}/"))
    return any(not real.endswith(path.removeprefix(file.tree)) for path, real in above)


def excluded_sessions(db: sqlite3.Connection, stores: Stores) -> list[str]:
    """The sessions that worked in a folder which is excluded now."""
    if not stores.settings.archive.exclude:
        return []
    cover = Exclusions(stores.settings.archive.exclude).cover
    return sorted({name for folder, name in queries.working_folders(db) if cover(folder)})
