"""Which lines of a transcript are one request, and what requests and sessions were billed for."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from gauged.core.steps import MAIN, Bill, Usage
from gauged.core.text import key_of
from gauged.harnesses.claude_code.records import Count, Message, Record, Tokens
from gauged.harnesses.reader import Total
from gauged.parsing import json_lines

# A further call within a request, whose tokens the API leaves out of the request's own.
_BILLED_APART = {"advisor_message": "advisor", "compaction": "compact"}


def bill_of(tokens: Tokens | None) -> Bill | None:
    usage = _usage(tokens) if tokens else None
    if not (tokens and usage):
        return None
    once = usage
    if tokens.iterations and len(tokens.iterations) > 1:
        # They are summed in the total, but each of them carried the context once.
        own = (_usage(part) for part in tokens.iterations if part.type in (None, "message"))
        once = next(filter(None, own), usage)
    split, tools = tokens.cache_creation, tokens.server_tool_use
    details = tokens.output_tokens_details
    return Bill(
        usage,
        context_tokens=sum(once) - once.output,
        written_1h=min(usage.cache_creation, (split and split.ephemeral_1h_input_tokens) or 0),
        searches=(tools and tools.web_search_requests) or 0,
        fast=tokens.speed == "fast",
        us_only=tokens.inference_geo == "us",
        thinking=min(usage.output, (details and details.thinking_tokens) or 0),
    )


def bills_apart(tokens: Tokens | None) -> Iterator[tuple[str, str | None, Bill]]:
    """The purpose, model and bill of each call that a request's total leaves out."""
    if not (tokens and tokens.iterations):
        return
    if sum(_usage(tokens) or ()) >= sum(sum(_usage(part) or ()) for part in tokens.iterations):
        return
    for part in tokens.iterations:
        if part.type in _BILLED_APART and (bill := bill_of(part)):
            us_only = tokens.inference_geo == "us"
            yield _BILLED_APART[part.type], part.model, bill._replace(us_only=us_only)


def _usage(tokens: Tokens) -> Usage | None:
    if tokens.input_tokens is None and tokens.output_tokens is None:
        return None
    written = tokens.cache_creation_input_tokens or 0
    if not written and (split := tokens.cache_creation):
        written = (split.ephemeral_5m_input_tokens or 0) + (split.ephemeral_1h_input_tokens or 0)
    read = tokens.cache_read_input_tokens or 0
    return Usage(tokens.input_tokens or 0, written, read, tokens.output_tokens or 0)


class _ModelUsage(Struct, rename="camel"):
    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    output_tokens: Count = None


def total_in(record: Record) -> Total | None:
    """Claude Code's own running total for the session."""
    by_model = json_lines.decode(dict[str, _ModelUsage], record.model_usage)
    if by_model is None:
        return None
    tokens = sum(n or 0 for usage in by_model.values() for n in msgspec.structs.astuple(usage))
    # For a model that it does not know, Claude Code guesses the price.
    dollars = None if record.has_unknown_model_cost else record.total_cost_usd
    start = record.start_time
    return Total(start if isinstance(start, int) and 0 < start < 1 << 50 else None, tokens, dollars)


class _Line(NamedTuple):
    key: int
    request_id: str | None
    size: int
    finished: bool
    counts: tuple[int, int]


class RequestKeys:
    """Gives one key to all the lines and copies of a reply, within a session and across them."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._latest: dict[tuple[str, str], _Line] = {}
        self._copies: dict[tuple[str, str | None], int] = {}
        self._counts: dict[str, tuple[int, int]] = {}
        """How many prompts and how many results each context has had."""

    def count_message(self, agent: str, *, is_prompt: bool) -> None:
        prompts, results = self._counts.get(agent, (0, 0))
        self._counts[agent] = prompts + is_prompt, results + (not is_prompt)

    def key(self, agent: str, record: Record, message: Message, size: int) -> int | None:
        """None if the reply has no id of any kind."""
        request_id = record.request_id or None
        if not (name := message.id or request_id):
            return None
        if known := self._copies.get((name, record.uuid)):
            return known
        finished, counts = message.stop_reason is not None, self._counts.get(agent, (0, 0))
        # Behind a gateway, unrelated replies can share a message id. Only copies share a uuid.
        key = key_of(name, request_id or (record.uuid, record.timestamp or self._session))
        line = _Line(key, request_id, size, finished, counts)
        if (before := self._latest.get((agent, name))) and _is_same(line, before):
            line = line._replace(key=before.key, request_id=request_id or before.request_id)
        elif before and request_id and request_id == before.request_id:
            line = line._replace(key=key_of(name, request_id, record.uuid, size))
        elif agent != MAIN and (parent := self._latest.get((MAIN, name))):  # noqa: SIM102
            # A side question replays the conversation, and may give it new request ids.
            if size in (0, parent.size):
                line = line._replace(key=parent.key)
        size_so_far = before.size if before and before.key == line.key else 0
        self._latest[agent, name] = line._replace(size=size or size_so_far)
        if record.uuid:
            self._copies[name, record.uuid] = line.key
        return line.key


def _is_same(line: _Line, before: _Line) -> bool:
    """Are two lines with one message id one reply? Results can come between a reply's calls."""
    if line.request_id and before.request_id:
        # A gateway can repeat even the request id, but a later request has another size.
        has_grown = line.counts != before.counts and 0 < before.size < line.size and before.finished
        return line.request_id == before.request_id and not has_grown
    if line.counts == before.counts:
        return True
    is_new_turn = line.counts[0] != before.counts[0]
    return not is_new_turn and (line.size == before.size or not (before.size or before.finished))
