"""What one token of each load was charged, which its items' estimated sizes are multiplied by."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from gauged.core.boots import Boot, HeldBundle
from gauged.core.steps import Kind
from gauged.core.timeline import BOOT, Block, Request, Source
from gauged.index import tables
from gauged.index.billing import Paid
from gauged.index.build.sizing import Turn

# Only for placing an item within its boot. No reported size uses it.
_CHARS_PER_TOKEN = 3.5
_CLOSING_TOKENS = 12
_HOUR_MS = 3_600_000
_FRESH = 3
_PUSH = Source.PUSH
_IN_FRONT = (Kind.TOOL, Kind.MCP_TOOL, Kind.SYSTEM_PROMPT)

_Load = tuple[int, int, bool]
"""A load's number, its bundle, and whether it is of the boot."""


class _Stretch:
    """Requests in a row that have one boot, one hour and the same terms."""

    def __init__(self, start: int, turns: Sequence[Turn], paid: Sequence[Paid]) -> None:
        self.start, self.end = start, start + len(turns)
        self.positions = [turn.request.position for turn in turns]
        self._requests = [turn.billed for turn in turns if turn.billed]
        self._usuals = [one.usual for one in paid]
        self._paid = paid
        self._unusual: dict[int, list[tuple[int, int, int]]] = defaultdict(list)

    def watch(self, blocks: Container[int]) -> None:
        for at, one in enumerate(self._paid):
            for number, rate, tokens in one.exceptions:
                if number in blocks:
                    self._unusual[number].append(
                        (at, _without_closing(self._requests[at], rate), tokens)
                    )

    def times(self, number: int, size: int, span: range, part: range) -> list[float]:
        """How often, in these of its requests, this part of the block was paid at each rate."""
        usuals = self._usuals[span.start : span.stop]
        times: list[float] = [usuals.count(rate) for rate in range(4)]
        unusual = self._unusual.get(number, ())
        for at, pieces in itertools.groupby(unusual, key=lambda piece: piece[0]):
            if at in span:
                usual, rates = self._usuals[at], [0, 0, 0, 0]
                for _, rate, tokens in pieces:
                    rates[rate] += tokens
                rates[usual] += size - sum(rates)
                times[usual] -= 1
                start = 0
                for rate, tokens in enumerate(rates):
                    overlap = min(start + tokens, part.stop) - max(start, part.start)
                    times[rate] += max(0, overlap) / len(part)
                    start += tokens
        return times

    def row(self, load: _Load, at: int, times: Sequence[float]) -> tables.Carried:
        one, (read, long, written, fresh) = self._requests[at], map(_short, times)
        terms = one.model, one.fast, one.us_only, one.longer_than
        return tables.Carried(self.start + at, one.at_ms, *terms, fresh, written, long, read, *load)


