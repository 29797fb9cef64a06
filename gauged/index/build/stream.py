"""All the evidence of one session as one stream of steps: copies marked, and results paired."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from gauged.core.errors import OutOfOrderError
from gauged.core.shelf import Shelf
from gauged.core.steps import MAIN, Act, Action, Call, Reply, Result, SideCall, Step
from gauged.core.text import clean
from gauged.evidence.segments import Segment
from gauged.harnesses.payloads import HookEvent
from gauged.harnesses.reader import Transcript
from gauged.index import tables
from gauged.index.build.cursors import Cursors
from gauged.index.build.evidence import Evidence, Opener, from_archive


class _Held(Struct, gc=False):
    """A recorded act."""

    doer: str
    weight: int = 0
    """How complete this session's copy of it is."""
    size: int = 0
    """For a reply with usage, the tokens in its request's context."""
    is_shared: bool = False


class Stream:
    """It can be paused and pickled after `read`, and then given evidence that has grown."""

    def __init__(self, evidence: Evidence, *, will_pause: bool = False) -> None:
        self.reader = evidence.prepare(evidence.harness.reader(evidence.name))
        self.cursors = Cursors(will_pause=will_pause)
        self.events: list[HookEvent] = []
        """Oldest first. Those that a transcript makes needless are dropped in time."""
        self.started: dict[str, int | None] = {}
        """The subagents that its own calls started, each with the time of the result."""
        self._inherited, self._copied_sizes = evidence.inherited, evidence.copied_sizes
        self._held: Shelf[int, _Held] = Shelf()
        self._changed: list[int] = []
        self._unanswered: Shelf[tuple[str, str], Call] = Shelf()
        self._calls: Shelf[tuple[str, str], tuple[bool, tuple[int, ...]]] = Shelf()
        """By agent and id: whether the call is own, and the replies that held it."""
        self._call_ids: Shelf[str, None] = Shelf()
        self._called_types: dict[str, str] = {}

    def read(self, evidence: Evidence, opener: Opener | None = None) -> Iterator[Step]:
        """The steps that are new. Pass each to `is_own` before taking the next."""
        if (evidence.inherited, evidence.copied_sizes) != (self._inherited, self._copied_sizes):
            raise OutOfOrderError
        evidence.prepare(self.reader)
        opener, offsets = opener or from_archive(evidence.archive), self.cursors.offsets
        self.events = sorted([*self.events, *evidence.events], key=lambda event: event.at_ms)
        for part in evidence.metadata:
            if offsets.get(part.file) != part.size:
                data = b"".join(opener(part, 0, self._note_damage))
                self.reader.read_metadata(part.agent, data)
                offsets[part.file] = part.size
        return self.reader.read(self.cursors.transcripts(evidence, opener, self.reader.notes))

    def pause(self) -> list[Transcript]:
        """Return the unfinished lines, which `finish` takes and a checkpoint does not hold."""
        rests, self.cursors.rests = self.cursors.rests, []
        self.events = self._needed_events()
        self.reader.pause()
        return rests

    def finish(self, evidence: Evidence, rests: Sequence[Transcript] = ()) -> Iterator[Step]:
        """What more lines may yet replace: unfinished ones, copied records, and hook events."""
        reader = self.reader
        reader.is_resumed = False
        yield from reader.read(sorted((*rests, *self.cursors.rests), key=lambda rest: rest[:2]))
        yield from reader.finish()
        if self.events:
            self.events = events = self._needed_events()
            known = {one.call_id for one in events if one.call_id and one.call_id in self._call_ids}
            hooks = evidence.harness.payloads
            yield from hooks.steps(evidence.name, events, known, reader.has_conversation)

    def is_own(self, step: Step) -> bool:
        """Is it the context's own doing, and no copy? This also gives a result its call."""
        if isinstance(step, Result):
            return self._answer(step)
        if not isinstance(step, Act):
            return True
        own = step.place < 0 or (not step.setting.is_copy and self._weigh(step))
        if isinstance(step, Reply):
            for call in step.calls:
                key = step.agent, call.id
                _, replies = self._calls.get(key) or (own, ())
                call.place, call.at_ms, call.is_repeat = step.place, step.at_ms, step.key in replies
                if not call.is_repeat:
                    self._unanswered[key], replies = call, (*replies, step.key)
                self._calls[key], self._call_ids[call.id] = (own, replies), None
        return own

    def agent_types(self) -> dict[str, str]:
        """A hook's word goes before that of a subagent's own files, and that before its call's."""
        hooked = {
            e.agent: e.agent_type for e in self.events if e.agent and e.agent_type is not None
        }
        return self._called_types | self.reader.agent_types | hooked

    def size_of(self, key: int) -> int:
        """The size of a reply's request, from any copy of it. 0 if none has usage."""
        return (key in self._held and self._held[key].size) or self._copied_sizes.get(key, 0)

    def held_rows(self) -> list[tables.Row]:
        """The acts that are new or changed since the last call."""
        keys, self._changed = sorted(set(self._changed)), []
        held, inherited, copied = self._held, self._inherited, self._copied_sizes
        return [
            tables.HeldRecord(key, one.weight, key in inherited, one.size, copied.get(key, 0))
            for key, one in zip(keys, map(held.__getitem__, keys), strict=True)
        ]

    def _weigh(self, act: Act) -> bool:
        """A fork can zero the usage in its copy, so the largest is the real one."""
        key, agent = act.key, act.agent
        if (held := self._held.get(key)) is None:
            held = self._held[key] = _Held(agent)
        elif held.doer != agent:
            # A subagent can begin as a copy of its parent's context.
            if self.reader.is_resumed and held.doer != MAIN:
                raise OutOfOrderError
            held.is_shared = True
        weight = 0
        if isinstance(act, Reply):
            weight = bool(act.calls)
            if bill := act.bill:
                weight += 2 * bill.total
                if bill.context_tokens > held.size:
                    if held.is_shared and self.reader.is_resumed:
                        raise OutOfOrderError
                    held.size = bill.context_tokens
        elif isinstance(act, SideCall):
            weight = act.bill.total
        if weight > held.weight:
            held.weight = int(weight)
        self._changed.append(key)
        return held.doer == agent and key not in self._inherited

    def _answer(self, result: Result) -> bool:
        """A result is own if its call is."""
        key = result.agent, result.call_id
        own, _ = self._calls.get(key) or (not result.setting.is_copy, ())
        asked = result.call = self._unanswered.pop(key, None)
        # A subagent's type is in the call that started it, and its id in that call's result.
        if asked and asked.action is Action.DELEGATE and (agent := result.outcome().agent):
            if self.reader.is_resumed and agent in self._called_types:  # noqa: SIM102
                if result.agent != MAIN or self._called_types[agent] != asked.target:
                    raise OutOfOrderError
            if asked.target:
                self._called_types.setdefault(agent, asked.target)
            if own:
                self.started.setdefault(agent, result.at_ms)
        return own

    def _needed_events(self) -> list[HookEvent]:
        """The starts, the calls that no transcript holds, and each first word on the session."""
        if not self.reader.has_conversation:
            return self.events
        firsts: dict[object, int] = {}
        for number, event in enumerate(self.events):
            firsts.setdefault((event.cwd is None, event.mode), number)
            if event.agent and event.agent_type is not None:
                firsts[event.agent] = number
        kept = set(firsts.values())
        return [
            event
            for number, event in enumerate(self.events)
            if number in kept
            or event.start
            or (event.call_id and event.call_id not in self._call_ids)
        ]

    def _note_damage(self, segment: Segment) -> None:
        self.cursors.can_resume = False
        self.reader.notes.add("damaged", clean(segment.path), 0)


def steps_of(evidence: Evidence, opener: Opener | None = None) -> Iterable[tuple[Step, bool]]:
    """Each step of a whole session, and whether it is own."""
    stream = Stream(evidence)
    for steps in (stream.read(evidence, opener), stream.finish(evidence)):
        for step in steps:
            yield step, stream.is_own(step)
