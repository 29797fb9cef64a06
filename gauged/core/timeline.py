"""A session's timeline: each block that entered a context, and the requests that carried it.

The blocks that a request carried add up to its size exactly.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from gauged.core.prices import Tariff
from gauged.core.steps import CATALOGS, Kind
from gauged.core.window import DAY_MS


class Source(StrEnum):
    BOOT = "boot"
    PROMPT = "prompt"
    REPLY = "reply"
    THINKING = "thinking"
    TOOL_INPUT = "tool_input"
    TOOL_RESULT = "tool_result"
    PUSH = "push"
    SUMMARY = "summary"
    SIDE_CALL = "side_call"
    UNEXPLAINED = "unexplained"


WRITTEN = (Source.REPLY, Source.THINKING, Source.TOOL_INPUT)
"""What the model writes."""


class Label(NamedTuple):
    """What a block is."""

    source: Source
    tool: str | None = None
    note: str | None = None
    """What kind of result, push, side call or unexplained block it is."""
    command: str | None = None
    """A shell command's program and subcommand, or a hook."""
    server: str | None = None
    skill: str | None = None
    agent: str | None = None
    """The type of the subagent that it starts, or whose result it is."""
    file: str | None = None


BOOT = Label(Source.BOOT)
"""A boot as a whole, as against one of its items or a later change to it."""
MORE, LESS = "more than is on record", "less than is on record"
"""The notes of unexplained blocks. Those with `LESS` have a negative size."""
INHERITED = Label(Source.UNEXPLAINED, note="history of a parent that is not on record")
TYPED_SKILL, HOOK_OUTPUT = "typed skill", "hook output"
LARGE, CLEARED, TOOL_SCHEMAS = "large", "cleared", "tool schemas"
"""The notes that a tool's result can have."""
LARGE_TOKENS = 2000
_NOTES: dict[str, str] = {
    Kind.SKILL: "skill listing",
    Kind.AGENT: "agent listing",
    Kind.TOOL: "tool listing",
    Kind.MCP_TOOL: "tool listing",
    Kind.MCP_INSTRUCTIONS: "MCP instructions",
    Kind.HOOK: HOOK_OUTPUT,
}


def label_of_item(
    source: Source, kind: str, name: str, path: str | None, owner: str | None
) -> Label:
    """The entries of a listing share one label, unless they come from different servers."""
    return Label(
        source,
        note=(name if kind == Kind.REMINDER else _NOTES.get(kind, kind)).replace("_", " "),
        command=name if kind == Kind.HOOK else None,
        server=owner if kind in (Kind.MCP_TOOL, Kind.MCP_INSTRUCTIONS) else None,
        file=None if kind in CATALOGS else path,
    )


HELD = 1 << 31
"""The `until` of a block that has not left, while its context is being read."""


class Block(Struct, array_like=True, gc=False):
    label: Label
    place: int
    call_place: int = 0
    """For a tool's result, the place of its call."""
    tokens: int = 0
    first: int = 0
    until: int = 0
    """The context's requests from `first` up to, but without, `until` carried it."""
    is_new: bool = False
    """It entered with `first`. Otherwise a fork inherited it, or a rewind brought it back."""
    made_by: int | None = None
    """The request that wrote it."""
    output: int = 0
    """Its share of that request's output tokens."""


class Request(Struct, array_like=True, gc=False):
    place: int
    at_ms: int | None
    model: str | None
    fast: bool
    us_only: bool
    longer_than: int
    paid: tuple[int, int, int, int]
    """A cache holds a prefix. In their order: tokens read, written for 1h, written, and fresh."""
    searches: int = 0

    @property
    def size(self) -> int:
        return sum(self.paid)

    @property
    def tariff(self) -> Tariff:
        day = None if self.at_ms is None else self.at_ms // DAY_MS
        return Tariff(self.model, self.fast, self.us_only, self.longer_than, day)


class Mark(NamedTuple):
    """A `compaction`, `rewind` or `clearing` of results, before the request with this index."""

    request: int
    what: str
    place: int


class Context(Struct, array_like=True):
    number: int
    agent: str
    agent_type: str | None
    is_aside: bool
    """Its requests have nothing in common, as side calls have not. Each carried one block."""
    requests: list[Request] = []
    blocks: list[Block] = []
    """In the order of their entering."""
    marks: list[Mark] = []