class LoadCosts:
    """For one context. Each hour has rows of its own, so that a cost lands in the right day."""

    def __init__(self, blocks: Mapping[int, Block], first_row: int) -> None:
        self._blocks, self._next_row = blocks, first_row
        self._by_place: dict[int, list[_Load]] = {}
        self._pushed: dict[int, tuple[int, int, int]] = {}
        """The blocks that stand for a load: each one's place, size and first request."""
        self._boots: dict[int, tuple[int, int]] = {}
        """The boots' own blocks, likewise."""
        self._left: dict[int, int] = {}

    def add(self, held: HeldBundle) -> None:
        if held.has_blocks:
            self._by_place.setdefault(held.place, []).append(_load_of(held))

    def rows(
        self,
        start: int,
        paid: Sequence[tuple[Turn, Paid]],
        left: Sequence[int],
        boots: Mapping[int, Boot],
        absorbed: Container[int],
    ) -> Iterator[tables.Carried]:
        """For a page's own requests, of which the first has the index `start`."""
        self._take_in(start, paid, left)
        if not (self._by_place or any(boot.held for boot in boots.values())):
            return
        for (ordinal, *_), group in itertools.groupby(paid, key=_terms):
            turns, payments = zip(*group, strict=True)
            stretch = _Stretch(start, turns, payments)
            stretch.watch(self._pushed.keys() | self._boots.keys())
            found = [*self._of_pushes(stretch)]
            if ordinal is not None:
                found += self._of_boot(stretch, boots[ordinal], absorbed)
            for row in found:
                row.number, self._next_row = self._next_row, self._next_row + 1
                yield row
            start = stretch.end
        for number, until in list(self._left.items()):
            if until <= start:
                del self._left[number]
                self._pushed.pop(number, None)
                self._boots.pop(number, None)

    def _take_in(self, start: int, paid: Sequence[tuple[Turn, Paid]], left: Sequence[int]) -> None:
        for index, (_, one) in enumerate(paid, start):
            place = None
            for number in one.entering:
                block = self._blocks[number]
                # A load can be several blocks, side by side. The first speaks for all.
                if block.label[0] is _PUSH:
                    if block.place != place and block.place in self._by_place and block.tokens > 0:
                        self._pushed[number] = block.place, block.tokens, index
                    place = block.place
                elif block.label == BOOT and block.tokens >= 2:
                    self._boots[number] = block.tokens, index
        for number in left:
            if number in self._pushed or number in self._boots:
                self._left[number] = self._blocks[number].until

    def _span(self, stretch: _Stretch, number: int, first: int) -> range:
        until = min(self._left.get(number, stretch.end), stretch.end)
        return range(max(0, first - stretch.start), max(0, until - stretch.start))

    def _of_pushes(self, stretch: _Stretch) -> Iterator[tables.Carried]:
        for number, (place, size, first) in self._pushed.items():
            if span := self._span(stretch, number, first):
                times = stretch.times(number, size, span, range(size))
                yield from (stretch.row(load, span.start, times) for load in self._by_place[place])

    def _of_boot(
        self, stretch: _Stretch, boot: Boot, absorbed: Container[int]
    ) -> Iterator[tables.Carried]:
        """A boot begins with the tools and the system prompt, and ends with what else it loaded."""
        loads = [one for one in boot.held if not one.has_blocks or one.place in absorbed]
        loaded = [held for held in boot.held if held.since == 0] if loads else []
        front = rough_tokens([held for held in loaded if _is_in_front(held)]) + 1
        back = rough_tokens(loaded) - front + 2
        for number, (size, first) in self._boots.items() if loads else ():
            whole, scale = self._span(stretch, number, first), min(1, size / (front + back))
            head = min(max(1, round(front * scale)), size - 1)
            tail = min(max(1, round(back * scale)), size - head)
            for held in loads if whole else ():
                since = max(whole.start, bisect.bisect_left(stretch.positions, held.since))
                until = (
                    whole.stop
                    if held.until is None
                    else bisect.bisect_left(stretch.positions, held.until)
                )
                if held.bundle.items and (span := range(since, min(until, whole.stop))):
                    part = range(head) if _is_in_front(held) else range(size - tail, size)
                    yield stretch.row(
                        _load_of(held), since, stretch.times(number, size, span, part)
                    )


def rough_tokens(loads: Sequence[HeldBundle]) -> float:
    return sum(held.bundle.chars for held in loads) / _CHARS_PER_TOKEN


def _terms(pair: tuple[Turn, Paid]) -> tuple[int | None, int, str | None, bool, bool, int]:
    one = pair[0].billed
    assert one
    hour = (one.at_ms or 0) // _HOUR_MS
    return pair[0].request.boot, hour, one.model, one.fast, one.us_only, one.longer_than


def _load_of(held: HeldBundle) -> _Load:
    return held.number, held.bundle.key, held.since == 0 and not held.came_later


def _without_closing(request: Request, rate: int) -> int:
    """The few fresh tokens that end a cached request are its framing, and no item's text."""
    _, long, written, fresh = request.paid
    if rate != _FRESH or fresh > _CLOSING_TOKENS or not (long or written):
        return rate
    return 2 if written else 1


def _is_in_front(held: HeldBundle) -> bool:
    return any(item.kind in _IN_FRONT and not item.form for item in held.bundle.items[:1])


def _short(times: float) -> float:
    """SQLite stores a small whole number in one byte and a fraction in eight."""
    return round(times) if abs(times - round(times)) < 1e-4 else round(times, 4)
