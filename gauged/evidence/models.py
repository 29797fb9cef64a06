"""The ledger's tables. Slow to import, so the paths that run on every report use plain SQL."""

from sqlmodel import Field, SQLModel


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
