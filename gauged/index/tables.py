"""The index's tables. Each class is a row; its table is made from its fields."""

from typing import ClassVar

from msgspec import Struct

from gauged.core.steps import UNKNOWN


class Row(Struct, array_like=True):
    table: ClassVar[str]
    key_columns: ClassVar[int] = 1
    """How many leading fields identify the row."""
    indexed: ClassVar[tuple[str, ...]] = ()
    is_large: ClassVar[bool] = False
    """Its rows hold blobs."""


class SessionRow(Row):
    """A fact of one session. Its table has a `session` column in front of these fields."""


class ContextRow(SessionRow):
    """Something that happened in one of the session's contexts. Context 0 is the main one."""

    number: int
    place: int
    context: int
    at_ms: int | None


class TextRow(SessionRow):
    """Something that the session did with a tracked text."""

    number: int
    place: int
    at_ms: int | None


class TariffRow(SessionRow):
    """A sum over requests that had one tariff. These fields are what prices it."""

    number: int
    at_ms: int | None
    model: str | None
    fast: bool
    us_only: bool
    longer_than: int


class Session(SessionRow):
    """One conversation, with its subagents."""

    table = "sessions"
    key_columns = 0
    indexed = ("(mode, started_ms)", "(ended_ms)", "(precedence)")
    name: str
    harness: str
    evidence: str | None = None
    """`transcript` or `hooks`. None where only subagents or bookkeeping are left: no session."""
    cwd: str | None = None
    mode: str = UNKNOWN
    mode_evidence: str | None = None
    version: str | None = None
    started_ms: int | None = None
    ended_ms: int | None = None
    precedence: str = ""
    """Of the sessions that hold one record, the first in this order is the original."""
    tree: str | None = None
    memory_folder: str | None = None
    """The memory folder that it is known to have been given."""
    project: str | None = None
    title: str | None = None
    first_billed_ms: int | None = None
    last_billed_ms: int | None = None
    """The times of its earliest and latest request. -1 stands for a request with no time."""
    machine: str | None = None
    """The one that it was imported from, unless this machine has a transcript of it too."""
    is_named: bool = False
    """Its title is more than the start of a prompt."""
    parent: str | None = None
    """The session that it is a fork of, if its records say."""
    has_unrecorded_requests: bool = False


class Base(SessionRow):
    """A session whose transcript this one goes on from, and has no copy of."""

    table = "bases"
    name: str
    needed: int
    seen: int
    """With `needed`: how many bytes of it."""


class Transcript(SessionRow):
    """One of the session's transcripts in the archive. A place gives this number and a line."""

    table = "transcripts"
    number: int
    file: int
    position: int
    """In the order in which they are read."""


class AskedPaths(SessionRow):
    """The paths of which its rows depend on whether they are memories."""

    table = "asked_paths"
    key_columns = 0
    paths: bytes


class WorkingFolder(SessionRow):
    """The session, or a subagent of it, worked here at some time."""

    table = "working_folders"
    folder: str


class Note(SessionRow):
    """Something in a session's files that could not be read."""

    table = "notes"
    key_columns = 2
    indexed = ("(kind) WHERE kind = 'damaged'",)
    kind: str
    name: str
    count: int
    place: int


WHILE_MATCHING = -1
"""The place of the `failed` note of a session that was read, but whose reuse is unknown."""


class HeldRecord(SessionRow):
    """A record in the session's transcripts. A fork holds copies of its parent's: `inherited`."""

    table = "held_records"
    indexed = ("(session) WHERE inherited",)
    key: int
    weight: int
    inherited: bool
    size: int
    """For a reply, the tokens in its request's context."""
    copied_size: int
    """The original's `size`, if this is a copy whose usage was zeroed."""


class Subagent(SessionRow):
    """A context that the session started for a task."""

    table = "subagents"
    context: int
    name: str
    type: str | None
    has_transcript: bool
    started_ms: int | None
    ended_ms: int | None


class Request(ContextRow):
    """One call to the model, with the tokens that it was billed for."""

    table = "requests"
    model: str | None
    input: int | None = None
    cache_creation: int | None = None
    cache_read: int | None = None
    output: int | None = None
    finished: bool = False
    written_1h: int = 0
    searches: int = 0
    fast: bool = False
    us_only: bool = False
    longer_than: int = 0
    side_call: str | None = None
    """Its purpose, if it is no turn of a conversation."""
    boot: int | None = None
    """The `key` of its boot."""


class Timeline(SessionRow):
    """A packed `timelines.Piece`."""

    table = "timelines"
    is_large = True
    number: int
    packed: bytes


class Rollup(TariffRow):
    """What one context was charged on one day and tariff: a packed `timelines.Rolled`."""

    table = "rollups"
    is_large = True
    runs_as: str | None
    """The type of the subagent. None for the main context."""
    packed: bytes


