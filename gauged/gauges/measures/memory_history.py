"""Each memory file's life: written when, listed how, and did it ever come back?"""

import bisect
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from gauged.core.privacy import Own, Term
from gauged.core.rates import Rate, rate
from gauged.core.steps import Mode
from gauged.core.window import DAY_MS, moment_of
from gauged.index.queries.memories import (
    MemoryEvent,
    chances,
    citations,
    literal_uses,
    memory_reuse,
)
from gauged.index.queries.memory_texts import Memory, MemoryTexts
from gauged.index.queries.reads import memory_reads, outcome
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.parsing import notes
from gauged.parsing.markdown import Pointer

CHANNELS = ("pull", "push", "user", "unexplained")
_RETURNS = ("read", "pull", "push", "unexplained")
RETURNED, TOO_NEW, NO_RETURN = "returned", "too new", "no return"
LITERAL_USED, DELIVERED = "literal used", "delivered"


class VersionRow(Struct):
    at: datetime | None
    session: str | None
    evidence: Own
    chars: int
    hash: str


class MemoryRow(Struct):
    path: str
    project: str | None
    exists: bool | None
    index: Own | None
    """`listed`, `cut`, `orphan` or `itself`. Like `exists`, None if its folder was never seen, or
    if the index is not meant to name files."""
    status: Own
    written_at: datetime | None
    written_by: str | None
    written_evidence: Own | None
    later_sessions: int
    """Sessions of its project that began after it was written, and never wrote to it."""
    days_to_first_return: float | None
    versions: list[VersionRow]
    returns: int = 0
    """Sessions that it came back in. Each counts once, however often it read or reused it."""
    reads: int = 0
    """Reads that count as a return: they succeeded, prepared no edit, and were not by a writer."""
    edit_reads: int = 0
    writer_reads: int = 0
    failed_reads: int = 0
    reuse: dict[Own, int] = field(default_factory=dict)
    reuse_in_replies: dict[Own, int] = field(default_factory=dict)
    reuse_in_tool_inputs: dict[Own, int] = field(default_factory=dict)
    type: Term | None = None
    is_delivered: bool = False
    """It is a preference that its line in the index states, so every session is given it."""
    literals: int = 0
    """Later sessions that used one of its literals before anything else had shown it."""
    flags: list[Own] = field(default_factory=list)
    """Set by `memory_flags.flagged`, as is the status `misled`."""
    citations: int | None = None
    """Replies that named it as a source. That is no return. None if its harness records none."""

    @property
    def came_back(self) -> bool:
        """Did it come back in the selection?"""
        return self.returns > 0

    @property
    def is_rated(self) -> bool:
        """One that is known only because a session opened it would flatter a return rate."""
        return self.exists is not None or self.written_evidence == "observed"


class Returns(Struct):
    """Of the memories old enough to judge, those that came back in sessions of one mode."""

    mode: Own
    by_any_route: Rate
    by_read: Rate
    by_read_with_edits: Rate


class Return(NamedTuple):
    at_ms: int
    route: str
    """`read`, or the channel of a reuse."""


