"""Requests that wrote to the cache again what the one before had cached, and why they had to."""

from dataclasses import dataclass

from gauged.core import words
from gauged.core.prices import LONG_LIFE_MS, SHORT_LIFE_MS
from gauged.core.requests import BilledRequest
from gauged.core.steps import Cause
from gauged.index import tables
from gauged.index.build.sizing import Turn

_LEAST_TOKENS, _LEAST_SHARE = 2048, 0.05
_LOADED = "a deferred tool was loaded"
_MARKS = {"clearing": "old tool results were cleared", "rewind": "a rewind"}


@dataclass
class _Gap:
    """What lay between a request and the one before it."""

    idle_ms: int | None
    is_cold: bool
    has_loaded_tools: bool
    has_dropped_thinking: bool
    edit: str | None


class Rewrites:
    """Follows the requests of one context."""

    def __init__(self, context: int) -> None:
        self.life_ms = SHORT_LIFE_MS
        """How long the cache is kept."""
        self._context = context
        self._before: BilledRequest | None = None
        self._had_prompt = self._had_tool_search = False

    def row_for(
        self, number: int, request: BilledRequest, turn: Turn | None
    ) -> tables.Rewrite | None:
        """`turn` is None for a request that has no size, or that is no part of the conversation."""
        before = self._before = None if request.follows_compaction else self._before
        self._had_prompt |= request.follows_prompt
        self._had_tool_search |= request.follows_tool_search
        if turn is None:
            return None
        row = None
        if before and (billed := turn.billed):
            expected = min(_cached(before), request.size)
            tokens = expected - billed.paid[0]
            if tokens > _LEAST_TOKENS and tokens > _LEAST_SHARE * expected:
                row = self._row(number, before, turn, tokens)
        self._before, self._had_prompt, self._had_tool_search = request, False, False
        if request.bill and request.bill.usage[1]:
            self.life_ms = LONG_LIFE_MS if request.bill.written_1h else SHORT_LIFE_MS
        return row

    def _row(self, number: int, before: BilledRequest, turn: Turn, tokens: int) -> tables.Rewrite:
        request, billed = turn.request, turn.billed
        assert billed
        idle_ms = request.at_ms - before.sent_ms if request.at_ms and before.sent_ms else None
        is_cold, edit = (idle_ms or 0) > self.life_ms, _MARKS.get(turn.mark or "")
        if before.bill and before.bill.is_cached_whole:
            # Such a cache has no set life. It was alive if more than the boot was read from it.
            is_cold &= billed.paid[0] <= turn.boot_tokens + _LEAST_TOKENS
        gap = _Gap(idle_ms, is_cold, self._had_tool_search, turn.has_dropped_thinking, edit)
        written_1h = min(tokens, billed.paid[1])
        written = min(tokens - written_1h, billed.paid[2])
        where = number, request.place, self._context, request.at_ms
        terms = billed.model, billed.fast, billed.us_only, billed.longer_than
        paid = tokens - written_1h - written, written, written_1h
        pause = idle_ms, is_cold, self._had_prompt
        cause = _cause(before, request, gap)
        return tables.Rewrite(*where, *terms, *paid, turn.boot_tokens, *pause, *cause)


def _cached(request: BilledRequest) -> int:
    """A copy with no usage of its own was cached whole, as nearly every request is."""
    bill = request.bill
    return request.size - bill.usage.input if bill and not bill.is_cached_whole else request.size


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
