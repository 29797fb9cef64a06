"""Claude Code's own records of usage: its calls beside the conversation, and its running totals."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from gauged.core.steps import Bill
from gauged.harnesses.claude_code.records import Count, Record, Tokens
from gauged.harnesses.claude_code.requests import bill_of
from gauged.harnesses.reader import Total
from gauged.parsing import json_lines


class _Sent(Struct):
    model: str | None = None


class _Came(Struct):
    request_id: str | None = msgspec.field(default=None, name="requestId")
    model: str | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None


class _ModelCall(Struct):
    type: str
    source: str | None = None
    sent: _Sent | None = None
    came: _Came | None = None


class Answer(NamedTuple):
    request_id: str | None
    purpose: str
    model: str | None
    bill: Bill
    finished: bool


_MODEL_CALL = msgspec.json.Decoder(_ModelCall)


class SideCalls:
    """One record says what was sent, and a later one down the same chain what came back."""

    def __init__(self) -> None:
        self._models: dict[str | None, str | None] = {}

    def answer_in(self, record: Record) -> Answer | None:
        call = json_lines.decode(_MODEL_CALL, record.attachment) if record.attachment else None
        model = call.sent.model if call and call.sent else self._models.get(record.parent_uuid)
        if record.uuid:
            self._models[record.uuid] = model
        if call and (came := call.came) and (bill := bill_of(came.usage)):
            finished = came.stop_reason is not None
            return Answer(came.request_id, call.source or "", came.model or model, bill, finished)
        return None


class _ModelUsage(Struct, rename="camel"):
    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    output_tokens: Count = None


_MODEL_USAGE = msgspec.json.Decoder(dict[str, _ModelUsage])


def total_in(record: Record) -> Total | None:
    by_model = json_lines.decode(_MODEL_USAGE, record.model_usage) if record.model_usage else None
    if by_model is None:
        return None
    tokens = sum(n or 0 for usage in by_model.values() for n in msgspec.structs.astuple(usage))
    # For a model that it does not know, Claude Code guesses the price.
    dollars = None if record.has_unknown_model_cost else record.total_cost_usd
    start = record.start_time
    return Total(start if isinstance(start, int) and 0 < start < 1 << 50 else None, tokens, dollars)