class Latest(SessionRow):
    """What the main context holds after its last request."""

    table = "latest"
    key_columns = 0
    at_ms: int | None
    """When that request was sent."""
    model: str | None
    fast: bool
    us_only: bool
    longer_than: int
    tokens: int
    life_ms: int
    """How long its cache lasts. 0 if it used none."""
    changed_by: str | None
    """What has happened since, such as a compaction."""
    largest: bytes | None
    """The label of its largest block, but for the boot."""
    largest_tokens: int


class Rewrite(ContextRow):
    """A request did not read from the cache these tokens, which the one before it had cached."""

    table = "rewrites"
    model: str | None
    fast: bool
    us_only: bool
    longer_than: int
    fresh: int
    written: int
    written_1h: int
    boot_tokens: int
    idle_ms: int | None
    was_cold: bool
    follows_prompt: bool
    cause: str
    is_recorded: bool
    detail: str

    @property
    def tokens(self) -> int:
        return self.fresh + self.written + self.written_1h


class OwnCount(SessionRow):
    """The harness's own total for the requests between these times."""

    table = "own_counts"
    key_columns = 0
    since_ms: int | None
    until_ms: int | None
    tokens: int
    dollars: float | None


class ToolCall(SessionRow):
    """Keyed by its tool first, so that counting by tool needs no sort."""

    table = "calls"
    key_columns = 2
    tool: str
    number: int
    place: int
    context: int
    at_ms: int | None
    failed: bool | None = None


class Failure(SessionRow):
    """The tool call with this number failed. Calls with one signature are of one kind."""

    table = "failures"
    number: int
    at_ms: int | None
    signature: str


class CallInput(SessionRow):
    """What the tool call with this number ran and changed, if anything. For rules and traces."""

    table = "call_inputs"
    number: int
    command: str
    """Without its here-documents and long quotations. For a skill, `/NAME`."""
    writes: str
    removes: str
    """With `writes`: absolute paths, one a line."""


class Complaint(ContextRow):
    """A command ran and failed, or a call's result said that something is not there."""

    table = "complaints"
    subject: str
    """The call's command or path."""
    by_shell: bool
    says: str
    is_of_absence: bool


class Read(ContextRow):
    """The agent read a file, by a tool or through the shell."""

    table = "reads"
    indexed = ("(memory_folder) WHERE memory_folder NOT NULL",)
    path: str | None
    by_shell: bool
    lead: str | None
    """What named the file: `boot`, `search`, `prompt`, `link` or `none`."""
    tier: int | None = None
    memory_folder: str | None = None
    prepares_edit: bool = False
    failed: bool | None = None
    chars: int | None = None
    again_after: int | None = None
    """The place of the compaction that had dropped this very result."""


class Dropped(SessionRow):
    """A file that the context held when it was compacted."""

    table = "dropped"
    key_columns = 2
    place: int
    path: str
    chars: int


class Use(ContextRow):
    """A skill or an agent was used."""

    table = "uses"
    kind: str
    name: str
    route: str


class CutOff(ContextRow):
    """A reply that ended before the API gave any usage. It is not among the requests."""

    table = "cut_offs"


class Citation(ContextRow):
    """The model said that it relied on this memory."""

    table = "citations"
    path: str


class Refusal(SessionRow):
    """The tool call with this number asked for something that is unknown or switched off."""

    table = "refusals"
    number: int
    at_ms: int | None
    kind: str
    name: str


class Compaction(SessionRow):
    """A context was replaced by a summary."""

    table = "compactions"
    place: int
    context: int
    at_ms: int | None
    trigger: str | None
    tokens_before: int | None


class LastUse(SessionRow):
    """So that "never used" can be asked of all history without reading every call."""

    table = "last_uses"
    key_columns = 2
    indexed = ("(kind, name, at_ms)",)
    kind: str
    name: str
    at_ms: int | None


class Boot(ContextRow):
    """A context began, or began again after a compaction."""

    table = "boots"
    key: int
    """Unlike its number, this stays the same when an earlier subagent turns up."""
    cause: str
    version: str | None
    model: str | None
    first_tokens: int | None
    tokens: int
    """The part of its first request that is boot."""
    said_tokens: int
    """The part that is neither boot nor a load."""
    requests: int
    bundles: bytes
    """The bundles that were in its first request. Many boots have the same ones."""
    evidence: str
    unknown: str
    """The kinds of item that it may have been given unrecorded."""
    last_tokens: int | None
    carried_tokens: int
    repeated_chars: int
    superseded_chars: int
    """With `repeated_chars`: such results' characters, times the requests that carried them."""


class Load(ContextRow):
    """A bundle of items entered a context, at its boot or later."""

    table = "loads"
    boot: int
    """The `key` of its boot."""
    bundle: int
    evidence: str
    at_boot: bool
    pushed: bool


