"""Requests that wrote to the cache again what the one before had cached, and why they had to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gauged.core import words
from gauged.core.requests import BilledRequest
from gauged.core.steps import Cause, Compaction
from gauged.core.timeline import TOOL_SCHEMAS, Source, boot_tokens
from gauged.index import tables
from gauged.index.build.entries import Entry, Event
from gauged.index.build.sizing import LEAST_TOKENS, Sized

_LEAST_TOKENS, _LEAST_SHARE = 2048, 0.05
_SHORT_LIFE_MS, _LONG_LIFE_MS = 300_000, 3_600_000
_LOADED = "a deferred tool was loaded"
_MARKS = {"clearing": "old tool results were cleared", "rewind": "a rewind"}


@dataclass
class _Gap:
    """What lay between a request and the one before it."""

    idle_ms: int | None = None
    life_ms: int = _SHORT_LIFE_MS
    """How long the cache is kept."""
    has_prompt: bool = False
    has_loaded_tools: bool = False
    has_dropped_thinking: bool = False
    edit: str | None = None

    @property
    def is_cold(self) -> bool:
        return (self.idle_ms or 0) > self.life_ms


def rewrites(
    events: Sequence[Event], sized: Sized, numbers: Iterator[int]
) -> Iterator[tables.Rewrite]:
    context = sized.context
    for before, request, gap in _pairs(events, sized):
        billed = context.requests[index := sized.indexes[request]]
        expected = min(_cached(before), billed.size)
        read, written_1h, written, _ = billed.paid
        if (tokens := expected - read) > max(_LEAST_TOKENS, _LEAST_SHARE * expected):
            written_1h = min(tokens, written_1h)
            written = min(tokens - written_1h, written)
            boot = boot_tokens(context.held_by(index))
            where = next(numbers), request.place, context.number, request.at_ms
            terms = billed.model, billed.fast, billed.us_only, billed.longer_than
            paid = tokens - written_1h - written, written, written_1h
            pause = gap.idle_ms, gap.is_cold, gap.has_prompt
            yield tables.Rewrite(*where, *terms, *paid, boot, *pause, *_cause(before, request, gap))


def _pairs(
    events: Sequence[Event], sized: Sized
) -> Iterator[tuple[BilledRequest, BilledRequest, _Gap]]:
    """Each of the context's own requests with the one before, if no compaction lies between."""
    edits = {mark.request: _MARKS.get(mark.what) for mark in sized.context.marks}
    before, gap = None, _Gap()
    for event in events:
        if isinstance(event, Compaction):
            before = None
        elif isinstance(event, Entry):
            gap.has_prompt |= event.label.source is Source.PROMPT
            gap.has_loaded_tools |= event.label.note == TOOL_SCHEMAS
        elif (
            isinstance(event, BilledRequest)
            and event.side_call is None
            and event.size >= LEAST_TOKENS
        ):
            if before and event in sized.indexes:
                gap.idle_ms = (
                    event.at_ms - before.sent_ms if event.at_ms and before.sent_ms else None
                )
                gap.has_dropped_thinking = event in sized.thinking_dropped
                gap.edit = edits.get(sized.indexes[event])
                yield before, event, gap
            before, gap = event, _Gap(life_ms=gap.life_ms)
            if event.bill and event.bill.usage.cache_creation:
                gap.life_ms = _LONG_LIFE_MS if event.bill.written_1h else _SHORT_LIFE_MS


def _cached(request: BilledRequest) -> int:
    """A copy with no usage of its own was cached whole, as nearly every request is."""
    return request.size - request.bill.usage.input if request.bill else request.size


def _cause(before: BilledRequest, request: BilledRequest, gap: _Gap) -> tuple[Cause, bool, str]:
    """The cause, whether it is on record, and what is known beyond it. The first that fits."""
    changes, miss = request.changes, request.miss
    is_upgrade = bool(before.version and request.version) and before.version != request.version
    upgrade = f"version {before.version} to {request.version}" if is_upgrade else ""
    if before.model and request.model and before.model != request.model:
        return Cause.MODEL, True, f"{before.model} to {request.model}"
    named = (miss, *(cause for cause in (Cause.TOOLS, Cause.SYSTEM) if cause in changes))
    if cause := next((one for one in named if one and one is not Cause.EXPIRED), None):
        loaded = _LOADED if cause is Cause.TOOLS and gap.has_loaded_tools else ""
        return cause, True, changes.get(cause) or loaded or upgrade
    if gap.is_cold:
        return Cause.EXPIRED, miss is Cause.EXPIRED, f"after {words.duration(gap.idle_ms or 0)}"
    if gap.edit:
        return Cause.HISTORY, True, gap.edit
    if before.fast != request.fast:
        return Cause.SETTINGS, True, f"fast mode {'on' if request.fast else 'off'}"
    if cause := next((one for one in (Cause.SETTINGS, Cause.HISTORY) if one in changes), None):
        return cause, True, changes[cause]
    if is_upgrade:
        return Cause.UPGRADE, False, upgrade
    if miss is Cause.EXPIRED:
        return Cause.EXPIRED, False, "the API no longer had the request before"
    if gap.has_loaded_tools:
        return Cause.TOOLS, False, _LOADED
    if gap.has_dropped_thinking:
        return Cause.HISTORY, False, "earlier thinking was dropped"
    if request.size < before.size - _LEAST_TOKENS:
        return Cause.HISTORY, False, "the context shrank"
    return Cause.UNKNOWN, False, ""
