"""The shapes of a rollout's records. Only the fields that gauged reads are named."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct, field

from gauged.harnesses import records
from gauged.harnesses.reader import Notes
from gauged.parsing import json_lines
from gauged.parsing.config_files import value_at

_Count = Annotated[int, Meta(ge=0, le=1 << 40)]


class Record(Struct):
    type: str
    payload: Raw = Raw(b"{}")
    timestamp: Any = None
    ordinal: int | None = None


class Tag(Struct):
    type: str = ""


class HistoryBase(Struct):
    """Where the earlier part of a fork or a reverted thread ends, in another rollout."""

    end_ordinal_exclusive: _Count = 0
    end_byte_offset: _Count = 0


class Text(Struct):
    text: str | None = None


class SessionMeta(Struct):
    id: str
    session_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    cli_version: str | None = None
    originator: str | None = None
    source: Any = None
    thread_source: Any = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    agent_role: str | None = None
    base_instructions: Text | str | None = None
    history_mode: str | None = None
    history_base: HistoryBase | None = None
    context_window: Any = None
    git: dict[str, Any] | None = None

    @property
    def repository(self) -> str | None:
        """The last part of its address. Empty if it has none, and None outside a repository."""
        address = str((self.git or {}).get("repository_url") or "")
        name = address.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return None if self.git is None else name

    @property
    def is_subagent(self) -> bool:
        return self.thread_source == "subagent" or bool(value_at(self.source, ["subagent"]))

    @property
    def parent(self) -> str | None:
        spawner = value_at(self.source, ["subagent", "thread_spawn", "parent_thread_id"])
        return self.parent_thread_id or (spawner if isinstance(spawner, str) else None)

    @property
    def role(self) -> str:
        """A subagent's. A review is one, and has its role as its source."""
        names = (value_at(self.source, keys) for keys in (["subagent"], ["subagent", "other"]))
        return self.agent_role or next((one for one in names if isinstance(one, str)), "default")


class Turn(Struct):
    """`task_started` and `turn_context`, and the settings of `thread_settings_applied`."""

    turn_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    thread_settings: "Turn | None" = None


class Tokens(Struct, frozen=True):
    input_tokens: _Count = 0
    cached_input_tokens: _Count | None = 0
    cache_write_input_tokens: _Count | None = 0
    output_tokens: _Count = 0
    reasoning_output_tokens: _Count | None = 0


class TokenInfo(Struct):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class TokenCount(Struct):
    info: TokenInfo | None = None


class UsageRecord(Struct):
    usage: Tokens
    response_id: str | None = None
    model: str | None = None


class Part(Struct):
    type: str = ""
    text: str | None = None
    encrypted_content: str | None = None


class Labels(Struct):
    content_item_kinds: list[str | None] | None = None


class Shown(Struct):
    """A `response_item`: something that the model was shown, or wrote."""

    type: str
    id: str | None = None
    role: str | None = None
    content: list[Part] | str | None = None
    summary: list[Part] | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: list[Part] | Text | str | None = None
    tools: list[dict[str, Any]] | None = None
    author: str | None = None
    recipient: str | None = None
    labels: Labels | None = field(default=None, name="internal_chat_message_metadata_passthrough")


class Compacted(Struct):
    message: str | None = None
    replacement_history: list[Shown] | None = None
    compaction_response_id: str | None = None


class Cited(Struct):
    path: str


class Citations(Struct):
    entries: list[Cited] = []


class Done(Struct):
    """The item of an `item_completed`, or an older event that says the same."""

    type: str = ""
    id: str = ""
    status: Any = None
    command: list[str] | str | None = None
    cwd: str | None = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    changes: dict[str, dict[str, Any]] | None = None
    server: str | None = None
    tool: Any = None
    arguments: Any = None
    result: Any = None
    agent_thread_id: str | None = None
    agent_path: str | None = None
    memory_citation: Citations | None = None


class Event(Struct):
    item: Done | None = None
    memory_citation: Citations | None = None
    thread_name: str | None = None
    num_turns: _Count = 0
    reason: Any = None
    message: Any = None
    call_id: str | None = None
    result: Any = None


_SHAPES: dict[str, Any] = {
    "session_meta": SessionMeta,
    "response_item": Shown,
    "compacted": Compacted,
    "token_usage_record": UsageRecord,
    "token_count": TokenCount,
    **dict.fromkeys(("turn_context", "task_started", "turn_started"), Turn),
    "thread_settings_applied": Turn,
    **dict.fromkeys(("task_complete", "turn_complete", "turn_aborted", "error"), Event),
    **dict.fromkeys(("item_completed", "agent_message", "mcp_tool_call_end"), Event),
    **dict.fromkeys(("thread_name_updated", "thread_rolled_back"), Event),
}
_NOT_SENT = ("event_msg", "world_state", "inter_agent_communication_metadata")
_RECORDS = msgspec.json.Decoder(Record)


def read(chunks: Iterable[bytes], start: int, notes: Notes) -> Iterator[tuple[int, Record]]:
    return records.read(_RECORDS, chunks, start, notes)


def opened(record: Record, place: int, notes: Notes) -> tuple[str, Any]:
    """Its kind, and its payload if gauged reads such records."""
    kind = record.type
    if kind == "event_msg":
        kind = tag.type if (tag := json_lines.decode(Tag, record.payload)) else kind
    if kind not in _SHAPES:
        if record.type not in _NOT_SENT:
            notes.add("unknown", kind[:100], place)
            if b'"input_tokens"' in bytes(record.payload):
                notes.add("unexplained", kind[:100], place)
        return kind, None
    if (payload := json_lines.decode(_SHAPES[kind], record.payload)) is None:
        notes.unparsed(records.UNEXPECTED_TYPE, bytes(record.payload), place)
    return kind, payload


def metas_in(chunks: Iterable[bytes]) -> Iterator[SessionMeta]:
    """Those that a rollout begins with: its own, and then those of any history that it copied."""
    for _, record in read(chunks, 0, Notes()):
        if record.type != "session_meta":
            return
        if meta := json_lines.decode(SessionMeta, record.payload):
            yield meta


def parts_of(content: list[Part] | Text | str | None) -> list[Part]:
    if isinstance(content, list):
        return content
    text = content.text if isinstance(content, Text) else content
    return [Part("input_text", text)] if text else []


def text_of(content: list[Part] | Text | str | None) -> str:
    return "\n".join(part.text for part in parts_of(content) if part.text)


def images_in(content: list[Part] | Text | str | None) -> int:
    return sum("image" in part.type for part in parts_of(content))


def plain_chars(encrypted: str | None) -> int:
    """About how long the text is that this hides: it is base 64, with a fixed part in front."""
    return max(0, len(encrypted or "") * 3 // 4 - 600)
