"""All the evidence of one session as one stream of steps: copies marked, and results paired."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gauged.core.steps import Act, Action, Call, Reply, Result, SideCall, Step, place_of
from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.segments import DamagedError, Segment
from gauged.evidence.snapshots import SnapshotStore
from gauged.harnesses.boots import Taken
from gauged.harnesses.memory import Subjects
from gauged.harnesses.payloads import HookEvent
from gauged.harnesses.protocol import Harness
from gauged.harnesses.reader import Transcript
from gauged.index.tracking import Tracking


class Part(NamedTuple):
    agent: str
    segments: list[Segment]


class Evidence(NamedTuple):
    """Everything needed to read a session, in a form that can be sent to another process."""

    name: str
    harness: Harness
    archive: str
    snapshot_store: SnapshotStore
    parts: list[Part]
    """Its own transcripts, then those of its subagents."""
    events: list[HookEvent]
    snapshots: list[Taken]
    inherited: frozenset[int]
    """The keys of the acts that it only copied from another session."""
    subjects: Subjects
    tracking: Tracking
    metadata: Sequence[Part] = ()
    copied_sizes: Mapping[int, int] = {}
    """For the inherited replies whose usage was zeroed, the size of the original's request."""


class Stream:
    def __init__(self, evidence: Evidence) -> None:
        self.reader = evidence.harness.reader(evidence.name)
        self.weights: dict[int, int] = {}
        """For each recorded act, how complete this session's copy of it is."""
        self.sizes: dict[int, int] = {}
        """For each reply with usage, the tokens in its request's context."""
        self.started: dict[str, Step] = {}
        """The subagents that its own calls started, each with the result that says so."""
        self._evidence = evidence
        self._doers: dict[int, str] = {}
        self._unanswered: dict[tuple[str, str], Call] = {}
        self._is_own_call: dict[tuple[str, str], bool] = {}
        self._seen_calls: set[tuple[str, int, str]] = set()
        for event in evidence.events:
            if event.agent and event.agent_type is not None:
                self.reader.agent_types[event.agent] = event.agent_type
        for agent, held in evidence.metadata:
            self.reader.read_metadata(agent, b"".join(self._archived(0, held)))

    def __iter__(self) -> Iterator[tuple[Step, bool]]:
        """Yield each step, and whether it is the context's own doing and no copy."""
        yield from self.read(self.transcripts())
        yield from self.finish()

    def transcripts(self) -> list[Transcript]:
        return [
            Transcript(place_of(number, 0), agent, functools.partial(self._chunks, number, held))
            for number, (agent, held) in enumerate(self._evidence.parts)
        ]

    def read(self, transcripts: Sequence[Transcript]) -> Iterator[tuple[Step, bool]]:
        """It can be called again, with the lines that follow."""
        return self._marked(self.reader.read(transcripts))

    def finish(self) -> Iterator[tuple[Step, bool]]:
        """What no transcript turned out to hold: subagents' copied records, and hook events."""
        yield from self._marked(self.reader.finish())
        evidence, recorded = self._evidence, {call_id for _, call_id in self._is_own_call}
        hooks, has_transcript = evidence.harness.payloads, self.reader.has_conversation
        for step in hooks.steps(evidence.name, evidence.events, recorded, has_transcript):
            yield step, self._pair(step, own=True)

    def size_of(self, key: int) -> int:
        """The size of a reply's request, from any copy of it. 0 if none has usage."""
        return self.sizes.get(key) or self._evidence.copied_sizes.get(key, 0)

    def _marked(self, steps: Iterable[Step]) -> Iterator[tuple[Step, bool]]:
        for step in steps:
            own = True
            if isinstance(step, Act):
                # A subagent can begin as a copy of its parent's context.
                first_doer = self._doers.setdefault(step.key, step.agent) == step.agent
                own = first_doer and step.key not in self._evidence.inherited
                self._weigh(step)
            yield step, self._pair(step, own)

    def _pair(self, step: Step, own: bool) -> bool:
        """Give a result its call. Return whether the step is own: a result is if its call is."""
        if isinstance(step, Reply):
            for call in step.calls:
                key, copy = (step.agent, call.id), (step.agent, step.key, call.id)
                call.place, call.at_ms = step.place, step.at_ms
                call.is_repeat = copy in self._seen_calls
                self._seen_calls.add(copy)
                self._is_own_call[key] = own
                if not call.is_repeat:
                    self._unanswered[key] = call
        elif isinstance(step, Result):
            own = self._is_own_call.get((step.agent, step.call_id), True)
            asked = step.call = self._unanswered.pop((step.agent, step.call_id), None)
            # A subagent's type is in the call that started it, and its id in that call's result.
            if asked and asked.action is Action.DELEGATE and (agent := step.outcome().agent):
                if asked.target:
                    self.reader.agent_types.setdefault(agent, asked.target)
                if own:
                    self.started.setdefault(agent, step)
        return own

    def _weigh(self, act: Act) -> None:
        """A fork can zero the usage in its copy, so the largest is the real one."""
        weight = 2 * sum(act.usage or ()) + bool(act.calls) if isinstance(act, Reply) else 0
        weight = sum(act.bill.usage) if isinstance(act, SideCall) else weight
        if isinstance(act, Reply) and act.bill:
            self.sizes[act.key] = max(act.bill.context_tokens, self.sizes.get(act.key, 0))
        self.weights[act.key] = max(weight, self.weights.get(act.key, 0))

    def _chunks(self, number: int, held: Sequence[Segment]) -> Iterator[bytes]:
        """The bytes of the nth transcript. A study overrides this to read a frozen prefix."""
        return self._archived(number, held)

    def _archived(self, number: int, held: Sequence[Segment]) -> Iterator[bytes]:
        def note(segment: Segment) -> None:
            self.reader.notes.add("damaged", clean(segment.path), place_of(number, 0))

        return chunks_of(self._evidence.archive, held, note)


def chunks_of(
    archive: str, held: Sequence[Segment], on_damage: Callable[[Segment], None] = lambda _: None
) -> Iterator[bytes]:
    """A damaged segment counts as one line, so that every reader numbers the lines alike."""
    for segment in held:
        try:
            yield segments.read(archive, segment)
        except DamagedError:
            on_damage(segment)
            yield b"\n"
