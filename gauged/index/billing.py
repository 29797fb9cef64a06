"""Who pays for a request: each block, by its place in the cached prefix."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from gauged.core.timeline import Block, Context, Request, Source

Key = TypeVar("Key", bound=Hashable)
Bucket = TypeVar("Bucket", bound=Hashable)

Figures = list[int]
"""The fields of a `Charge`, with the four parts of `paid` in front."""
Made = tuple[int, int, Request]
"""A block, and the index of the request that wrote it, with the searches that it pays for."""
Unusual = tuple[int, int, int]
"""A block, a rate other than the request's usual one, and its tokens at that rate."""
_OUTPUT, _SEARCHES, _ENTERED, _BLOCKS = 4, 5, 6, 7
_OF_BOOT = Source.BOOT


class Charge(NamedTuple):
    paid: Sequence[int]
    """Carried tokens, in the order of `Request.paid`."""
    output: int = 0
    searches: int = 0
    entered: int = 0
    blocks: int = 0
    """How many entered."""

    @classmethod
    def of(cls, figures: Sequence[int]) -> "Charge":
        return cls(figures[:_OUTPUT], *figures[_OUTPUT:])


class Paid(NamedTuple):
    """How one request was paid for."""

    usual: int
    """The rate of most of its tokens."""
    exceptions: list[Unusual]
    entering: Sequence[int]


def _no_figures() -> Figures:
    return [0, 0, 0, 0, 0, 0, 0, 0]


