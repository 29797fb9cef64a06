"""What happened in a context, in words that depend on no harness's file formats.

A harness's reader turns records into these steps, and everything after it reads only steps.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from gauged.core.bills import Bill

MAIN = ""
"""The `agent` of a session's own context."""

SIDE_CALLS = "model-calls"
"""The `agent` of the file that holds a session's side calls, and of its steps."""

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
"""What can own an item: an MCP server or a plugin."""

INSTRUCTION_KINDS = frozenset({Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE, Kind.MEMORY_INDEX})
SAID = (Kind.FILE, Kind.SKILL_BODY)
"""A mentioned file and a typed skill's body are part of what was said, and not of a boot."""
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


FILE_ACTIONS = (Action.READ, Action.WRITE, Action.EDIT)


class Cause(StrEnum):
    """Why a request could not read from the cache what the one before it had cached."""

    EXPIRED = "expired"
    MODEL = "model"
    TOOLS = "tools"
    SYSTEM = "system"
    HISTORY = "history"
    SETTINGS = "settings"
    UPGRADE = "upgrade"
    UNKNOWN = "unknown"


class Change(NamedTuple):
    """How a request differs from the one before it, other than by what it adds at the end."""

    cause: Cause
    detail: str = ""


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


class Bundle(Struct, frozen=True):
    """Items that arrived together. Thousands of sessions share one, so it is stored once."""

    key: int
    items: tuple[Item, ...]
    chars: int = 0

    def __hash__(self) -> int:
        return self.key


class Setting(Struct, frozen=True):
    """Where and how the harness was running."""

    cwd: str | None = None
    version: str | None = None
    mode: Mode = Mode.UNKNOWN
    is_copy: bool = False
    """It ran in another context, whose history this one was given. Unmarked copies go by keys."""


class Effects(NamedTuple):
    """The files that a tool call or a command touches."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    searches: bool = False
    removes: tuple[str, ...] = ()


NO_EFFECTS, _A_SEARCH = Effects(), Effects(searches=True)
_CHANGES = (Action.WRITE, Action.EDIT)


class Call(Struct, eq=False):
    """A tool call. What is costly to work out is a method, which a harness can override."""

    id: str
    tool: str
    action: Action
    target: str | None = None
    """The absolute path, the skill or the agent type. None for a call on several files."""
    command: str = ""
    """The command line that it runs."""
    cwd: str | None = None
    place: int = 0
    at_ms: int | None = None
    is_repeat: bool = False
    """An earlier copy of its reply held it too. The stream sets this, the place and the time."""

    def effects(self) -> Effects:
        """With absolute paths."""
        if self.target and self.action in _CHANGES:
            return Effects((), (self.target,))
        if self.target and self.action is Action.READ:
            return Effects((self.target,))
        return _A_SEARCH if self.action is Action.SEARCH else NO_EFFECTS

    def asks_for(self) -> tuple[Kind, str] | None:
        """The skill or agent that it invokes."""
        if self.target and self.action in (Action.SKILL, Action.DELEGATE):
            return Kind.SKILL if self.action is Action.SKILL else Kind.AGENT, self.target
        return None

    def skills_run(self) -> set[str]:
        """The skills whose files its command runs or works on."""
        return set()

    def part_read(self) -> str:
        """Equal for two reads of the same part of a file. Empty for the whole."""
        return ""

    def text_after(self, before: str | None) -> str | None:
        """Its target as this write or edit left it, if that can be worked out."""
        return None

    def texts(self) -> list[str]:
        """Every string in its input."""
        return [*filter(None, [self.target]), *self.composed()]

    def composed(self) -> list[str]:
        """The texts that the agent made up for it: no target path, no text being replaced."""
        return [self.command] if self.command else []

    def input_text(self) -> str:
        """All of its input, for estimating its size."""
        return " ".join(self.texts())

    def summary(self) -> str:
        """For a person to read."""
        return f"{self.tool} {self.input_text()}"


class Step(Struct):
    agent: str
    place: int
    """The file and line that it came from: see `place_of`."""
    at_ms: int | None
    setting: Setting

    def head(self) -> "Step":
        """Where and when it was, and none of its text."""
        return Step(self.agent, self.place, self.at_ms, self.setting)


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
    thinking_chars: int = 0
    """About how long its thinking is, which a transcript may hold only encrypted."""
    miss: Cause | None = None
    """Why the cache missed, as the API said. `EXPIRED` means only that it found no entry."""
    changes: tuple[Change, ...] = ()
    is_cut_off: bool = False
    """It ended before the API gave any usage, so it is not known to have been billed."""


class SideCall(Act):
    """A request beside the conversation, such as the one that writes a compaction's summary."""

    purpose: str
    model: str | None
    bill: Bill
    finished: bool