class Carried(TariffRow):
    """How many requests carried one load in one stretch of work, by how they paid for it."""

    table = "carried"
    fresh: float
    written: float
    written_1h: float
    read: float
    load: int
    bundle: int
    at_boot: bool


class UnloadedRules(SessionRow):
    """Rules that would have loaded had a path matched, in a version that records it if they do."""

    table = "unloaded_rules"
    bundle: int


class ModelUse(SessionRow):
    """When the session last used a model."""

    table = "models"
    is_large = True
    indexed = ("(model, at_ms)",)
    model: str
    at_ms: int
    samples: bytes
    """For the token fit."""


class Version(TextRow):
    """The text of a memory, instruction file, skill or hook, as the session met it."""

    table = "versions"
    indexed = ("(text)", "(folder) WHERE folder NOT NULL")
    kind: str
    name: str
    folder: str | None
    text: int
    how: str


class MemoryWrite(TextRow):
    """The agent wrote to a memory file."""

    table = "memory_writes"
    path: str
    folder: str
    created: bool | None


class StoreCall(TextRow):
    """A call to a memory server, with the hashes of the texts that it stored or returned."""

    table = "store_calls"
    server: str
    action: str
    texts: bytes


class Checkpoint(SessionRow):
    """Where the reading of a session that may grow has stopped."""

    table = "checkpoints"
    key_columns = 0
    is_large = True
    last_event: int
    pages: bytes
    """The hashes of its pages, in order."""
    matched: bytes | None
    """What the search for reuse has found so far."""


class CheckpointPage(SessionRow):
    """A part of a pickled `build.session.Checkpoint`."""

    table = "checkpoint_pages"
    is_large = True
    hash: int
    data: bytes


class Undo(SessionRow):
    """How to take back the rows of one context that more lines may change."""

    table = "undo"
    is_large = True
    owner: int
    packed: bytes


class SessionScope(SessionRow):
    """A project or memory folder whose texts the session could have reused."""

    table = "scopes"
    indexed = ("(scope, started_ms, mode)",)
    scope: str
    is_own: bool
    """False for an agent's store, and for a folder that the session only reached into."""
    started_ms: int | None = None
    mode: str | None = None
    """With `started_ms`: the session's, if it could have used this scope. Saves a join a row."""


def own_scope(scope: str, session: Session) -> SessionScope:
    return SessionScope(scope, True, session.started_ms if session.evidence else None, session.mode)


class Reuse(TextRow):
    """The session's first reuse of an item, by this channel, in a reply or in a tool's input."""

    table = "reuses"
    kind: str
    name: str
    text: int
    in_tool_input: bool
    channel: str
    via: str | None
    delivered: int | None
    words: str


class LiteralUse(TextRow):
    """The session's first use of a literal of a memory, which nothing else had shown it."""

    table = "literal_uses"
    name: str
    literal: str
    in_tool_input: bool
    channel: str
    delivered: int | None


class SectionEcho(TextRow):
    """The session first wrote words of this section of an instruction file."""

    table = "section_echoes"
    name: str
    section: str


class MemoryFile(Row):
    """A version of a memory in the archive. Its time is the file's."""

    table = "memory_files"
    indexed = ("(text)",)
    file: int
    at_ms: int
    kind: str
    name: str
    folder: str | None
    text: int
    generation: int
    held_as: str | None = None
    """Its path in the archive, if it was imported or that is not its name."""


class FirstSeen(Row):
    """Since when a text is known to have existed in a project or memory folder."""

    table = "first_seen"
    key_columns = 3
    indexed = ("(text)",)
    scope: str
    name: str
    text: int
    kind: str
    since_ms: int


class StaleText(Row):
    """A text whose rows in `first_seen` must be worked out again."""

    table = "stale_texts"
    text: int


class Unmatched(Row):
    """A session that must be searched for reuse again."""

    table = "unmatched"
    name: str


class BundleItem(Row):
    """One item of a bundle, which is a list of items that loaded together."""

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
    """An item's text, stored once under its hash."""

    table = "texts"
    is_large = True
    hash: int
    chars: int
    pieces: bytes
    body: bytes


class Source(Row):
    """An archived file that was read, at this size, as part of this session."""

    table = "sources"
    indexed = ("(owner)",)
    file: int
    size: int
    owner: str | None


class Stale(Row):
    """A session that must be read again. Stored, so that a crash cannot forget it."""

    table = "stale"
    name: str
    is_miscounted: bool
    """Its share of the records that it has in common with a fork has changed."""


class Meta(Row):
    """How far the evidence has been read."""

    table = "meta"
    name: str
    value: int | bytes


_CLASSES = [value for value in globals().values() if isinstance(value, type)]
TABLES = tuple(row for row in _CLASSES if issubclass(row, Row) and hasattr(row, "table"))
SESSION_TABLES = tuple(row for row in TABLES if issubclass(row, SessionRow))
