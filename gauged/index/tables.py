"""The index's tables. Each class is a row; its table is made from its fields."""

from typing import ClassVar

from msgspec import Struct


class Row(Struct, array_like=True):
    table: ClassVar[str]
    key_columns: ClassVar[int] = 1
    """How many leading fields identify the row."""
    indexed: ClassVar[tuple[str, ...]] = ()
    is_large: ClassVar[bool] = False
    """Its rows hold blobs, and its key is one integer."""


class SessionRow(Row):
    """A fact of one session. Its table has a `session` column in front of these fields."""


class Session(SessionRow):
    table = "sessions"
    key_columns = 0
    name: str
    evidence: str | None
    """`transcript` or `hooks`. None where only subagents or bookkeeping are left: no session."""
    cwd: str | None
    mode: str
    mode_evidence: str | None
    version: str | None
    started_ms: int | None
    ended_ms: int | None
    precedence: str
    """Of the sessions that hold one record, the first in this order is the original."""
    project: str | None = None


class Part(SessionRow):
    """The archived file that the session's places with this number point into."""

    table = "parts"
    number: int
    file: int


class Note(SessionRow):
    """Something in a session's files that could not be read."""

    table = "notes"
    key_columns = 2
    kind: str
    name: str
    count: int
    place: int


class Claim(SessionRow):
    """The session holds this act. If another has the better claim, it only inherited it."""

    table = "claims"
    indexed = ("key",)
    key: int
    weight: int
    inherited: bool


class Subagent(SessionRow):
    table = "subagents"
    context: int
    name: str
    type: str | None
    has_transcript: bool
    started_ms: int | None
    ended_ms: int | None


class Request(SessionRow):
    table = "requests"
    number: int
    place: int
    context: int
    at_ms: int | None
    model: str | None
    input: int | None = None
    cache_creation: int | None = None
    cache_read: int | None = None
    output: int | None = None
    finished: bool = False


class ToolCall(SessionRow):
    table = "calls"
    number: int
    place: int
    context: int
    at_ms: int | None
    tool: str
    failed: bool | None = None


class Read(SessionRow):
    table = "reads"
    number: int
    place: int
    context: int
    at_ms: int | None
    path: str | None
    failed: bool | None = None


class Use(SessionRow):
    """A skill or an agent was used."""

    table = "uses"
    number: int
    place: int
    context: int
    at_ms: int | None
    kind: str
    name: str
    route: str


class Compaction(SessionRow):
    table = "compactions"
    place: int
    context: int
    at_ms: int | None
    trigger: str | None
    tokens_before: int | None
    tokens_after: int | None


class LastUse(SessionRow):
    """So that "never used" can be asked of all history without reading every call."""

    table = "last_uses"
    key_columns = 2
    kind: str
    name: str
    at_ms: int | None


class Boot(SessionRow):
    table = "boots"
    number: int
    place: int
    context: int
    at_ms: int | None
    cause: str
    version: str | None
    model: str | None
    first_tokens: int | None
    requests: int
    conversation: bytes
    """The pieces of what was said before its first request."""
    evidence: str
    unknown: str
    """The kinds of item that it may have been given unrecorded."""


class Load(SessionRow):
    table = "loads"
    number: int
    place: int
    context: int
    at_ms: int | None
    boot: int
    bundle: int
    evidence: str
    at_boot: bool


class Carried(SessionRow):
    """How many requests carried a load in one stretch of work, by how they paid for it."""

    table = "carried"
    number: int
    load: int
    bundle: int
    at_ms: int | None
    model: str | None
    fresh: float
    written: float
    written_1h: float
    read: float


class Waiting(SessionRow):
    """Rules that would have loaded had a path matched, in a version that records it if they do."""

    table = "waiting"
    bundle: int


class Sample(SessionRow):
    table = "samples"
    indexed = ("model, at_ms",)
    place: int
    model: str
    at_ms: int
    chars: int
    pieces: bytes
    tokens: int


class Fit(Row):
    """Made from the samples when first needed, and dropped when they change."""

    table = "fits"
    model: str
    fit: bytes


class BundleItem(Row):
    table = "items"
    key_columns = 2
    bundle: int
    position: int
    kind: str
    name: str
    path: str | None
    form: str | None
    origin: str | None
    owner: str | None
    text: int | None


class Text(Row):
    table = "texts"
    is_large = True
    hash: int
    chars: int
    pieces: bytes
    body: bytes


class Source(Row):
    """An archived file that was read, at this size, as part of this session."""

    table = "sources"
    indexed = ("owner",)
    file: int
    size: int
    owner: str | None


class Stale(Row):
    """A session that must be read again. Stored, so that a crash cannot forget it."""

    table = "stale"
    name: str


class Meta(Row):
    table = "meta"
    name: str
    value: int


SESSION_TABLES: tuple[type[SessionRow], ...] = tuple(SessionRow.__subclasses__())
TABLES: tuple[type[Row], ...] = (
    *SESSION_TABLES,
    *(row for row in Row.__subclasses__() if row is not SessionRow),
)
