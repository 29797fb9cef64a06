"""All the evidence of one session as one stream of steps, with what it inherited marked."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gauged.core.steps import MAIN, SIDE_CALLS, Act, Action, Reply, Result, SideCall, Step, place_of
from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.segments import DamagedError, Segment
from gauged.harnesses.claude_code import payloads, records
from gauged.harnesses.claude_code.memory import Subjects
from gauged.harnesses.claude_code.payloads import Hooked
from gauged.harnesses.claude_code.transcript import Transcripts
from gauged.index.build.reconstruct import Taken
from gauged.index.tracking import Tracking


class Part(NamedTuple):
    agent: str
    segments: list[Segment]


class Evidence(NamedTuple):
    """Everything needed to read a session, in a form that can be sent to another process."""

    name: str
    archive: str
    ledger: Path
    parts: list[Part]
    """Its own transcripts, then those of its subagents."""
    events: list[Hooked]
    snapshots: list[Taken]
    inherited: frozenset[int]
    """The keys of acts that another session has the better claim to."""
    subjects: Subjects
    tracking: Tracking
    about: Sequence[Part] = ()
    """The files that give its subagents' types."""


class Stream:
    def __init__(self, evidence: Evidence) -> None:
        self.transcripts = Transcripts(evidence.name)
        self.weights: dict[int, int] = {}
        """For each recorded act, how complete this session's copy of it is."""
        self.agent_types = payloads.agent_types(evidence.events)
        self._evidence = evidence
        self.started: dict[str, Step] = {}
        """The subagents that its own calls started, each with the result that says so."""
        self._delegated: dict[str, str | None] = {}
        for agent, held in evidence.about:
            if agent_type := records.agent_type_in(b"".join(self._archived(0, held))):
                self.agent_types.setdefault(agent, agent_type)

    def __iter__(self) -> Iterator[tuple[Step, bool]]:
        """Yield each step, and whether it is the context's own doing."""
        evidence = self._evidence
        doers: dict[int, str] = {}
        own_calls: dict[tuple[str, str], bool] = {}
        for step in self._steps():
            own = True
            if isinstance(step, Act):
                # A subagent can begin as a copy of its parent's context.
                first_doer = doers.setdefault(step.key, step.agent) == step.agent
                own = first_doer and step.key not in evidence.inherited
                self._weigh(step)
                if isinstance(step, Reply):
                    own_calls.update(((step.agent, call.id), own) for call in step.calls)
            elif isinstance(step, Result):
                own = own_calls.get((step.agent, step.call_id), True)
            self._link(step, own)
            yield step, own
        recorded = {call_id for _, call_id in own_calls}
        has_transcript = self.transcripts.has_conversation
        for step in payloads.steps(evidence.name, evidence.events, recorded, has_transcript):
            yield step, True

    def _steps(self) -> Iterator[Step]:
        """A subagent's file that goes on from another is read after it."""
        chained = []
        for number, part in enumerate(self._evidence.parts):
            chunks = self._chunks(number, part.segments)
            first = next(chunks, b"")
            if part.agent not in (MAIN, SIDE_CALLS) and (at := records.chained_at(first)):
                chained.append((at, number, part))
            else:
                chunks = itertools.chain([first], chunks)
                yield from self.transcripts.steps(number, part.agent, chunks)
        for _, number, part in sorted(chained):
            chunks = self._chunks(number, part.segments)
            yield from self.transcripts.steps(number, part.agent, chunks)
        yield from self.transcripts.copied_steps()

    def _link(self, step: Step, own: bool) -> None:
        """A subagent's type is in the call that started it, and its id in that call's result."""
        if isinstance(step, Reply):
            for call in step.calls:
                if call.action is Action.DELEGATE:
                    self._delegated[call.id] = call.target
        elif isinstance(step, Result) and step.call_id in self._delegated:
            agent = step.outcome().agent
            if agent_type := self._delegated[step.call_id]:
                self.agent_types.setdefault(agent or "?", agent_type)
            if agent and own:
                self.started.setdefault(agent, step)

    def _weigh(self, act: Act) -> None:
        """A fork can zero the usage in its copy, so the largest is the real one."""
        weight = 2 * sum(act.usage or ()) + bool(act.calls) if isinstance(act, Reply) else 0
        weight = sum(act.bill.usage) if isinstance(act, SideCall) else weight
        self.weights[act.key] = max(weight, self.weights.get(act.key, 0))

    def _chunks(self, number: int, held: Sequence[Segment]) -> Iterator[bytes]:
        """Those of the nth transcript. A study reads its own."""
        return self._archived(number, held)

    def _archived(self, number: int, held: Sequence[Segment]) -> Iterator[bytes]:
        for segment in held:
            try:
                yield segments.read(self._evidence.archive, segment)
            except DamagedError:
                self.transcripts.notes.add("damaged", clean(segment.path), place_of(number, 0))
                yield b"\n"
