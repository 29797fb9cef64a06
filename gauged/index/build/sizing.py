"""From what entered a context to its timeline: blocks sized by the real growth between requests."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gauged.core import timeline
from gauged.core.prices import longer_than
from gauged.core.requests import BilledRequest
from gauged.core.shelf import Shelf
from gauged.core.steps import Cause, Compaction, Rewind, Unrecorded
from gauged.core.timeline import BOOT, HELD, Block, Label, Mark, Request, Source
from gauged.core.tokens import Guess, scale_of, share
from gauged.index.billing import Made
from gauged.index.build.entries import Clearing, Entry, Event
from gauged.index.build.outputs import Outputs

LEAST_TOKENS = 20
"""No real request is smaller. Some gateways report one that is."""
_MOST_BOOT_CHANGE = 50_000
# An unknown record is reported if the context then grew by this much more than is explained.
_NOTABLE_TOKENS = 1000
_OF_BOOT, _RESULT, _THINKING = Source.BOOT, Source.TOOL_RESULT, Source.THINKING
_MORE, _LESS = (Label(Source.UNEXPLAINED, note=way) for way in (timeline.MORE, timeline.LESS))
_BOOT_CHANGES = frozenset({Cause.SYSTEM, Cause.TOOLS})


class Turn(Struct):
    """A request of the conversation that has a size, and what its context was like."""

    request: BilledRequest
    billed: Request | None
    """None for a copy."""
    boot_tokens: int
    has_dropped_thinking: bool
    mark: str | None = None
    """What last changed the history since the request before."""
    said: Sequence[tuple[int, int]] = ()
    """For a boot's first request, the place and size of each block that is no part of the boot."""


class Page(Struct):
    """What a stretch of events added to a timeline."""

    start: int
    """The index of its first request."""
    requests: list[Request] = []
    turns: list[Turn] = []
    marks: list[Mark] = []
    entered: list[int] = []
    left: list[int] = []
    """With `entered`: blocks, by their numbers."""
    made: list[Made] = []
    asides: list[tuple[Label, Request, int]] = []
    """The requests that are no turn, each with its output."""
    unexplained: list[Unrecorded] = []
    """Records of an unknown type, after which the context grew by more than is explained."""


