"""One session's evidence in, its rows out: from the start, or on from a checkpoint."""

import sqlite3
import sys
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.errors import OutOfOrderError
from gauged.core.shelf import Frozen, freeze, thaw
from gauged.core.steps import MAIN, SIDE_CALLS, Prompt, Reply, Step
from gauged.core.window import NEVER_MS
from gauged.harnesses.boots import Taken
from gauged.index import store, tables
from gauged.index.build.context import SNAPSHOT_SLACK_MS, OpenContext, Summary, Surroundings
from gauged.index.build.cursors import number_for
from gauged.index.build.evidence import Evidence, Opener
from gauged.index.build.session_rows import SessionRows
from gauged.index.build.shared_rows import SharedRows
from gauged.index.build.stream import Stream
from gauged.index.build.writings import Writing, Writings, written_in
from gauged.index.fulltext import Passage, passages_in
from gauged.index.tables import Row

WHOLE_SESSION = -1
"""The owner of the rows that are of no one context."""
# A line for a subagent that was active before all these makes the session be read again whole.
_KEPT_SUBAGENTS = 32
_ALWAYS_KEPT = frozenset({MAIN, SIDE_CALLS})


class Reading(Struct):
    header: tables.Session
    rows: list[Row]
    """Without a checkpoint, all the others. With one, those that it has settled."""
    writings: Writings
    provisional: dict[int, list[Row]] = {}
    """By owner, the rows that take the place of its last provisional ones."""
    checkpoint: Frozen | None = None
    passages: list[Passage] = []
    disk_facts: dict[int, Any] = {}
    """Those that are new."""


class Checkpoint(Struct):
    stream: Frozen
    offsets: dict[int, int]
    """By file, the bytes that it has read."""
    contexts: dict[str, Frozen]
    slots: dict[str, int]
    """Of all contexts, also those that are no longer kept."""
    summaries: dict[str, Summary]
    unsure: set[str]
    """The contexts whose summaries and provisional rows took in steps that may be replaced."""
    agent_types: dict[str, str]
    snapshots: list[Taken]
    changed: set[str]
    filed_elsewhere: list[Taken]


def read_whole(
    evidence: Evidence, shared: SharedRows, *, pauses: bool, opener: Opener | None = None
) -> Reading:
    """With `pauses` it leaves a checkpoint, if the session allows one."""
    try:
        try:
            return _Pass(evidence, shared, None, pauses=pauses).read(opener)
        except OutOfOrderError:
            return _Pass(evidence, shared, None, pauses=False).read(opener)
    except (sqlite3.Error, MemoryError, OSError):
        raise
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        # One session that trips a bug must not hide all the others. The report and doctor say so.
        note = tables.Note("failed", f"{evidence.name} ({type(error).__name__})", 1, 0)
        return Reading(tables.Session(evidence.name, evidence.harness.name), [note], Writings(True))


def read_on(evidence: Evidence, shared: SharedRows, checkpoint: Checkpoint) -> Reading | None:
    """None if it must be read again whole, which also shows any fault of the reading."""
    try:
        reading = _Pass(evidence, shared, checkpoint, pauses=True).read(None)
    except (sqlite3.Error, MemoryError, OSError):
        raise
    except Exception as error:
        if sys.flags.dev_mode and not isinstance(error, OutOfOrderError):
            raise
        return None
    return reading if reading.checkpoint else None


