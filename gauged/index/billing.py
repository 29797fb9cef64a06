"""Who pays for a request: each block, by its place in the cached prefix."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from gauged.core.timeline import Block, Context, Request, Source

Key = TypeVar("Key", bound=Hashable)
Bucket = TypeVar("Bucket", bound=Hashable)


class Charge(Struct, gc=False):
    paid: list[int]
    """Carried tokens, in the order of `Request.paid`."""
    output: int = 0
    searches: int = 0
    entered: int = 0
    blocks: int = 0
    """How many entered."""


def charges(
    context: Context,
    keys: Sequence[Key | None],
    bucket_of: Callable[[int, Request], Bucket | None],
) -> dict[tuple[Key, Bucket], Charge]:
    """What the blocks with each key were charged by the requests of each bucket.

    `keys` has one for each block. A block or a request that gets None is left out.
    """
    found: dict[tuple[Key, Bucket], Charge] = defaultdict(lambda: Charge([0, 0, 0, 0]))
    blocks, requests = context.blocks, context.requests
    buckets = [bucket_of(number, request) for number, request in enumerate(requests)]
    layout, keyed = _Layout(blocks), set[int]()
    for bucket, alike in itertools.groupby(range(len(requests)), buckets.__getitem__):
        stretch = list(alike)
        # Most of a context is paid at one rate. So count the requests by that rate, charge all
        # blocks at it in the end, and walk only through the tokens that were paid otherwise.
        counts = [(0, 0, 0, 0)]
        for number in stretch:
            keyed.update(n for n in layout.advance(number) if keys[n] is not None)
            if bucket is not None:
                paid = requests[number].paid
                usual = paid.index(max(paid))
                counts.append(tuple(n + (rate == usual) for rate, n in enumerate(counts[-1])))  # type: ignore[arg-type]
                for block, rate, tokens in layout.exceptions(paid, usual):
                    if (key := keys[block]) is not None:
                        found[key, bucket].paid[rate] += tokens
                        found[key, bucket].paid[usual] -= tokens
        start, end = stretch[0], stretch[-1] + 1
        for number in keyed if bucket is not None else ():
            one, key = blocks[number], keys[number]
            assert key is not None and bucket is not None  # noqa: PT018
            before, after = (
                counts[max(one.first, start) - start],
                counts[min(one.until, end) - start],
            )
            charge = found[key, bucket]
            for rate in range(4):
                charge.paid[rate] += one.tokens * (after[rate] - before[rate])
            if one.is_new and one.first >= start:
                charge.entered += one.tokens
                charge.blocks += 1
        keyed = {number for number in keyed if blocks[number].until > end}
    _charge_makers(found, context, keys, buckets)
    return found


def _charge_makers(
    found: dict[tuple[Key, Bucket], Charge],
    context: Context,
    keys: Sequence[Key | None],
    buckets: Sequence[Bucket | None],
) -> None:
    """A block pays for its writing, and a request's first block for its web searches too."""
    searched = set()
    for block, key in zip(context.blocks, keys, strict=True):
        if block.made_by is None or key is None or (bucket := buckets[block.made_by]) is None:
            continue
        found[key, bucket].output += block.output
        if block.made_by not in searched:
            found[key, bucket].searches += context.requests[block.made_by].searches
            searched.add(block.made_by)


class _Layout:
    """The blocks of one request after another, by their numbers, in the order of the context."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._boot: dict[int, int] = {}
        self._rest: dict[int, int] = {}
        self._entering: dict[int, list[int]] = defaultdict(list)
        self._leaving: dict[int, list[int]] = defaultdict(list)
        for number, block in enumerate(blocks):
            if block.first < block.until:
                self._entering[block.first].append(number)
                self._leaving[block.until].append(number)

    def advance(self, request: int) -> Sequence[int]:
        """Go on to the next request, and return the blocks that enter with it."""
        for number in self._leaving.get(request, ()):
            self._side_of(number).pop(number, None)
        entering = self._entering.get(request, ())
        for number in entering:
            # A block of negative size has no place, and is paid at the usual rate.
            if self._blocks[number].tokens > 0:
                self._side_of(number)[number] = self._blocks[number].tokens
        return entering

    def exceptions(self, paid: Sequence[int], usual: int) -> Iterator[tuple[int, int, int]]:
        """Each block, rate and tokens that lie before or after the stretch at the usual rate."""
        forwards = itertools.chain(self._boot.items(), self._rest.items())
        backwards = itertools.chain(reversed(self._rest.items()), reversed(self._boot.items()))
        yield from _cut(forwards, [(rate, paid[rate]) for rate in range(usual)])
        yield from _cut(backwards, [(rate, paid[rate]) for rate in range(3, usual, -1)])

    def _side_of(self, number: int) -> dict[int, int]:
        return self._boot if self._blocks[number].label.source is Source.BOOT else self._rest


def _cut(
    blocks: Iterator[tuple[int, int]], stretches: Iterable[tuple[int, int]]
) -> Iterator[tuple[int, int, int]]:
    block, left = 0, 0
    for rate, length in stretches:
        tokens = length
        while tokens:
            if not left:
                block, left = next(blocks)
            taken = min(left, tokens)
            yield block, rate, taken
            left, tokens = left - taken, tokens - taken
