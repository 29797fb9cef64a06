"""What the transcript says of how each request differed from the one before it."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from gauged.core.errors import OutOfOrderError
from gauged.core.steps import Cause, Change
from gauged.core.text import key_of
from gauged.core.words import listing
from gauged.harnesses.claude_code.records import Message, Record
from gauged.parsing import json_lines

_MISSES = {
    "tools_changed": Cause.TOOLS,
    "system_changed": Cause.SYSTEM,
    "messages_changed": Cause.HISTORY,
    "model_changed": Cause.MODEL,
    "previous_message_not_found": Cause.EXPIRED,
}
_NAMED_TOOLS = 3


class _Reason(Struct):
    type: str


class _Diagnostics(Struct):
    cache_miss_reason: _Reason


class _ShapeRecord(Struct):
    system: Any = None
    tools: list[dict[str, Any]] = []


class _Params(Struct):
    thinking: Any = None
    tool_choice: Any = None


class _Shape(NamedTuple):
    system: int
    tools: dict[str, int]
    """The hash of each schema that is sent. A deferred tool is no part of the cached prefix."""


class _Sent(NamedTuple):
    id: str
    shape: _Shape | None
    params: _Params | None
    messages: list[str] | None
    """Their hashes, unless the request goes on from one that is not on record."""


def miss_of(message: Message) -> Cause | None:
    found = json_lines.decode(_Diagnostics, message.diagnostics)
    return _MISSES.get(found.cache_miss_reason.type) if found else None


class Shapes:
    """The system prompts and tool lists that a session's `api-request` records point to."""

    def __init__(self) -> None:
        self._known: dict[str, _Shape] = {}
        self._agents: dict[str, set[str]] = {}
        """Whose files have recorded each."""
        self._missed: set[str] = set()

    def add(self, agent: str, record: Record, *, is_resumed: bool) -> None:
        if shape := json_lines.decode(_ShapeRecord, record.shape):
            sent = (tool for tool in shape.tools if not tool.get("defer_loading"))
            tools = {str(tool.get("name")): _hash(tool) for tool in sent}
            name, new = str(record.shape_hash), _Shape(_hash(shape.system), tools)
            if is_resumed and (name in self._missed or self._known.get(name, new) != new):
                raise OutOfOrderError
            self._known[name] = new
            self._agents.setdefault(name, set()).add(agent)

    def of(self, agent: str, record: Record, *, is_resumed: bool) -> _Shape | None:
        if (name := str(record.shape_hash)) not in self._known:
            self._missed.add(name)
        elif is_resumed and min(self._agents[name]) > agent:
            raise OutOfOrderError
        return self._known.get(name)


class Prefixes:
    """Follows the `api-request` records of one context, and the replies that point to them."""

    def __init__(self) -> None:
        self._unanswered: dict[str, _Sent] = {}
        self._answered: _Sent | None = None
        self._effort: str | None = None

    def add_request(self, record: Record, shape: _Shape | None) -> None:
        waiting, last = self._unanswered, self._answered
        base = last if last and last.id == record.base else waiting.get(str(record.base))
        messages = json_lines.decode(list[str], record.tail)
        if record.keep and messages is not None:
            earlier = base.messages if base and isinstance(record.keep, int) else None
            messages = None if earlier is None else earlier[: record.keep] + messages
        params = json_lines.decode(_Params, record.params)
        waiting[str(record.id)] = _Sent(str(record.id), shape, params, messages)

    def changes(self, reply: Record) -> tuple[Change, ...]:
        """Only the first line of a reply gives any."""
        found: tuple[Change, ...] = ()
        if isinstance(effort := reply.effort, str):
            if self._effort not in (None, effort):
                found = (Change(Cause.SETTINGS, f"effort {self._effort} to {effort}"),)
            self._effort = effort
        if self._unanswered and (sent := self._unanswered.get(str(reply.request_ref))):
            last, self._answered, self._unanswered = self._answered, sent, {}
            found = (*_differences(last, sent), *found) if last else found
        return found


def _differences(old: _Sent, new: _Sent) -> list[Change]:
    found = []
    if old.shape and new.shape:
        if list(old.shape.tools.items()) != list(new.shape.tools.items()):
            found.append(Change(Cause.TOOLS, _tool_changes(old.shape.tools, new.shape.tools)))
        if old.shape.system != new.shape.system:
            found.append(Change(Cause.SYSTEM))
    if old.params and new.params and old.params != new.params:
        is_thinking = old.params.thinking != new.params.thinking
        found.append(Change(Cause.SETTINGS, "thinking" if is_thinking else "tool choice"))
    # The last message can be extended, which leaves what was cached of it as it is.
    before, now = (old.messages or [])[:-1], new.messages or []
    for number, pair in enumerate(
        zip(before, now, strict=False) if before != now[: len(before)] else ()
    ):
        if pair[0] != pair[1]:
            return [*found, Change(Cause.HISTORY, f"from message {number + 1:,} on")]
    return found


def _tool_changes(old: dict[str, int], new: dict[str, int]) -> str:
    groups = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    said = (f"{how} {listing(names, _NAMED_TOOLS)}" for how, names in groups.items() if names)
    return "; ".join(said) or "their order"


def _hash(value: object) -> int:
    return key_of(msgspec.json.encode(value).decode())
