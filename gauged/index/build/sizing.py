"""From what entered a context to its timeline: blocks sized by the real growth between requests."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gauged.core import timeline
from gauged.core.prices import longer_than
from gauged.core.requests import BilledRequest
from gauged.core.steps import Cause, Compaction, Rewind, Unrecorded
from gauged.core.timeline import BOOT, Block, Context, Label, Mark, Request, Source
from gauged.core.tokens import Guess, scale_of, share
from gauged.index.build.entries import Clearing, Entry, Event
from gauged.index.build.outputs import Outputs

LEAST_TOKENS = 20
"""No real request is smaller. Some gateways report one that is."""
_MOST_BOOT_CHANGE = 50_000
# An unknown record is reported if the context then grew by this much more than is explained.
_NOTABLE_TOKENS = 1000


class Sized(NamedTuple):
    context: Context
    aside: Context
    indexes: dict[BilledRequest, int]
    """Where each request stands among those of `context`."""
    thinking_dropped: set[BilledRequest]
    unexplained: list[Unrecorded]
    """Records of an unknown type, after which the context grew by more than is explained."""


def sized(events: Sequence[Event], context: Context, purpose: str | None) -> Sized:
    """`context` is an empty one. With a `purpose`, all of it is a side call."""
    sizer = _Sizer(events, context, purpose)
    for number, event in enumerate(events):
        match event:
            case Entry():
                sizer.enter(event)
            case BilledRequest():
                sizer.request(event)
            case Clearing():
                sizer.clear(event)
            case Compaction():
                sizer.compact(event)
            case Rewind():
                sizer.rewind(event, _next_size(events, number))
            case Unrecorded(unknown_type=str()):
                sizer.unknown.append(event)
    return sizer.finished()


def _next_size(events: Sequence[Event], after: int) -> tuple[int, float] | None:
    """The size of the next request, and the guessed tokens that enter before it."""
    entering = 0.0
    for event in map(events.__getitem__, range(after + 1, len(events))):
        if isinstance(event, Entry):
            entering += event.guess.tokens
        elif isinstance(event, BilledRequest) and event.size and not event.side_call:
            return event.size, entering
        elif isinstance(event, Compaction | Rewind):
            break
    return None


class _Held:
    """A block that is in the context. It has a `guess` until a request has carried it."""

    __slots__ = ("block", "entry", "guess", "is_measured")

    def __init__(self, block: Block, entry: Entry | None, guess: Guess | None) -> None:
        self.block, self.entry, self.guess = block, entry, guess
        self.is_measured = False
        """Its guess comes from a count of output tokens, and not from its text."""

    @property
    def tokens(self) -> float:
        return self.guess.tokens if self.guess else self.block.tokens


class _Sizer:
    def __init__(self, events: Sequence[Event], context: Context, purpose: str | None) -> None:
        aside = replace(context, is_aside=True, requests=[], blocks=[], marks=[])
        self._found = Sized(context, aside, {}, set(), [])
        self._context, self._purpose = context, purpose
        self._outputs = Outputs(events)
        self._carried: list[_Held] = []
        self._waiting: list[_Held] = []
        self._size = 0
        """Of all that is carried."""
        self._has_boot = False
        self._branches: list[tuple[int, list[_Held]]] = []
        """What was held just before each rewind and compaction, with its place."""
        self._model: str | None = None
        self.unknown: list[Unrecorded] = []

    def finished(self) -> Sized:
        for held in self._carried:
            held.block.until = len(self._context.requests)
        return self._found

    def enter(self, entry: Entry) -> None:
        held = self._add(Block(entry.label, entry.place, entry.call_place), entry, entry.guess)
        if entry.made_by and (part := self._outputs.of(entry)):
            if (maker := self._found.indexes.get(entry.made_by)) is not None:
                held.block.made_by, held.block.output = maker, part.tokens
            if part.is_size:
                held.guess, held.is_measured = _measured(part.tokens), True

    def request(self, request: BilledRequest) -> None:
        purpose = request.side_call or self._purpose
        if purpose is not None or request.size < LEAST_TOKENS:
            unusable = Label(Source.UNEXPLAINED, note=timeline.MORE)
            label = unusable if purpose is None else Label(Source.SIDE_CALL, note=purpose or None)
            if request.own and request.bill:
                self._put_aside(label, _billed(request), request.output)
            return
        self._size_waiting(request)
        self._model, self.unknown = request.model, []
        if request.own:
            self._bill(request)
        elif not self._context.requests:
            # What a fork's parent went through is not the fork's.
            self._context.marks.clear()
        if unseen := self._outputs.share_out(request):
            self.enter(unseen)

    def clear(self, clearing: Clearing) -> None:
        held = (*self._carried, *self._waiting)
        gone = [h for h in held if h.entry and h.entry.call_id in clearing.stand_ins]
        self._remove(gone)
        for entry in filter(None, (one.entry for one in gone)):
            guess = clearing.stand_ins[entry.call_id or ""]
            self._add(Block(entry.label._replace(note=timeline.CLEARED), entry.place), None, guess)
        self._mark("clearing", clearing.place)

    def compact(self, compaction: Compaction) -> None:
        first, last = compaction.kept or (0, 0)
        self._branches.append((compaction.place, held := [*self._carried, *self._waiting]))
        self._remove([h for h in held if not (h.entry and first <= h.block.place <= last)])
        self._has_boot = False
        self._mark("compaction", compaction.place)

    def rewind(self, rewind: Rewind, upcoming: tuple[int, float] | None) -> None:
        now = [*self._carried, *self._waiting]
        then = next((held for place, held in self._branches if place > rewind.to), now)
        then = [held for held in then if held.block.place <= rewind.to]
        has_boot = any(held.block.label == BOOT for held in then)
        if upcoming:
            # A record's parent is sometimes stale, so the next request's size has the last word.
            size, entering = upcoming
            boot = 0 if has_boot else sum(h.tokens for h in now if h.block.label == BOOT)
            if abs(size - entering - _tokens(now)) < abs(size - entering - boot - _tokens(then)):
                return
        self._branches.append((rewind.place, now))
        staying, present = set(then), set(now)
        self._remove([held for held in now if held not in staying])
        for held in then:
            if held not in present:
                self._bring_back(held)
        self._has_boot = has_boot
        self._mark("rewind", rewind.place)

    def _size_waiting(self, request: BilledRequest) -> None:
        scale = scale_of(request.model)
        for held in self._waiting:
            if held.guess and not held.is_measured:
                held.guess = held.guess.times(scale)
        if not self._has_boot:
            self._absorb_into_boot()
            rest = max(0.0, request.size - self._size - _tokens(self._waiting))
            self._add(Block(BOOT, request.place), None, Guess(rest, rest, rest + 1))
            self._has_boot = True
        else:
            self._drop_thinking(request)
            if not {Cause.SYSTEM, Cause.TOOLS}.isdisjoint({request.miss, *request.changes}):
                whole = sum(h.tokens for h in self._carried if h.block.label.source is Source.BOOT)
                change = Block(Label(Source.BOOT, note="change"), request.place)
                self._add(change, None, Guess(0, -whole / 2, _MOST_BOOT_CHANGE))
        waiting, self._waiting = self._waiting, []
        sizes = share(request.size - self._size, [held.guess for held in waiting if held.guess])
        for held, tokens in zip(waiting, sizes, strict=True):
            self._carry(held, tokens, is_new=request.own)
        if rest := request.size - self._size:
            label = Label(Source.UNEXPLAINED, note=timeline.MORE if rest > 0 else timeline.LESS)
            self._context.blocks.append(block := Block(label, request.place))
            self._carry(_Held(block, None, None), rest, is_new=request.own)
            self._found.unexplained.extend(self.unknown if rest > _NOTABLE_TOKENS else ())

    def _absorb_into_boot(self) -> None:
        """Their blocks stay, with no size of their own, to say where their text is."""
        loaded = [held for held in self._waiting if held.entry and held.entry.is_of_boot]
        self._remove(loaded)
        for held in loaded:
            held.block.label = held.block.label._replace(source=Source.BOOT)

    def _drop_thinking(self, request: BilledRequest) -> None:
        """No record says that thinking left. It did if the context is short by about that much."""
        short = self._size + _tokens(self._waiting) - request.size
        if short <= sum(h.tokens for h in self._waiting if not h.is_measured) / 4:
            return
        latest = [h for h in self._waiting if h.entry and _can_be_dropped(h.entry)]
        choices = [latest]
        sources = {held.block.label.source for held in self._waiting}
        if (
            request.model != self._model
            or Source.PROMPT in sources
            or Source.TOOL_RESULT not in sources
        ):
            choices.append(
                latest + [h for h in self._carried if h.entry and _can_be_dropped(h.entry)]
            )
        dropped = min(choices, key=lambda some: abs(short - _tokens(some)))
        if abs(short - _tokens(dropped)) < short / 2:
            self._remove(dropped)
            self._found.thinking_dropped.add(request)

    def _bill(self, request: BilledRequest) -> None:
        """A request of several iterations is billed for their sum, and one is its context."""
        whole = _billed(request)
        once = whole
        if whole.size > request.size:
            fractions = (part * request.size / whole.size for part in whole.paid)
            read, long, written, fresh = share(request.size, [Guess(n, n, n) for n in fractions])
            once = replace(whole, paid=(read, long, written, fresh))
            further = tuple(a - b for a, b in zip(whole.paid, once.paid, strict=True))
            label = Label(Source.SIDE_CALL, note="further iterations")
            self._put_aside(label, replace(whole, paid=further, searches=0), 0)
        self._found.indexes[request] = len(self._context.requests)
        self._context.requests.append(once)

    def _put_aside(self, label: Label, request: Request, output: int) -> None:
        aside = self._found.aside
        at = len(aside.requests)
        aside.blocks.append(
            Block(label, request.place, 0, request.size, at, at + 1, True, at, output)
        )
        aside.requests.append(request)

    def _add(self, block: Block, entry: Entry | None, guess: Guess) -> _Held:
        self._context.blocks.append(block)
        self._waiting.append(held := _Held(block, entry, guess))
        return held

    def _carry(self, held: _Held, tokens: int, *, is_new: bool) -> None:
        block, held.guess = held.block, None
        is_stand_in = block.label.note == timeline.CLEARED or (
            tokens < 0 and block.label.source is Source.BOOT
        )
        block.tokens, block.is_new = tokens, is_new and not is_stand_in
        if (
            tokens >= timeline.LARGE_TOKENS
            and block.label.source is Source.TOOL_RESULT
            and not block.label.note
        ):
            block.label = block.label._replace(note=timeline.LARGE)
        block.first = len(self._context.requests)
        self._carried.append(held)
        self._size += tokens

    def _bring_back(self, held: _Held) -> None:
        block = replace(held.block, made_by=None, output=0)
        if held.guess:
            self._add(block, held.entry, held.guess).is_measured = held.is_measured
        else:
            self._context.blocks.append(block)
            self._carry(_Held(block, held.entry, None), block.tokens, is_new=False)

    def _remove(self, gone: Sequence[_Held]) -> None:
        for held in gone:
            if not held.guess:
                held.block.until = len(self._context.requests)
                self._size -= held.block.tokens
        leaving = set(gone)
        self._carried = [held for held in self._carried if held not in leaving]
        self._waiting = [held for held in self._waiting if held not in leaving]

    def _mark(self, what: str, place: int) -> None:
        self._context.marks.append(Mark(len(self._context.requests), what, place))


def _tokens(some: Sequence[_Held]) -> float:
    return sum(held.tokens for held in some)


def _measured(output: int) -> Guess:
    """What the model wrote comes back to it with a little more or less around it."""
    slack = output / 50 + 10
    return Guess(output, max(0, output - slack), output + slack)


def _can_be_dropped(entry: Entry) -> bool:
    return entry.label.source in (Source.THINKING, Source.UNEXPLAINED)


def _billed(request: BilledRequest) -> Request:
    bill = request.bill
    assert bill
    fresh, written, read, _ = bill.usage
    terms = request.model, request.fast, request.us_only, longer_than(bill.context_tokens)
    paid = read, bill.written_1h, written - bill.written_1h, fresh
    return Request(request.place, request.at_ms, *terms, paid, bill.searches)