class Sizer:
    """With a `purpose`, the whole context is a side call."""

    def __init__(self, purpose: str | None) -> None:
        self.blocks: Shelf[int, Block] = Shelf()
        self.block_count = 0
        self.absorbed: set[int] = set()
        """The places of the loads that a boot took in."""
        self.marks: list[Mark] = []
        """Those that no request has followed yet."""
        self.largest: Block | None = None
        """Of those that it holds, but for the boot."""
        self._purpose, self._outputs, self._page = purpose, Outputs(), Page(0)
        self._billed = self._size = self._boot_size = self._thought = 0
        """How many requests there were. The tokens carried: all, the boot's, and the droppable."""
        self._floor = 0
        """No block before this one is held."""
        self._waiting: list[Entry] = []
        self._unsized: Shelf[int, Entry] = Shelf()
        """By block, the entries that left before any request had carried them."""
        self._calls: Shelf[int, str] = Shelf()
        """By block, the call that a result answers."""
        self._droppable: Shelf[int, None] = Shelf()
        """The carried blocks that are thinking, or output that is not on record."""
        self._branch_places: list[int] = []
        self._branches: Shelf[int, list[int]] = Shelf()
        """What was held just before each rewind and compaction, in the order of their places."""
        self._has_boot = self._has_dropped_thinking = False
        self._model: str | None = None
        self._unknown: list[Unrecorded] = []

    @property
    def finished_blocks(self) -> int:
        """The blocks before this one will not change again, but for when they leave."""
        return self._waiting[0].number if self._waiting else self.block_count

    def page(self, events: Sequence[Event], requests: Iterable[BilledRequest]) -> Page:
        """`requests` are those among the events. Nothing about them may change afterwards."""
        self._outputs.learn(requests)
        for number, event in enumerate(events):
            if isinstance(event, Entry):
                self._enter(event)
            elif isinstance(event, BilledRequest):
                self._request(event)
            elif isinstance(event, Clearing):
                self._clear(event)
            elif isinstance(event, Compaction):
                self._compact(event)
            elif isinstance(event, Rewind):
                self._rewind(event, _next_size(events[number + 1 :]))
            elif event.unknown_type is not None:
                self._unknown.append(event)
        page, self._page = self._page, Page(self._billed)
        return page

    def _enter(self, entry: Entry) -> None:
        block = Block(entry.label, entry.place, entry.call_place)
        number = entry.number = self._append(block)
        self._waiting.append(entry)
        if entry.call_id is not None:
            self._calls[number] = entry.call_id
        elif entry.made_by:
            (block.made_by, request), block.output = entry.made_by, entry.output
            self._page.made.append((number, block.made_by, request))

    def _request(self, request: BilledRequest) -> None:
        purpose = request.side_call or self._purpose
        if purpose is not None or request.size < LEAST_TOKENS:
            label = _MORE if purpose is None else Label(Source.SIDE_CALL, note=purpose or None)
            if request.own and request.bill:
                self._page.asides.append((label, _billed(request), request.output))
            return
        is_first = not (self._has_boot and request.position)
        self._size_waiting(request)
        turn = Turn(request, None, self._boot_size, self._has_dropped_thinking)
        self._page.turns.append(turn)
        self._model, self._has_dropped_thinking = request.model, False
        if self._unknown:
            self._unknown = []
        entries, unseen = self._outputs.share_out(request)
        if request.own:
            turn.billed = billed = self._bill(request)
            # The first block that it wrote also pays for its web searches.
            for entry in entries:
                entry.made_by = self._billed, billed
                billed = replace(billed, searches=0) if billed.searches else billed
            self._billed += 1
            if self.marks:
                turn.mark = self.marks[-1].what
                self._page.marks += self.marks
                self.marks = []
            if request.boot is not None and is_first:
                held = map(self.blocks.__getitem__, self._carried())
                turn.said = [(b.place, b.tokens) for b in held if b.label[0] is not _OF_BOOT]
        elif not self._billed:
            # What a fork's parent went through is not the fork's.
            self.marks = []
        if unseen:
            self._enter(unseen)

    def has_shrunk_below(self, size: int) -> bool:
        return self._size < size

    def _clear(self, clearing: Clearing) -> None:
        gone = [n for n in self._held() if self._calls.get(n) in clearing.stand_ins]
        self._remove(gone)
        for number in gone:
            block, guess = self.blocks[number], clearing.stand_ins[self._calls[number]]
            self._enter(Entry(block.label._replace(note=timeline.CLEARED), block.place, guess))
        self._mark("clearing", clearing.place)

    def _compact(self, compaction: Compaction) -> None:
        first, last = compaction.kept or (0, 0)
        held = self._branch(compaction.place)
        self._remove(
            [
                n
                for n in held
                if not (first <= self.blocks[n].place <= last and self._is_recorded(n))
            ]
        )
        self._has_boot = False
        self._mark("compaction", compaction.place)

    def _rewind(self, rewind: Rewind, upcoming: tuple[int, float] | None) -> None:
        now, blocks = self._held(), self.blocks
        later = (self._branches[n] for n, at in enumerate(self._branch_places) if at > rewind.to)
        then = [number for number in next(later, now) if blocks[number].place <= rewind.to]
        has_boot = any(blocks[number].label == BOOT for number in then)
        if upcoming:
            # A record's parent is sometimes stale, so the next request's size has the last word.
            size = upcoming[0] - upcoming[1]
            boot = 0 if has_boot else self._tokens(n for n in now if blocks[n].label == BOOT)
            if abs(size - self._tokens(now)) < abs(size - boot - self._tokens(then)):
                return
        staying, present = set(then), set(self._branch(rewind.place))
        self._remove([number for number in now if number not in staying])
        for number in then:
            if number not in present:
                self._bring_back(number)
        self._has_boot = has_boot
        self._mark("rewind", rewind.place)

    def _size_waiting(self, request: BilledRequest) -> None:
        if (scale := scale_of(request.model)) != 1:
            for entry in self._waiting:
                if not entry.is_measured:
                    entry.guess = entry.guess.times(scale)
        if not self._has_boot:
            self._absorb_into_boot()
            rest = max(0.0, request.size - self._size - _guessed(self._waiting))
            # The boot of a fork whose parent is gone cannot be told from the history after it.
            for past in (one for one in self._waiting if one.label == timeline.INHERITED):
                past.guess, rest = past.guess.plus(Guess(rest, rest, rest)), 0
            self._enter(Entry(BOOT, request.place, Guess(rest, rest, rest + 1)))
            self._has_boot = True
        else:
            if (short := self._size + _guessed(self._waiting) - request.size) > 0:
                self._drop_thinking(request, short)
            if (request.miss or request.changes) and _BOOT_CHANGES & {
                request.miss,
                *request.changes,
            }:
                guess = Guess(0, -self._boot_size / 2, _MOST_BOOT_CHANGE)
                self._enter(Entry(Label(_OF_BOOT, note="change"), request.place, guess))
        waiting, self._waiting = self._waiting, []
        sizes = share(request.size - self._size, [entry.guess for entry in waiting])
        for entry, tokens in zip(waiting, sizes, strict=True):
            self._carry(entry.number, tokens, request.own, _can_be_dropped(entry))
        if unexplained := request.size - self._size:
            block = Block(_MORE if unexplained > 0 else _LESS, request.place)
            self._carry(self._append(block), unexplained, request.own, False)
            self._page.unexplained += self._unknown if unexplained > _NOTABLE_TOKENS else ()

    def _absorb_into_boot(self) -> None:
        """Their blocks stay, with no size of their own, to say where their text is."""
        if loaded := [entry for entry in self._waiting if entry.is_of_boot]:
            self._remove([entry.number for entry in loaded])
        for entry in loaded:
            self.blocks[entry.number].label = Label(_OF_BOOT, *entry.label[1:])
            self.absorbed.add(entry.place)

    def _drop_thinking(self, request: BilledRequest, short: float) -> None:
        """No record says that thinking left. It did if the context is short by about that much."""
        if short <= sum([one.guess.tokens for one in self._waiting if not one.is_measured]) / 4:
            return
        latest = [entry for entry in self._waiting if _can_be_dropped(entry)]
        tokens = _guessed(latest)
        sources = {entry.label[0] for entry in self._waiting}
        is_turn = request.model != self._model or Source.PROMPT in sources or _RESULT not in sources
        is_all = is_turn and abs(short - tokens - self._thought) < abs(short - tokens)
        if abs(short - tokens - self._thought * is_all) < short / 2:
            self._remove(
                [*(entry.number for entry in latest), *(self._droppable if is_all else ())]
            )
            self._has_dropped_thinking = True

    def _bill(self, request: BilledRequest) -> Request:
        """A request of several iterations is billed for their sum, and one is its context."""
        once = whole = _billed(request)
        if (size := sum(whole.paid)) > request.size:
            fractions = (part * request.size / size for part in whole.paid)
            read, long, written, fresh = share(request.size, [Guess(n, n, n) for n in fractions])
            once = replace(whole, paid=(read, long, written, fresh))
            further = tuple(a - b for a, b in zip(whole.paid, once.paid, strict=True))
            label = Label(Source.SIDE_CALL, note="further iterations")
            self._page.asides.append((label, replace(whole, paid=further, searches=0), 0))
        self._page.requests.append(once)
        return once

    def _append(self, block: Block) -> int:
        self.blocks[self.block_count] = block
        self.block_count += 1
        return self.block_count - 1

    def _carry(self, number: int, tokens: int, is_new: bool, can_be_dropped: bool) -> None:
        block = self.blocks[number]
        source, _, note, *_ = block.label
        block.tokens, block.first, block.until = tokens, self._billed, HELD
        block.is_new = is_new and note != timeline.CLEARED
        if source is _OF_BOOT:
            block.is_new &= tokens >= 0
            self._boot_size += tokens
        elif can_be_dropped:
            self._droppable[number] = None
            self._thought += tokens
        elif tokens >= timeline.LARGE_TOKENS and source is _RESULT and not note:
            block.label = block.label._replace(note=timeline.LARGE)
        if source is not _OF_BOOT and (self.largest is None or tokens > self.largest.tokens):
            self.largest = block
        self._size += tokens
        self._page.entered.append(number)

    def _bring_back(self, number: int) -> None:
        block = replace(self.blocks[number], made_by=None, output=0)
        if entry := self._unsized.get(number):
            self._enter(replace(entry, label=block.label, made_by=None))
        else:
            self._carry(
                again := self._append(block), block.tokens, False, block.label[0] is _THINKING
            )
            if number in self._calls:
                self._calls[again] = self._calls[number]

    def _remove(self, gone: Sequence[int]) -> None:
        leaving, has_lost_largest = set(gone), False
        for entry in self._waiting:
            if entry.number in leaving:
                self._unsized[entry.number] = entry
        self._waiting = [entry for entry in self._waiting if entry.number not in leaving]
        for number in gone:
            if (block := self.blocks[number]).until == HELD:
                has_lost_largest |= bool(self.largest and block.tokens == self.largest.tokens)
                block.until = self._billed
                self._size -= block.tokens
                self._boot_size -= block.tokens * (block.label[0] is _OF_BOOT)
                self._thought -= block.tokens * (self._droppable.pop(number, 0) is None)
                self._page.left.append(number)
        if has_lost_largest:
            held = map(self.blocks.__getitem__, self._carried())
            later = (block for block in held if block.label[0] is not _OF_BOOT)
            self.largest = max(later, key=lambda block: block.tokens, default=None)

    def _carried(self) -> list[int]:
        blocks = self.blocks
        carried = [n for n in range(self._floor, self.block_count) if blocks[n].until == HELD]
        self._floor = min([self.finished_blocks, *carried[:1]])
        return carried

    def _held(self) -> list[int]:
        return [*self._carried(), *(entry.number for entry in self._waiting)]

    def _branch(self, place: int) -> list[int]:
        held = self._branches[len(self._branch_places)] = self._held()
        self._branch_places.append(place)
        return held

    def _tokens(self, numbers: Iterable[int]) -> float:
        waiting = {entry.number: entry for entry in self._waiting}
        entries = ((n, waiting.get(n) or self._unsized.get(n)) for n in numbers)
        return sum(entry.guess.tokens if entry else self.blocks[n].tokens for n, entry in entries)

    def _is_recorded(self, number: int) -> bool:
        """Or did the sizing make the block up?"""
        label = self.blocks[number].label
        if label.source is Source.UNEXPLAINED:
            return number in self._droppable or self.blocks[number].until != HELD
        return label.source is not _OF_BOOT and label.note != timeline.CLEARED

    def _mark(self, what: str, place: int) -> None:
        self.marks.append(Mark(self._billed, what, place))


def _next_size(events: Sequence[Event]) -> tuple[int, float] | None:
    """The size of the next request, and the guessed tokens that enter before it."""
    entering = 0.0
    for event in events:
        if isinstance(event, Entry):
            entering += event.guess.tokens
        elif isinstance(event, BilledRequest) and event.size and not event.side_call:
            return event.size, entering
        elif isinstance(event, Compaction | Rewind):
            break
    return None


def _guessed(entries: Sequence[Entry]) -> float:
    return sum([entry.guess.tokens for entry in entries])


def _can_be_dropped(entry: Entry) -> bool:
    return entry.label[0] is _THINKING or entry.label == _MORE


def _billed(request: BilledRequest) -> Request:
    bill = request.bill
    assert bill
    fresh, written, read, _ = bill.usage
    terms = request.model, request.fast, request.us_only, longer_than(bill.context_tokens)
    paid = read, bill.written_1h, written - bill.written_1h, fresh
    return Request(request.place, request.at_ms, *terms, paid, bill.searches)
