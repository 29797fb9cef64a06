"""The ledger's tables and migrations. Slow to import, so what every report runs is plain SQL."""

import os
import sqlite3
from importlib import resources
from pathlib import Path

from sqlalchemy import Engine, NullPool, StaticPool
from sqlmodel import Field, Session, SQLModel, create_engine

from gauged.system import database


class Event(SQLModel, table=True):
    """One hook event. Of a tool's input and response it keeps the size and a hash."""

    __tablename__ = "events"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    key: str = Field(unique=True)
    at_ms: int
    session: str = Field(index=True)
    name: str
    detail: str
    machine: str | None = None
    """Set if it was imported."""


class Root(SQLModel, table=True):
    """A harness's config folder, whose history is archived."""

    __tablename__ = "roots"

    path: bytes = Field(primary_key=True)
    installed_at_ms: int | None = None
    harness: str = Field(sa_column_kwargs={"server_default": "claude_code"})


class Project(SQLModel, table=True):
    """The repository that a working folder belonged to when it was first seen."""

    __tablename__ = "projects"

    cwd: str = Field(primary_key=True)
    project: str


class ImportedProject(SQLModel, table=True):
    """The same, on another machine."""

    __tablename__ = "imported_projects"

    machine: str = Field(primary_key=True)
    cwd: str = Field(primary_key=True)
    project: str


class Repository(SQLModel, table=True):
    """Hashes of a project's first commit and remote. This machine's name is empty."""

    __tablename__ = "repositories"

    machine: str = Field(primary_key=True)
    project: str = Field(primary_key=True)
    marks: str


class Snapshot(SQLModel, table=True):
    """The files that could load into a session, when this start event came."""

    __tablename__ = "snapshots"

    event: str = Field(primary_key=True)
    manifest: str


class Blob(SQLModel, table=True):
    """A snapshot's manifest or one of its files, as zstd, under the hash of its text."""

    __tablename__ = "blobs"

    hash: str = Field(primary_key=True)
    data: bytes


class MemoryFolder(SQLModel, table=True):
    """A memory folder that a setting chose. Its owner is one project, or a whole tree."""

    __tablename__ = "memory_folders"

    path: str = Field(primary_key=True)
    owner: str = Field(primary_key=True)


class Tombstone(SQLModel, table=True):
    """The hash of a session's id, or of one state of a file, that is never to be recorded again."""

    __tablename__ = "tombstones"

    stone: int = Field(primary_key=True)


class JournalEntry(SQLModel, table=True):
    """A decision or a result: an applied change, a registration, a run. `body` is JSON."""

    __tablename__ = "journal"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    kind: str = Field(index=True)
    at_ms: int
    body: str


def engine(path: Path) -> Engine:
    return create_engine("sqlite://", creator=lambda: database.connect(path), poolclass=NullPool)


def mark_installed(path: Path, root: Path, at_ms: int | None, *, anew: bool = True) -> None:
    """Record since when a root has the hooks, if at all. Unless `anew`, an earlier time stays."""
    with Session(engine(path)) as session, session.begin():
        if (row := session.get(Root, os.fsencode(root))) and (anew or not row.installed_at_ms):
            row.installed_at_ms = at_ms


def migrate(path: Path) -> None:
    """Bring a ledger to the current revision, wholly or not at all."""
    _upgrade(engine(path))


def migrate_in_memory(db: sqlite3.Connection) -> None:
    _upgrade(create_engine("sqlite://", creator=lambda: db, poolclass=StaticPool))


def _upgrade(ledger: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    scripts = str(resources.files("gauged.migrations.ledger"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    with ledger.begin() as connection:
        # Python's sqlite3 would otherwise commit each CREATE and ALTER by itself.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
