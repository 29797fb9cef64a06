"""The fields of a transcript record that gauged reads. The rest is skipped, never decoded."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from gauged.harnesses import records
from gauged.harnesses.reader import Notes
from gauged.parsing import json_lines

Count = Annotated[int, Meta(ge=0, le=1 << 40)] | None
ABSENT = Raw()


class CacheSplit(Struct, gc=False):
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None


class ServerTools(Struct, gc=False):
    web_search_requests: Count = None


class OutputDetails(Struct):
    thinking_tokens: Count = None


class Tokens(Struct):
    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    output_tokens: Count = None
    cache_creation: CacheSplit | None = None
    server_tool_use: ServerTools | None = None
    output_tokens_details: OutputDetails | None = None
    speed: Any = None
    inference_geo: Any = None
    type: str | None = None
    model: str | None = None
    iterations: "list[Tokens] | None" = None


class Block(Struct):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Raw = ABSENT
    is_error: bool | None = None
    thinking: Raw = ABSENT
    signature: Raw = ABSENT


class Message(Struct):
    id: str | None = None
    model: str | None = None
    content: str | list[Block | str] | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None
    diagnostics: Raw = ABSENT


class Sent(Struct):
    model: str | None = None


class Came(Sent):
    request_id: str | None = msgspec.field(default=None, name="requestId")
    stop_reason: str | None = None
    usage: Tokens | None = None


class ModelCall(Struct):
    """A side call. One record says what was sent, and a later one in its chain what came back."""

    type: str
    source: str | None = None
    sent: Sent | None = None
    came: Came | None = None


class CompactMetadata(Struct, rename="camel"):
    trigger: str | None = None
    pre_tokens: Count = None
    preserved_messages: Any = None
    preserved_segment: Any = None


class Envelope(Struct):
    type: str


class Record(Envelope, rename="camel"):
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    version: str | None = None
    entrypoint: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: Any = None
    request_id: str | None = None
    attribution_skill: Any = None
    agent_setting: Any = None
    message: Message | None = None
    compact_metadata: CompactMetadata | None = None
    forked_from: Raw = ABSENT
    tool_use_result: Raw = ABSENT
    attachment: Raw = ABSENT
    rendered: Raw = ABSENT
    rendered_role: str | None = None
    data: Raw = ABSENT
    usage: Raw = ABSENT
    model_usage: Raw = ABSENT
    total_cost_usd: float | None = msgspec.field(default=None, name="totalCostUSD")
    has_unknown_model_cost: Any = None
    start_time: Any = None
    microcompact_metadata: Raw = ABSENT
    replacements: Raw = ABSENT
    custom_title: Any = None
    ai_title: Any = None
    summary: Any = None
    leaf_uuid: Any = None
    effort: Any = None
    request_ref: Any = None
    id: Any = None
    base: Any = None
    keep: Any = None
    tail: Raw = ABSENT
    params: Raw = ABSENT
    shape: Raw = ABSENT
    shape_hash: Any = None


READ_TYPES = frozenset({"user", "assistant", "attachment", "system"})
BOOKKEEPING_TYPES = frozenset(
    """agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route
    api-request-shape atis-latch attribution-snapshot bridge-session call-started
    content-replacement custom-title file-history-delta file-history-snapshot frame-link last-prompt
    mode permission-mode pr-link queue-operation summary tag tools-used
    worktree-state""".split()  # noqa: SIM905
)


_RECORDS = msgspec.json.Decoder(Record)


def read_records(chunks: Iterable[bytes], start: int, notes: Notes) -> Iterator[tuple[int, Record]]:
    """Yield every record with its place, counted from the place `start`."""
    return records.read(_RECORDS, chunks, start, notes, _decode)


def _decode(line: bytes) -> Record | None:
    if record := json_lines.decode(Record, line):
        return record
    # A type that gauged does not read may use a field's name for anything.
    envelope = json_lines.decode(Envelope, line)
    return Record(envelope.type) if envelope and envelope.type not in READ_TYPES else None


def records_in(chunks: Iterable[bytes]) -> Iterator[Record]:
    return (record for _, record in read_records(chunks, 0, Notes()))


def working_folders(chunks: Iterable[bytes]) -> Iterator[str]:
    return (record.cwd for record in records_in(chunks) if record.cwd)


def first_message_in(chunks: Iterable[bytes]) -> Record | None:
    return next((record for record in records_in(chunks) if record.message), None)


def length_before(data: bytes, until_ms: int) -> int:
    """The bytes up to a transcript's last record from before then. All, if none has a time."""
    end, has_later = len(data), False
    while end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        for record in records_in([data[start:end]]):
            if at_ms := records.time_ms(record.timestamp):
                if at_ms < until_ms:
                    return end
                has_later = True
        end = start
    return 0 if has_later else len(data)


def blocks_of(message: Message) -> list[Block]:
    content = message.content
    if isinstance(content, str):
        return [Block("text", content)]
    if content and len(content) == 1 and not isinstance(content[0], str):
        return content  # type: ignore[return-value]
    return [Block("text", part) if isinstance(part, str) else part for part in content or ()]


def signed_thinking_in(line: bytes) -> list[bytes]:
    messages = (record.message for record in records_in([line + b"\n"]) if record.message)
    blocks = (block for message in messages for block in blocks_of(message))
    return [bytes(block.thinking) for block in blocks if len(block.signature) > len(b'""')]


def chained_at(start: bytes) -> str | None:
    """The time of a file's first record, if that follows a record in another file."""
    line = start[: start.find(b"\n") + 1]
    first = None if line.startswith(b'{"parentUuid":null') else _decode(line)
    return str(first.timestamp) if first and first.parent_uuid else None


class _Progress(Struct, rename="camel"):
    agent_id: str
    message: Record


def copy_in(progress: Record) -> tuple[str, Record] | None:
    """A subagent's id, and the record of its own that this one repeats in its parent's file."""
    found = json_lines.decode(_Progress, progress.data)
    if not (found and found.message.message):
        return None
    # A raw field would keep alive the whole line that it was cut from, which can be megabytes.
    copy = deepcopy(found.message)
    copy.cwd, copy.version, copy.entrypoint = progress.cwd, progress.version, progress.entrypoint
    return found.agent_id, copy


class AgentMetadata(Struct, rename="camel"):
    """The file beside a subagent's transcript."""

    agent_type: str | None = None
