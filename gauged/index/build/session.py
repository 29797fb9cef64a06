"""One session's evidence in, its rows out. A pure function, run in worker processes."""

import functools
import itertools
import posixpath
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from gauged.core.steps import MAIN, Act, Kind, Mode, Setting, SideCall, Step
from gauged.core.text import clean
from gauged.harnesses.memory import Subjects
from gauged.harnesses.reader import Notes
from gauged.index import tables
from gauged.index.build.activity import Activity
from gauged.index.build.boots import Boots
from gauged.index.build.growth import Growth
from gauged.index.build.manifests import SharedRows, boot_rows
from gauged.index.build.reads import Reads
from gauged.index.build.stream import Evidence, Stream
from gauged.index.build.text_versions import TextVersions
from gauged.index.tables import Row


class _Context:
    def __init__(self, activity: Activity, subjects: Subjects, notes: Notes) -> None:
        self.activity, self.number = activity, activity.context
        self.boots = Boots("subagent" if self.number else "session")
        self.reads = Reads(activity, self.boots, subjects)
        self._growth = Growth(notes)
        self.first: Step | None = None
        """Its first own act: where a fork's own life begins."""
        self.last: Step | None = None
        self.ended_ms: int | None = None

    def feed(self, step: Step, own: bool) -> None:
        if isinstance(step, Act):
            self.last = step
            if own and (self.first is None or self.first.at_ms is None):
                self.first = step
            if step.at_ms and step.at_ms > (self.ended_ms or 0):
                self.ended_ms = step.at_ms
        if own:
            self.activity.feed(step)
        if isinstance(step, SideCall):
            return
        self._growth.feed(step)
        self.boots.feed(step, own)
        self.reads.feed(step, own)


def read_session(run: str, evidence: Evidence) -> bytes:
    """Return the session's rows by table, packed: that crosses between processes fastest.

    Rows that sessions share are left out if this process has returned them in the same `run`.
    """
    by_table = defaultdict(list)
    try:
        rows = list(_Session(evidence, _shared_rows(run)).rows())
    except (sqlite3.Error, MemoryError, PermissionError):
        raise
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        # One session that trips a bug must not hide all the others. The report and doctor say so.
        _shared_rows.cache_clear()
        rows = [
            tables.Session(evidence.name, evidence.harness.name),
            tables.Note("failed", f"{evidence.name} ({type(error).__name__})", 1, 0),
        ]
    for row in rows:
        by_table[row.table].append(row)
    by_table[tables.LastUse.table] = _last_uses(by_table)
    requests: list[Any] = by_table[tables.Request.table]
    latest = {r.model: r.at_ms or 0 for r in requests if r.model}
    by_table[tables.ModelUse.table] = [tables.ModelUse(*used) for used in latest.items()]
    return msgspec.msgpack.encode(by_table)


@functools.lru_cache(maxsize=1)
def _shared_rows(run: str) -> SharedRows:
    return SharedRows()


def _last_uses(by_table: Mapping[str, list[Any]]) -> list[Row]:
    uses = [(use.at_ms or 0, use.kind, use.name) for use in by_table[tables.Use.table]]
    uses += [(call.at_ms or 0, Kind.TOOL, call.tool) for call in by_table[tables.ToolCall.table]]
    latest = {(kind, name): at_ms for at_ms, kind, name in sorted(uses)}
    return [tables.LastUse(kind, name, at_ms or None) for (kind, name), at_ms in latest.items()]


