"""Which lines of a transcript are one request, and what requests and sessions were billed for."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from gauged.core.bills import Bill, Usage
from gauged.core.shelf import Shelf
from gauged.core.steps import MAIN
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
    bill = Bill(usage, once[0] + once[1] + once[2])
    if (split := tokens.cache_creation) and split.ephemeral_1h_input_tokens:
        bill.written_1h = min(usage.cache_creation, split.ephemeral_1h_input_tokens)
    if (tools := tokens.server_tool_use) and tools.web_search_requests:
        bill.searches = tools.web_search_requests
    if (details := tokens.output_tokens_details) and details.thinking_tokens:
        bill.thinking = min(usage.output, details.thinking_tokens)
    bill.fast, bill.us_only = tokens.speed == "fast", tokens.inference_geo == "us"
    return bill


def bills_apart(tokens: Tokens) -> Iterator[tuple[str, str | None, Bill]]:
    """The purpose, model and bill of each call that a request's total leaves out."""
    parts = tokens.iterations or []
    apart = [part for part in parts if part.type in _BILLED_APART]
    if apart and sum(_usage(tokens) or ()) < sum(sum(_usage(part) or ()) for part in parts):
        for part in apart:
            if bill := bill_of(part):
                bill.us_only = tokens.inference_geo == "us"
                yield _BILLED_APART[part.type or ""], part.model, bill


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


class _Line(Struct, gc=False):
    key: int
    request_id: str | None
    size: int
    finished: bool
    counts: tuple[int, int]
    """How many prompts and how many results its context had had."""


class RequestKeys:
    """Gives one key to all the lines and copies of a reply, within a session and across them."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._latest: Shelf[str, dict[str, _Line]] = Shelf()
        """By a reply's id, and then by agent."""
        self._copies: Shelf[tuple[str, str | None], int] = Shelf()

    def is_elsewhere(self, agent: str, record: Record, message: Message) -> bool:
        """Does another subagent hold a line of this reply?"""
        holders = self._latest.get(message.id or record.request_id or "", ())
        return any(holder not in (MAIN, agent) for holder in holders)

    def key(
        self, agent: str, counts: tuple[int, int], record: Record, message: Message, size: int
    ) -> int | None:
        """None if the reply has no id of any kind."""
        request_id = record.request_id or None
        if not (name := message.id or request_id):
            return None
        if known := self._copies.get((name, record.uuid)):
            return known
        line = _Line(0, request_id, size, message.stop_reason is not None, counts)
        by_agent = self._latest.setdefault(name, {})
        if (before := by_agent.get(agent)) and _is_same(line, before):
            line.key, line.request_id = before.key, request_id or before.request_id
        elif before and request_id and request_id == before.request_id:
            line.key = key_of(name, request_id, record.uuid, size)
        elif agent != MAIN and (parent := by_agent.get(MAIN)) and size in (0, parent.size):
            # A side question replays the conversation, and may give it new request ids.
            line.key = parent.key
        else:
            # Behind a gateway, unrelated replies can share a message id. Only copies share a uuid.
            line.key = key_of(name, request_id or (record.uuid, record.timestamp or self._session))
        if not size and before and before.key == line.key:
            line.size = before.size
        by_agent[agent] = line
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