class Prompt(Act):
    text: str
    source: str
    """`user`, `parent` (a subagent's brief), `harness`, `summary` (of a compaction), `kept` (beside
    a summary), or `inherited`, which stands for a parent's history that is not on record."""
    has_media: bool
    from_agent: str | None = None
    """The subagent whose result this delivers, having run in the background."""
    images: int = 0
    """If `has_media`, and all of that is images: how many."""
    hidden_chars: int = 0
    """About how much more it says, which the transcript holds only encrypted."""


class Citation(Act):
    """The model said that it relied on memories."""

    paths: list[str]
    """Inside the session's memory folder."""


class Remark(Step):
    """What a person saw, though it is no request. A reader keeps these apart from its steps."""

    text: str
    is_reply: bool
    """Otherwise it tells of an interruption, an error or a limit."""


class TypedSkill(Act):
    """A skill that the user typed, or in a subagent one that its definition loads."""

    name: str


class Compaction(Act):
    trigger: str | None
    tokens_before: int | None
    kept: tuple[int, int] | None = None
    """The first and last place of the messages that stay beside the summary."""


class Rewind(Step):
    """The context is again what it was after an earlier record."""

    to: int
    """That record's place. 0 for the very start."""


class Cleared(Step):
    """The harness took tool results out of the context."""

    replacements: dict[str, str]
    """By the id of the call, the text that now stands for its result."""


class Outcome(Struct, frozen=True):
    """What a result says beyond the text that the model saw."""

    file_text: str | None = None
    """The whole file: as it was read, or as it was before a change."""
    created: bool = False
    agent: str | None = None
    """The subagent that the call started."""


class Result(Step):
    """A tool's answer. A harness can override the methods."""

    call_id: str
    text: str
    failed: bool = False
    has_media: bool = False
    call: Call | None = None
    """Set by the stream, which alone pairs results with calls. None if no call awaits it."""

    def images(self) -> int:
        """If `has_media`, and all of that is images: how many."""
        return 0

    def loads_tools(self) -> bool:
        """It brings the schemas of deferred tools into the context."""
        return False

    def outcome(self) -> Outcome:
        return Outcome()

    def tool_text(self) -> str:
        """Its text without any notes that the harness appended."""
        return self.text

    def has_run(self) -> bool:
        """Was the command started, even if it then failed?"""
        return not self.failed

    def could_not_read(self, path: str) -> bool:
        """Of one of the files that its call reads."""
        return self.failed

    def is_refusal(self) -> bool:
        """The skill, agent or MCP tool is unknown or switched off, so nothing ran."""
        return False


class Load(Step):
    """The harness put items into the context."""

    bundle: Bundle
    slot: str | None = None
    """If set, the bundle replaces the slot's last one. Otherwise it is sent on top."""
    pushed: bool = False
    """Something in the conversation caused it, as a read can load a rule."""
    written_late: bool = False
    """It was recorded only after the first request that carried it had been answered."""


class Unrecorded(Step):
    """The harness told the model something, and the transcript does not hold the words."""

    unknown_type: str | None = None
    """The record's type, if gauged does not know it."""
    name: str = ""
    """What kind of note it is."""
    known_text: str = ""
    """What the record holds of it."""
    most_tokens: int = 0
    """How long the rest can be. 0 if nothing is known to have been sent."""
    path: str | None = None
    """The file that it shows a part of."""


_LINES_PER_FILE = 1 << 32


def place_of(file_number: int, line: int) -> int:
    """One number for a line of a session's file. Negative places count its hook events."""
    return file_number * _LINES_PER_FILE + line


def file_and_line(place: int) -> tuple[int, int]:
    return divmod(place, _LINES_PER_FILE)
