"""What happened in a context, in words that do not depend on Claude Code's file formats.

`harness` turns records into these steps, and everything after it reads only steps.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

MAIN = ""
"""The `agent` of a session's own context."""

SIDE_CALLS = "model-calls"
"""The `agent` of the file that holds a session's side calls."""

UNKNOWN = "unknown"


class Mode(StrEnum):
    INTERACTIVE = "interactive"
    HEADLESS = "headless"
    UNKNOWN = "unknown"


class Kind(StrEnum):
    """What an item is. Manifests list items in this order."""

    SYSTEM_PROMPT = "system_prompt"
    TOOL = "tool"
    INSTRUCTION = "instruction"
    IMPORT = "import"
    RULE = "rule"
    MEMORY_INDEX = "memory_index"
    MEMORY = "memory"
    SKILL = "skill"
    SKILL_BODY = "skill_body"
    AGENT = "agent"
    MCP_INSTRUCTIONS = "mcp_instructions"
    MCP_TOOL = "mcp_tool"
    HOOK = "hook"
    FILE = "file"
    REMINDER = "reminder"
    FRAMING = "framing"


SERVER, PLUGIN = "mcp_server", "plugin"
"""The kinds of whole that items come in."""

INSTRUCTION_KINDS = frozenset({Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE, Kind.MEMORY_INDEX})
CATALOGS = (Kind.SKILL, Kind.AGENT, Kind.TOOL, Kind.MCP_TOOL, Kind.MCP_INSTRUCTIONS)
"""The kinds of item that are offered to the model, which may or may not use them."""


class Action(StrEnum):
    """What a tool call does."""

    READ = "read"
    WRITE = "write"
    EDIT = "edit"
    SEARCH = "search"
    SHELL = "shell"
    SKILL = "skill"
    DELEGATE = "delegate"
    OTHER = "other"


class Item(Struct, frozen=True):
    kind: Kind
    name: str
    text: str
    """As the model got it."""
    path: str | None = None
    form: str | None = None
    """`name_only` or `cut` if less than whole, `on_demand`, `removed`, or `unknown`."""
    origin: str | None = None
    """`built-in`, `managed`, `user`, `project`, `local` or `plugin`, if known."""
    owner: str | None = None
    """The plugin or MCP server that it comes with."""

    @property
    def is_schema(self) -> bool:
        return self.kind in (Kind.TOOL, Kind.MCP_TOOL) and self.form is None


class Bundle(Struct, frozen=True):
    """Items that arrived together. Thousands of sessions share one, so it is stored once."""

    key: int
    items: tuple[Item, ...]

    def __hash__(self) -> int:
        return self.key


class Usage(NamedTuple):
    input: int
    cache_creation: int
    cache_read: int
    output: int


class Bill(NamedTuple):
    """What one request was charged for, and on which terms."""

    usage: Usage
    context_tokens: int
    written_1h: int
    """The part of its cache creation that is kept for an hour."""
    searches: int
    fast: bool
    us_only: bool


class Setting(Struct, frozen=True):
    """Where and how the harness was running."""

    cwd: str | None = None
    version: str | None = None
    mode: Mode = Mode.UNKNOWN


class Call(Struct):
    id: str
    tool: str
    action: Action
    target: str | None
    """The path, skill or agent type."""
    arguments: dict[str, object]


class Step(Struct):
    agent: str
    place: int
    """Where the evidence is: see `place_of`."""
    at_ms: int | None
    setting: Setting


class Act(Step):
    """A step that a fork can copy. Its `key` is the same in every copy."""

    key: int


class Reply(Act):
    """Part of what the model answered to one request. All parts have one key."""

    model: str | None
    bill: Bill | None
    finished: bool
    thought: bool
    texts: list[str]
    calls: list[Call]

    @property
    def usage(self) -> Usage | None:
        return self.bill.usage if self.bill else None


class SideCall(Act):
    """A request beside the conversation, such as the one that writes a compaction's summary."""

    purpose: str
    model: str | None
    bill: Bill
    finished: bool


class Prompt(Act):
    text: str
    source: str
    """`user`, `parent` (a subagent's brief), `summary` (of a compaction) or `harness`."""
    has_media: bool


class TypedSkill(Act):
    """A skill that the user typed, or in a subagent one that its definition loads."""

    name: str


class Compaction(Act):
    trigger: str | None
    tokens_before: int | None


class Outcome(Struct, frozen=True):
    """What a result says beyond the text that the model saw."""

    file_text: str | None = None
    """The whole file: as it was read, or as it was before a change."""
    created: bool = False
    agent: str | None = None


class Result(Step):
    call_id: str
    text: str
    failed: bool
    has_media: bool
    outcome: Callable[[], Outcome]


class Load(Step):
    bundle: Bundle
    slot: str | None = None
    """If set, the bundle replaces the slot's last one. Otherwise it is sent on top."""
    pushed: bool = False
    """It came because of something in the conversation, and is no part of a boot's listings."""
    written_late: bool = False
    """Its record follows the first reply to a request that carried it."""


class Unrecorded(Step):
    """The harness told the model something, and the transcript does not hold the words."""

    unknown_type: str | None = None
    """Of its record, if gauged does not know that type."""


_LINES_PER_FILE = 1 << 32


def place_of(file_number: int, line: int) -> int:
    """One number for a line of a session's nth file. Negative places count its hook events."""
    return file_number * _LINES_PER_FILE + line


def file_and_line(place: int) -> tuple[int, int]:
    return divmod(place, _LINES_PER_FILE)


CATALOGS = (Kind.SKILL, Kind.AGENT, Kind.TOOL, Kind.MCP_TOOL, Kind.MCP_INSTRUCTIONS)
