"""What one token of each load was charged, which its items' estimated sizes are multiplied by."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gauged.core.boots import Boot, HeldBundle
from gauged.core.steps import Kind
from gauged.core.timeline import BOOT, Block, Request, Source
from gauged.index.billing import charges
from gauged.index.build.sizing import Sized

# Only for placing an item within its boot. No reported size uses it.
_CHARS_PER_TOKEN = 3.5
_CLOSING_TOKENS = 12
_HOUR_MS = 3_600_000
_FRONT, _BACK = "front", "back"
"""A boot begins with the tools and the system prompt, and ends with what else was loaded."""
_Paid = tuple[int | None, str | None, bool, bool, int, float, float, float, float]
"""Time, price terms, and how often the tokens were fresh, written, written for 1h and read."""


class LoadCosts:
    """For one context. Each hour has rows of its own, so that a cost lands in the right day."""

    def __init__(self, sized: Sized, boots: Sequence[Boot]) -> None:
        self._requests, self._indexes = sized.context.requests, sized.indexes
        self._pushed = {b.place for b in sized.context.blocks if b.label.source is Source.PUSH}
        spans = [self._span(boot, held) for boot in boots for held in boot.held]
        cuts = sorted({end for span in spans for end in (span.start, span.stop)})
        blocks, owners = self._laid_out(sized.context.blocks, boots)
        firsts: dict[object, int] = {}

        def bucket_of(number: int, request: Request) -> int:
            hour = (request.at_ms or 0) // _HOUR_MS
            return firsts.setdefault((bisect.bisect(cuts, number), hour, request.tariff), number)

        keys = [None if owner is None else number for number, owner in enumerate(owners)]
        requests = list(map(_without_closing, self._requests))
        found = charges(replace(sized.context, blocks=blocks, requests=requests), keys, bucket_of)
        self._times: dict[object, dict[int, list[float]]] = defaultdict(dict)
        for (number, first), charge in sorted(found.items()):
            times = self._times[owners[number]].setdefault(first, [0.0] * 4)
            for rate, tokens in enumerate(charge.paid):
                times[rate] += tokens / blocks[number].tokens

    def stretches(self, boot: Boot, held: HeldBundle) -> Iterator[_Paid]:
        is_pushed = held.evidence == "observed" and held.place in self._pushed
        owner = held.place if is_pushed else _FRONT if _is_in_front(held) else _BACK
        span = range(len(self._requests)) if is_pushed else self._span(boot, held)
        for first, times in self._times[owner].items():
            if first in span:
                one, (read, long, written, fresh) = self._requests[first], map(_short, times)
                terms = one.model, one.fast, one.us_only, one.longer_than
                yield one.at_ms, *terms, fresh, written, long, read

    def _span(self, boot: Boot, held: HeldBundle | None) -> range:
        requests = boot.requests[held.since : held.until] if held else boot.requests
        first, last = (
            next((self._indexes[one] for one in some if one in self._indexes), None)
            for some in (requests, reversed(requests))
        )
        return range(0) if first is None or last is None else range(first, last + 1)

    def _laid_out(
        self, blocks: Sequence[Block], boots: Sequence[Boot]
    ) -> tuple[list[Block], list[object]]:
        """The blocks with each boot cut in three, and for each the loads that it stands for."""
        loads = {held.place for boot in boots for held in boot.held}
        spans = [(self._span(boot, None), boot) for boot in boots]
        laid: list[tuple[Block, object]] = []
        for block in blocks:
            if block.label == BOOT and block.tokens >= 2:
                boot = next((boot for span, boot in spans if block.first in span), None)
                loaded = [held for held in boot.held if held.since == 0] if boot else []
                front = rough_tokens([held for held in loaded if _is_in_front(held)]) + 1
                back = rough_tokens(loaded) - front + 2
                scale = min(1, block.tokens / (front + back))
                first = min(max(1, round(front * scale)), block.tokens - 1)
                last = min(max(1, round(back * scale)), block.tokens - first)
                parts = (first, _FRONT), (block.tokens - first - last, None), (last, _BACK)
                laid += [(replace(block, tokens=tokens), owner) for tokens, owner in parts]
            else:
                # A load can be several blocks, side by side. The first speaks for all.
                is_first = not (
                    laid and laid[-1][0].place == block.place and laid[-1][0].first == block.first
                )
                is_load = block.label.source is Source.PUSH and block.place in loads and is_first
                laid.append((block, block.place if is_load and block.tokens > 0 else None))
        return [block for block, _ in laid], [owner for _, owner in laid]


def rough_tokens(loads: Sequence[HeldBundle]) -> float:
    return sum(len(item.text) for held in loads for item in held.bundle.items) / _CHARS_PER_TOKEN


def _without_closing(request: Request) -> Request:
    """The few fresh tokens that end a cached request are its framing, and no item's text."""
    read, long, written, fresh = request.paid
    if fresh > _CLOSING_TOKENS or not (long or written):
        return request
    paid = (read, long, written + fresh, 0) if written else (read, long + fresh, 0, 0)
    return replace(request, paid=paid)


def _is_in_front(held: HeldBundle) -> bool:
    kinds = (Kind.TOOL, Kind.MCP_TOOL, Kind.SYSTEM_PROMPT)
    return any(item.kind in kinds and not item.form for item in held.bundle.items[:1])


def _short(times: float) -> float:
    """SQLite stores a small whole number in one byte and a fraction in eight."""
    return round(times) if abs(times - round(times)) < 1e-4 else round(times, 4)