class MemoryHistory:
    """Counts are of the selection. Statuses and return rates are of each file's whole life."""

    def __init__(self, view: View) -> None:
        texts = view.once(MemoryTexts)
        self._view, self._texts = view, texts
        self._events: dict[str, list[MemoryEvent]] = defaultdict(list)
        self._judged: dict[str, list[list[MemoryEvent]]] = defaultdict(list)
        self._returns: dict[str, list[MemoryEvent]] = {}
        for event in sorted(_events(view), key=lambda event: event.at_ms or 0):
            self._events[event.path].append(event)
        folders = {memory.folder for memory in texts.by_path.values()}
        self._sessions = {folder: chances(view.scope, folder) for folder in folders}
        self.rows: list[MemoryRow] = []
        self.pointing_indexes: list[str] = []
        """Indexes that only point to other files, and so have no row."""
        for memory in texts.selected():
            if memory.is_index and texts.only_points(memory):
                self.pointing_indexes.append(memory.path)
            else:
                self.rows.append(self._row(memory))

    def returns(self) -> list[Returns]:
        def share(mode: str, *kinds: str) -> Rate:
            files = self._judged[mode]
            return rate(sum(any(e.what in kinds for e in events) for events in files), len(files))

        return [
            Returns(mode, share(mode, *_RETURNS), share(mode, "read"), share(mode, "read", "edit"))
            for mode in Mode
            if self._judged[mode] and self._view.scope.filter.mode in (None, mode)
        ]

    def returns_of(self, path: str) -> list[Return]:
        """The first return of each session in the selection, oldest first."""
        firsts: dict[int, Return] = {}
        for e in (event for event in self._returns[path] if event.is_selected):
            firsts.setdefault(e.session, Return(e.at_ms or 0, e.what))
        return list(firsts.values())

    def came_back_in(self, path: str, other: Filter) -> bool:
        """Did the memory come back in another period, in that filter's project and mode?"""
        return any(
            other.window.holds(event.at_ms or 0)
            and other.mode in (None, event.mode)
            and other.project in (None, event.project)
            for event in self._returns[path]
        )

    def _row(self, memory: Memory) -> MemoryRow:
        writers = {write.session for write in memory.writes}
        events = self._events[memory.path]
        written_ms, written_by, evidence = _origin(memory, events)
        sessions = self._sessions[memory.folder]
        start = bisect.bisect_right(sessions, written_ms or 0, key=lambda one: one.started_ms)
        self._returns[memory.path] = [event for event in events if event.what in _RETURNS]
        returns = [event.at_ms or 0 for event in self._returns[memory.path]]
        # A session that it came back in could have used it, whenever that session began.
        modes = {session: mode for _, session, mode in sessions[start:] if session not in writers}
        later = list((modes | {e.session: e.mode for e in self._returns[memory.path]}).values())
        limits = self._view.stores.settings.memory
        old_enough = self._view.now_ms - (written_ms or 0) >= limits.judge_after_days * DAY_MS
        judged = old_enough and len(later) >= limits.judge_after_sessions
        # With its writing unobserved, a file may be far older than its first trace.
        timed = returns and written_ms and evidence != "first seen"
        waited_ms = min(returns, default=0) - (written_ms or 0)
        kind = notes.type_of(self._view.text(memory.latest.text)) if memory.latest else None
        is_delivered = memory.exists is not False and any(
            line.is_loaded and notes.is_stated_by(line.line, kind) for line in self._lines(memory)
        )
        statuses = {
            RETURNED: bool(returns),
            LITERAL_USED: any(event.what == "literal" for event in events),
            DELIVERED: is_delivered,
            NO_RETURN: judged,
            TOO_NEW: True,
        }
        row = MemoryRow(
            path=memory.path,
            project=self._texts.project_of(memory.folder),
            exists=memory.exists,
            index=self._listing(memory),
            status=next(status for status, holds in statuses.items() if holds),
            written_at=moment_of(written_ms),
            written_by=written_by,
            written_evidence=evidence,
            later_sessions=len(later),
            days_to_first_return=round(waited_ms / DAY_MS, 2) if timed else None,
            versions=[
                VersionRow(moment_of(at_ms), by, how, self._view.chars(text), f"{text:016x}")
                for at_ms, text, how, by in memory.versions
            ],
            type=kind,
            is_delivered=is_delivered,
        )
        for mode in set(later) if old_enough and row.is_rated else ():
            if later.count(mode) >= limits.judge_after_sessions:
                self._judged[mode].append([e for e in events if e.mode == mode])
        row.returns = len(self.returns_of(memory.path))
        _count(row, selected := [event for event in events if event.is_selected])
        if memory.rules.has_citations:
            row.citations = sum(event.what == "cited" for event in selected)
        return row

    def _listing(self, memory: Memory) -> str | None:
        if memory.is_index:
            return "itself"
        if memory.exists is None or memory.rules.is_kept_by_harness:
            return None
        if named := self._lines(memory):
            return "listed" if any(pointer.is_loaded for pointer in named) else "cut"
        return "orphan"

    def _lines(self, memory: Memory) -> list[Pointer]:
        return [one for one in self._texts.pointers(memory.folder) if one.target == memory.path]


def _events(view: View) -> Iterator[MemoryEvent]:
    by_path = view.once(MemoryTexts).by_path
    writers = {(path, write.session) for path, memory in by_path.items() for write in memory.writes}
    for session, mode, project, is_selected, read in view.once(memory_reads):
        what = outcome(read, by_writer=(read.path, session) in writers)
        path = read.path or ""
        yield MemoryEvent(path, read.at_ms, session, mode, project, what.value, False, is_selected)
    yield from memory_reuse(view.scope)
    yield from literal_uses(view.scope)
    yield from citations(view.scope)


def _origin(memory: Memory, events: list[MemoryEvent]) -> tuple[int | None, str | None, str | None]:
    """When it was first written, by which session, and how that is known."""
    versions = (one for one in memory.versions if one.evidence != "observed")
    traces = [(one.at_ms, one.evidence) for one in versions if one.at_ms]
    traces += [(e.at_ms, "first seen") for e in events if e.at_ms and e.what != "failed"]
    first_ms, evidence = min(traces, default=(None, None))
    if not memory.writes:
        return first_ms, None, evidence
    write = memory.writes[0]
    was_there = first_ms is not None and first_ms < (write.at_ms or 0)
    if write.created or (write.created is None and not was_there):
        return write.at_ms, write.session_name, "observed"
    return (first_ms, None, evidence) if was_there else (write.at_ms, None, "first seen")


def _count(row: MemoryRow, events: list[MemoryEvent]) -> None:
    outcomes = [event.what for event in events]
    row.reads, row.edit_reads, row.writer_reads, row.failed_reads = map(
        outcomes.count, ("read", "edit", "writer", "failed")
    )

    def sessions(*in_tool_input: bool) -> dict[str, int]:
        found = {(e.what, e.session) for e in events if e.in_tool_input in in_tool_input}
        return {channel: sum(what == channel for what, _ in found) for channel in CHANNELS}

    row.literals = outcomes.count("literal") + outcomes.count("unexplained literal")
    row.reuse = sessions(False, True)
    row.reuse_in_replies, row.reuse_in_tool_inputs = sessions(False), sessions(True)