class _Session:
    """Reads a session's steps into its contexts, and then gives its rows."""

    def __init__(self, evidence: Evidence, shared: SharedRows) -> None:
        self._evidence, self._shared = evidence, shared
        self._stream, self._numbers = Stream(evidence), itertools.count()
        self._reader = self._stream.reader
        self._contexts: dict[str, _Context] = {}
        self._main = self._new_context(MAIN)

    def rows(self) -> Iterator[Row]:
        evidence, contexts = self._evidence, self._contexts
        versions = TextVersions(self._numbers, evidence.subjects, evidence.tracking)
        folders = set()
        for step, own in self._stream:
            folders.add(step.setting.cwd)
            versions.feed(step, own)
            (contexts.get(step.agent) or self._new_context(step.agent)).feed(step, own)

        yield from self._boot_rows()
        yield (header := self._header())
        yield from map(tables.WorkingFolder, sorted(filter(None, {header.cwd, *folders})))
        if not header.memory_folder and evidence.parts and evidence.parts[0].agent == MAIN:
            transcript = clean(evidence.parts[0].segments[0].path)
            if beside := evidence.harness.memory.folder_beside(transcript):
                yield tables.own_scope(evidence.subjects.folder_named(beside), header)
        yield from self._agent_rows()
        for context in contexts.values():
            yield from (*context.activity.rows(), *context.reads.rows())
            for held in context.boots.held():
                versions.loaded(held)
        yield from versions.rows(self._shared)
        for number, part in enumerate(evidence.parts):
            yield tables.Transcript(number, part.segments[0].file)
        for key, weight in self._stream.weights.items():
            yield tables.HeldRecord(key, weight, key in evidence.inherited)
        if total := self._reader.total:
            yield tables.OwnCount(total.since_ms, total.until_ms, total.tokens, total.dollars)
        notes = self._reader.notes
        if not (self._reader.has_conversation or self._reader.has_bookkeeping):
            # Nothing of the session was understood, so what is unknown may be all of it.
            for (kind, name), place in list(notes.places.items()):
                if kind == "unknown":
                    notes.add("unexplained", name, place)
        for note, count in notes.counts.items():
            yield tables.Note(*note, count, notes.places[note])

    def _new_context(self, agent: str) -> _Context:
        activity = Activity(len(self._contexts), self._numbers)
        self._contexts[agent] = _Context(activity, self._evidence.subjects, self._reader.notes)
        return self._contexts[agent]

    def _boot_rows(self) -> Iterator[Row]:
        """The session's first boot is number 0, and the others follow in order of time."""
        evidence, contexts, shared = self._evidence, self._contexts, self._shared
        boots = [(agent, boot) for agent, c in contexts.items() for boot in c.boots.finished()]
        boots[1:] = sorted(boots[1:], key=lambda one: (one[1].start and one[1].start.at_ms) or 0)
        if not boots:
            return
        rules, (_, first) = evidence.harness.boots, boots[0]
        elsewhere = rules.filed_elsewhere(first, evidence.snapshot_store.starts_between)
        snapshots = [*elsewhere, *evidence.snapshots]
        for number, (agent, boot) in enumerate(boots):
            agent_type = self._reader.agent_types.get(agent)
            rules.complete(boot, snapshots, subagent=agent != MAIN, agent_type=agent_type)
            yield from boot_rows(number, contexts[agent].number, boot, self._numbers, shared)
        if all(rules.records(boot.version, Kind.RULE) for _, boot in boots):
            for waiting in {rules.waiting_rules(taken.stored) for taken in evidence.snapshots}:
                if waiting.items:
                    yield from (tables.UnloadedRules(waiting.key), *shared.bundle(waiting))

    def _agent_rows(self) -> Iterator[Row]:
        contexts, types = self._contexts, self._reader.agent_types
        called = {name.casefold() for c in contexts.values() for name in c.activity.agents}
        for agent, context in contexts.items():
            first, name = context.first, types.get(agent)
            if first and agent != MAIN:
                times = (first.at_ms, context.ended_ms)
                yield tables.Subagent(context.number, agent, name, first.place > 0, *times)
            # A forked skill names its agent, and so can `--agent`. No call then starts it.
            if first and name and name.casefold() not in called:
                context.activity.use(first, Kind.AGENT, name, "assigned")
        kept = {*contexts, *(part.agent for part in self._evidence.parts)}
        unrecorded = ((a, step) for a, step in self._stream.started.items() if a not in kept)
        for number, (agent, step) in enumerate(unrecorded, len(contexts)):
            yield tables.Subagent(number, agent, types.get(agent), False, step.at_ms, step.at_ms)

    def _header(self) -> tables.Session:
        events, main, contexts = self._evidence.events, self._main, self._contexts.values()
        has_conversation = self._reader.has_conversation
        first = main.first or main.last or next((c.first for c in contexts if c.first), None)
        setting = first.setting if first else Setting()
        started_ms = first.at_ms if first else None
        if events and not (main.first and has_conversation and started_ms):
            started_ms = events[0].at_ms
        times = [*(context.ended_ms for context in contexts), started_ms]
        return tables.Session(
            self._evidence.name,
            self._evidence.harness.name,
            "transcript" if has_conversation else "hooks" if events else None,
            setting.cwd or next((event.cwd for event in events if event.cwd), None),
            *self._mode(setting.mode),
            version=setting.version,
            started_ms=started_ms,
            ended_ms=max(filter(None, times), default=None),
            precedence=self._precedence(),
            tree=self._evidence.subjects.tree,
            memory_folder=self._memory_folder(),
        )

    def _memory_folder(self) -> str | None:
        loaded = (item for held in self._main.boots.held() for item in held.bundle.items)
        if index := next((item.path for item in loaded if item.kind is Kind.MEMORY_INDEX), None):
            return posixpath.dirname(self._evidence.subjects.name_of(index))
        taken = self._evidence.snapshots
        return self._evidence.harness.boots.memory_folder(taken[0].stored) if taken else None

    def _mode(self, recorded: Mode) -> tuple[Mode, str | None]:
        """The mode that the session began in, and how that is known."""
        events, hinted = self._evidence.events, self._reader.hinted_mode
        began = [event.mode for event in events if event.start in ("startup", "fork", "clear")]
        for mode in (*began, recorded, *(event.mode for event in events)):
            if mode is not Mode.UNKNOWN:
                return mode, "observed"
        return (hinted, "inferred") if hinted else (Mode.UNKNOWN, None)

    def _precedence(self) -> str:
        """A sort key that puts a parent before its forks, which never begin earlier than it.

        Where they begin alike, a hook may have seen the fork made. Failing that, the one that
        stopped first is taken for the parent. This must not depend on what the session inherited.
        """
        starts = {event.start for event in self._evidence.events}
        is_fork = "fork" in starts or self._reader.looks_forked
        doubt = 0 if "startup" in starts else 2 if is_fork else 1
        first_ms = self._reader.first_ms or 10**15 - 1
        return f"{first_ms:015}{doubt}{self._main.ended_ms or 0:015}"
