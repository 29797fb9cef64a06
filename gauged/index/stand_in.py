"""An index for a folder that cannot be written to: its own if that is usable, or else a sketch."""

import contextlib
import itertools
import sqlite3
from collections import defaultdict

from gauged.core import machines
from gauged.core.steps import MAIN
from gauged.evidence import repositories
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role
from gauged.index import store, tables
from gauged.index.build.sources import agent_of, session_of
from gauged.index.version import index_version
from gauged.system import database

_FIRST_LINES = 60


def stand_in(stores: Stores) -> sqlite3.Connection:
    """A sketch knows each session's project, title and times, from its files' first lines."""
    files: dict[str | None, list[File]] = defaultdict(list)
    for file in stores.archive.catalog.files():
        files[session_of(stores, file)].append(file)
    names = {*filter(None, files), *stores.ledger.event_counts()}
    with contextlib.suppress(sqlite3.Error):
        db = database.connect_to_read(stores.home.index)
        db.execute("BEGIN")
        is_ready = store.is_ready(db, index_version(stores, may_write=False))
        if is_ready and names <= {name for (name,) in db.execute("SELECT name FROM sessions")}:
            return db
        db.close()
    db = store.empty_index()
    projects = {("", cwd): project for cwd, project in stores.ledger.projects().items()}
    projects |= repositories.imported_projects(stores.ledger)
    for name in names:
        header = _sketch(stores, name, files[name])
        header.project = header.cwd and projects.get((header.machine or "", header.cwd), header.cwd)
        store.insert_rows(db, store.session_id(name), [header])
    return db


def _sketch(stores: Stores, name: str, files: list[File]) -> tables.Session:
    times = [file.mtime_ns // 10**6 for file in files]
    header = tables.Session(name, "", ended_ms=max([*times, stores.ledger.last_event_ms(name)]))
    for file in files:
        if stores.trees.role(file) is Role.TRANSCRIPT and agent_of(stores, file) == MAIN:
            harness = stores.trees.harness_in(file.tree)
            lines = harness.lines(stores.archive.content(file).chunks())
            reader = harness.reader(name)
            first = filter(None, itertools.islice(lines, _FIRST_LINES))
            steps = list(reader.steps(0, MAIN, (line + b"\n" for line in first)))
            header.cwd = next((step.setting.cwd for step in steps if step.setting.cwd), None)
            header.title, header.machine = reader.title(), machines.machine_of(file.path)
            break
    return header
