"""Requests that wrote to the cache again what the one before had cached, and why they had to."""

from collections.abc import Iterator, Sequence

from gauged.core import words
from gauged.core.requests import BilledRequest
from gauged.core.steps import Cause, Compaction
from gauged.core.timeline import Source
from gauged.index import tables
from gauged.index.build.entries import Event
from gauged.index.build.sizing import LEAST_TOKENS, Sized

_LEAST_TOKENS, _LEAST_SHARE = 2048, 0.05
_SHORT_LIFE_MS, _LONG_LIFE_MS = 300_000, 3_600_000
_MARKS = {"clearing": "old tool results were cleared", "rewind": "a rewind"}


def rewrites(
    events: Sequence[Event], sized: Sized, numbers: Iterator[int]
) -> Iterator[tables.Rewrite]:
    context, before, life_ms = sized.context, None, _SHORT_LIFE_MS
    marks = {mark.request: _MARKS[mark.what] for mark in context.marks if mark.what in _MARKS}
    for request in events:
        if isinstance(request, Compaction):
            before = None
        if (
            not isinstance(request, BilledRequest)
            or request.side_call is not None
            or request.size < LEAST_TOKENS
        ):
            continue
        if before and (index := sized.indexes.get(request)) is not None:
            billed = context.requests[index]
            expected = min(_cached(before), billed.size)
            tokens = expected - billed.paid[0]
            if tokens > max(_LEAST_TOKENS, _LEAST_SHARE * expected):
                long = min(tokens, billed.paid[1])
                written = min(tokens - long, billed.paid[2])
                idle_ms = (
                    request.at_ms - before.sent_ms if request.at_ms and before.sent_ms else None
                )
                dropped = request in sized.thinking_dropped
                cause = _cause(before, request, marks.get(index), idle_ms, life_ms, dropped)
                boot = sum(
                    b.tokens for b in context.held_by(index) if b.label.source is Source.BOOT
                )
                where = next(numbers), request.place, context.number, request.at_ms
                terms = billed.model, billed.fast, billed.us_only, billed.longer_than
                paid = tokens - long - written, written, long
                yield tables.Rewrite(*where, *terms, *paid, boot, idle_ms, *cause)
        before = request
        if request.bill and request.bill.usage.cache_creation:
            life_ms = _LONG_LIFE_MS if request.bill.written_1h else _SHORT_LIFE_MS


def _cached(request: BilledRequest) -> int:
    """A copy with no usage of its own was cached whole, as nearly every request is."""
    return request.size - request.bill.usage.input if request.bill else request.size


def _cause(
    before: BilledRequest,
    request: BilledRequest,
    edit: str | None,
    idle_ms: int | None,
    life_ms: int,
    has_dropped_thinking: bool,
) -> tuple[Cause, bool, str]:
    """The cause, whether it is on record, and what is known beyond it. The first that fits."""
    changes, miss = request.changes, request.miss
    is_upgrade = bool(before.version and request.version) and before.version != request.version
    upgrade = f"version {before.version} to {request.version}" if is_upgrade else ""
    if before.model and request.model and before.model != request.model:
        return Cause.MODEL, True, f"{before.model} to {request.model}"
    named = (miss, *(cause for cause in (Cause.TOOLS, Cause.SYSTEM) if cause in changes))
    if cause := next((one for one in named if one and one is not Cause.EXPIRED), None):
        return cause, True, changes.get(cause) or upgrade
    if idle_ms and idle_ms > life_ms:
        idle = f"idle for {words.duration(idle_ms)}; kept for {words.duration(life_ms)}"
        return Cause.EXPIRED, miss is Cause.EXPIRED, idle
    if edit:
        return Cause.HISTORY, True, edit
    if before.fast != request.fast:
        return Cause.SETTINGS, True, f"fast mode {'on' if request.fast else 'off'}"
    if cause := next((one for one in (Cause.SETTINGS, Cause.HISTORY) if one in changes), None):
        return cause, True, changes[cause]
    if is_upgrade:
        return Cause.UPGRADE, False, upgrade
    if miss is Cause.EXPIRED:
        return Cause.EXPIRED, False, "the API no longer had the request before"
    if has_dropped_thinking:
        return Cause.HISTORY, False, "earlier thinking was dropped"
    if request.size < before.size - _LEAST_TOKENS:
        return Cause.HISTORY, False, "the context shrank"
    return Cause.UNKNOWN, False, ""