class Biller(Generic[Key, Bucket]):
    """Sums, a stretch at a time, what the blocks with each key were charged in each bucket.

    Most of a context is paid at one rate. So it counts the requests at that rate, charges all
    blocks at it in the end, and walks only through the tokens that were paid otherwise.
    """

    def __init__(
        self,
        blocks: Sequence[Block] | Mapping[int, Block],
        key_of: Callable[[int, Block], Key | None],
    ) -> None:
        self.found: dict[Bucket, dict[Key, Figures]] = {}
        self._blocks, self._key_of = blocks, key_of
        self._entering: dict[int, list[int]] = defaultdict(list)
        self._leaving: dict[int, list[int]] = defaultdict(list)
        self._held: dict[Key, list[int]] = {}
        """For each key: its blocks, their tokens, and what to add to tokens times requests."""
        self._boot: dict[int, int] = {}
        self._floor = self._top = 0
        """The blocks that the request holds lie between these."""

    def bill(
        self,
        start: int,
        requests: Sequence[Request],
        changes: tuple[Iterable[int], Iterable[int], Iterable[Made]],
        bucket_of: Callable[[Request], Bucket | None],
    ) -> list[Paid]:
        """`changes` are the blocks that entered, left and were written since the last call."""
        blocks, (entered, left, made) = self._blocks, changes
        for number in entered:
            self._entering[blocks[number].first].append(number)
        for number in left:
            self._leaving[blocks[number].until].append(number)
        found, buckets = [], list(map(bucket_of, requests))
        sums: dict[Key, Figures] | None = None
        terms: tuple[Bucket | None, int] = None, -1
        run = 0
        for index, (request, bucket) in enumerate(zip(requests, buckets, strict=True), start):
            paid = request.paid
            usual = paid.index(max(paid))
            if (bucket, usual) != terms:
                self._close(sums, terms[1], run)
                terms, run = (bucket, usual), 0
                sums = None if bucket is None else self._sums_of(bucket)
            entering = self._advance(index, sums, run)
            run += 1
            exceptions = [] if sums is None else self._exceptions(index, paid, usual)
            for number, rate, tokens in exceptions:
                if (key := self._key_of(number, blocks[number])) is not None:
                    figures = sums[key]  # type: ignore[index]
                    figures[rate] += tokens
                    figures[usual] -= tokens
            found.append(Paid(usual, exceptions, entering))
        self._close(sums, terms[1], run)
        for number, index, request in made:
            bucket = buckets[index - start] if index >= start else bucket_of(request)
            if bucket is not None and (key := self._key_of(number, blocks[number])) is not None:
                figures = self._sums_of(bucket)[key]
                figures[_OUTPUT] += blocks[number].output
                figures[_SEARCHES] += request.searches
        return found

    def add(self, bucket: Bucket, key: Key, request: Request, output: int) -> None:
        """Charge a request that is all one block, as a side call is."""
        figures = self._sums_of(bucket)[key]
        for at, figure in enumerate((*request.paid, output, request.searches, request.size, 1)):
            figures[at] += figure

    def _sums_of(self, bucket: Bucket) -> dict[Key, Figures]:
        if (sums := self.found.get(bucket)) is None:
            sums = self.found[bucket] = defaultdict(_no_figures)
        return sums

    def _advance(self, index: int, sums: dict[Key, Figures] | None, run: int) -> list[int]:
        """Go on to this request, and return the blocks that enter with it."""
        blocks, held, key_of, entering = self._blocks, self._held, self._key_of, []
        for number in self._leaving.pop(index, ()):
            if (block := blocks[number]).first < index:
                self._boot.pop(number, None)
                if (key := key_of(number, block)) is not None:
                    account = held[key]
                    account[0] -= 1
                    account[1] -= block.tokens
                    account[2] += block.tokens * run
        for number in self._entering.pop(index, ()):
            if (block := blocks[number]).until > index:
                entering.append(number)
                tokens = block.tokens
                if number > self._top:
                    self._top = number
                if block.label[0] is _OF_BOOT and tokens > 0:
                    self._boot[number] = tokens
                if (key := key_of(number, block)) is None:
                    continue
                if opened := held.get(key):
                    opened[0] += 1
                    opened[1] += tokens
                    opened[2] -= tokens * run
                else:
                    held[key] = [1, tokens, -tokens * run]
                if block.is_new and sums is not None:
                    figures = sums[key]
                    figures[_ENTERED] += tokens
                    figures[_BLOCKS] += 1
        return entering

    def _close(self, sums: dict[Key, Figures] | None, usual: int, run: int) -> None:
        """Charge a run of requests that had one bucket and one usual rate."""
        if not run:
            return
        gone = []
        for key, account in self._held.items():
            count, tokens, rest = account
            if sums is not None and (count or rest):
                sums[key][usual] += tokens * run + rest
            account[2] = 0
            if not count:
                gone.append(key)
        for key in gone:
            del self._held[key]

    def _exceptions(self, index: int, paid: Sequence[int], usual: int) -> list[Unusual]:
        """What lies before or after the stretch at the usual rate."""
        found: list[Unusual] = []
        if usual and any(paid[:usual]):
            _cut(self._forwards(index), paid, range(usual), found)
        if usual < 3 and any(paid[usual + 1 :]):
            _cut(self._backwards(index), paid, range(3, usual, -1), found)
        return found

    def _forwards(self, index: int) -> Iterator[tuple[int, int]]:
        """The boot comes first. A block of negative size has no place, and pays the usual rate."""
        yield from self._boot.items()
        while self._floor < self._top and self._blocks[self._floor].until <= index:
            self._floor += 1
        for number in range(self._floor, self._top + 1):
            block = self._blocks[number]
            if block.first <= index < block.until and block.tokens > 0 and number not in self._boot:
                yield number, block.tokens

    def _backwards(self, index: int) -> Iterator[tuple[int, int]]:
        blocks, boot = self._blocks, self._boot
        for number in range(self._top, self._floor - 1, -1):
            block = blocks[number]
            if block.first <= index < block.until and block.tokens > 0 and number not in boot:
                yield number, block.tokens
        yield from reversed(boot.items())


def _cut(
    blocks: Iterator[tuple[int, int]], paid: Sequence[int], rates: range, found: list[Unusual]
) -> None:
    number = left = 0
    for rate in rates:
        tokens = paid[rate]
        while tokens:
            if not left:
                number, left = next(blocks)
            taken = left if left < tokens else tokens
            found.append((number, rate, taken))
            left, tokens = left - taken, tokens - taken


def charges(
    context: Context, keys: Sequence[Key | None], bucket_of: Callable[[Request], Bucket | None]
) -> Iterator[tuple[Key, Bucket, Charge]]:
    """`keys` has one for each block. A block or a request that gets None is left out."""
    blocks, requests, made, writers = context.blocks, context.requests, [], set()
    for number, block in enumerate(blocks):
        if (index := block.made_by) is not None:
            request = requests[index]
            if request.searches and index in writers:
                request = replace(request, searches=0)
            writers.add(index)
            made.append((number, index, request))
    carried = [number for number, block in enumerate(blocks) if block.first < block.until]
    biller: Biller[Key, Bucket] = Biller(blocks, lambda number, _: keys[number])
    biller.bill(0, requests, (carried, carried, made), bucket_of)
    for bucket, sums in biller.found.items():
        for key, figures in sums.items():
            yield key, bucket, Charge.of(figures)