class _Pass:
    def __init__(
        self, evidence: Evidence, shared: SharedRows, saved: Checkpoint | None, *, pauses: bool
    ) -> None:
        self._evidence, self._shared, self._is_resumed = evidence, shared, saved is not None
        self._stream: Stream = thaw(saved.stream) if saved else Stream(evidence, will_pause=pauses)
        self._state = state = saved or Checkpoint(
            Frozen(()), {}, {}, {}, {}, set(), {}, [], set(), []
        )
        if evidence.snapshots:
            taken = sorted([*state.snapshots, *evidence.snapshots], key=lambda one: one.at_ms)
            state.snapshots = [one._replace(place=-number) for number, one in enumerate(taken, 1)]
        self._slots, self._contexts = dict(state.slots), dict[str, OpenContext]()
        """The contexts are those that this reading has to give rows for."""
        self._fed: set[str] = set()
        self._passages: list[Passage] = []

    def read(self, opener: Opener | None) -> Reading:
        facts = self._stream.reader.disk_facts
        facts.may_look = not self._evidence.machine
        return replace(self._read(opener), disk_facts=facts.learned)

    def _read(self, opener: Opener | None) -> Reading:
        evidence, stream, state = self._evidence, self._stream, self._state
        main = self._context(MAIN)
        writings = Writings(not self._is_resumed, state.changed)
        self._feed(stream.read(evidence, opener), writings.settled, state.changed)
        if stream.cursors.can_resume and stream.reader.has_conversation and main.summary.ended_ms:
            return self._with_checkpoint(writings)
        self._feed(stream.finish(evidence), writings.settled, state.changed)
        rows = [row for some in self._finish(self._surroundings()).values() for row in some]
        whole = SessionRows(evidence, stream, state.summaries, state.snapshots)
        return Reading(
            whole.header,
            [*rows, *whole.rows(self._shared), *stream.held_rows()],
            writings,
            passages=self._passages,
        )

    def _with_checkpoint(self, writings: Writings) -> Reading:
        evidence, stream, state = self._evidence, self._stream, self._state
        rests, rows = stream.pause(), stream.held_rows()
        arounds = self._surroundings()
        for agent, context in self._contexts.items():
            rows += context.settle(arounds(agent))
        self._park()
        state.stream = freeze(stream)
        state.offsets = stream.cursors.offsets
        state.slots = dict(self._slots)

        # From here on nothing reaches the checkpoint but what is said of these steps.
        writings.changed, self._fed, self._is_resumed = set(state.changed), set(), False
        vanished = {
            agent: state.summaries.pop(agent).slot for agent in state.unsure - state.slots.keys()
        }
        self._feed(stream.finish(evidence, rests), writings.provisional, writings.changed)
        for agent in state.unsure - vanished.keys():
            self._context(agent)
        provisional = {slot: list[Row]() for slot in vanished.values()}
        provisional |= self._finish(self._surroundings())
        state.unsure = self._fed
        whole = SessionRows(evidence, stream, state.summaries, state.snapshots)
        provisional[WHOLE_SESSION] = [*whole.rows(self._shared), *stream.held_rows()]
        self._retire()
        return Reading(whole.header, rows, writings, provisional, freeze(state), self._passages)

    def _feed(self, steps: Iterable[Step], written: list[Writing], changed: set[str]) -> None:
        is_own, agent, context = self._stream.is_own, None, self._contexts[MAIN]
        for step in steps:
            if step.agent != agent:
                self._fed.add(agent := step.agent)
                context = self._context(agent)
            own = is_own(step)
            if isinstance(step, Reply):
                written += written_in(step, own, context.subjects, changed)
            if isinstance(step, Reply | Prompt):
                self._passages += passages_in(step, own)
            context.feed(step, own)
        for remark in self._stream.reader.take_remarks():
            self._passages += passages_in(remark, True)

    def _context(self, agent: str) -> OpenContext:
        if (context := self._contexts.get(agent)) is not None:
            return context
        if agent in self._state.contexts:
            context = thaw(self._state.contexts[agent])
        else:
            taken = set(self._slots.values())
            if agent in self._slots or (self._is_resumed and number_for(agent) in taken):
                raise OutOfOrderError
            slot = self._slots[agent] = number_for(agent, taken)
            context = OpenContext(
                agent, slot, self._evidence, self._stream.reader.purpose_of(agent)
            )
        self._contexts[agent] = context
        return context

    def _surroundings(self) -> Callable[[str], Surroundings]:
        """This also wakes the contexts whose surroundings have changed."""
        evidence, state, rules = self._evidence, self._state, self._evidence.harness.boots
        types, first = self._stream.agent_types(), self._contexts[MAIN].started_boot()
        starts = evidence.snapshot_store.starts_between
        elsewhere = rules.filed_elsewhere(first, starts) if first else []
        news = [*evidence.snapshots, *([] if elsewhere == state.filed_elsewhere else [None])]
        since_ms = min((one.at_ms if one else 0 for one in news), default=None)
        for agent, summary in list(state.summaries.items()):
            is_reached = (
                since_ms is not None
                and since_ms <= (summary.ended_ms or NEVER_MS) + SNAPSHOT_SLACK_MS
            )
            if agent in self._slots and (
                is_reached or types.get(agent) != state.agent_types.get(agent)
            ):
                self._context(agent)
        state.agent_types, state.filed_elsewhere = types, elsewhere
        session, snapshots = store.session_id(evidence.name), [*elsewhere, *state.snapshots]
        size_of = self._stream.size_of
        return lambda agent: Surroundings(
            session, rules, snapshots, types.get(agent), size_of, self._shared
        )

    def _finish(self, arounds: Callable[[str], Surroundings]) -> dict[int, list[Row]]:
        rows = {}
        for agent, context in self._contexts.items():
            rows[context.summary.slot] = context.finish(arounds(agent))
            self._state.summaries[agent] = context.summary
        return rows

    def _park(self) -> None:
        """Of a whole reading's many subagents, only the latest are worth the time."""
        ends = sorted(one.summary.ended_ms or 0 for one in self._contexts.values())
        since_ms = ends[-_KEPT_SUBAGENTS:][0] if not self._is_resumed else 0
        for agent, context in self._contexts.items():
            if agent in _ALWAYS_KEPT or (context.summary.ended_ms or 0) >= since_ms:
                self._state.contexts[agent] = freeze(context)

    def _retire(self) -> None:
        state = self._state
        kept = state.contexts.keys() - state.unsure - _ALWAYS_KEPT
        for agent in sorted(kept, key=lambda one: state.summaries[one].ended_ms or 0)[
            :-_KEPT_SUBAGENTS
        ]:
            del state.contexts[agent]
