"""One session's evidence in, its rows out. A pure function, run in worker processes."""

import functools
import posixpath
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from gauged.core.boots import Boot
from gauged.core.steps import MAIN, Kind, Mode, Setting, Step
from gauged.core.text import clean
from gauged.core.timeline import Context
from gauged.harnesses.reader import Transcript
from gauged.index import store, tables, timelines
from gauged.index.build import sizing
from gauged.index.build.context import OpenContext
from gauged.index.build.load_costs import LoadCosts
from gauged.index.build.manifests import SharedRows, boot_rows
from gauged.index.build.rewrites import rewrites
from gauged.index.build.stream import Evidence, Stream
from gauged.index.build.text_versions import TextVersions
from gauged.index.tables import Row

_SAMPLES_PER_MODEL = 75


def read_session(run: str, evidence: Evidence) -> bytes:
    """Return the session's rows by table, packed: that crosses between processes fastest.

    Rows that sessions share are left out if this process has returned them in the same `run`.
    """
    by_table = defaultdict(list)
    try:
        one_pass = SessionPass(evidence)
        one_pass.read(one_pass.stream.transcripts())
        rows = list(one_pass.rows(_shared_rows(run)))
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
    return msgspec.msgpack.encode(by_table)


@functools.lru_cache(maxsize=1)
def _shared_rows(run: str) -> SharedRows:
    return SharedRows()


def _last_uses(by_table: Mapping[str, list[Any]]) -> list[Row]:
    uses = [(use.at_ms or 0, use.kind, use.name) for use in by_table[tables.Use.table]]
    uses += [(call.at_ms or 0, Kind.TOOL, call.tool) for call in by_table[tables.ToolCall.table]]
    latest = {(kind, name): at_ms for at_ms, kind, name in sorted(uses)}
    return [tables.LastUse(kind, name, at_ms or None) for (kind, name), at_ms in latest.items()]


class SessionPass:
    """The one pass over a session. Pickled after any `read`, it can go on with later lines."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self.stream = evidence, Stream(evidence)
        # Unlike `itertools.count`, this can be pickled on every Python.
        self._numbers = iter(range(sys.maxsize))
        self._reader = self.stream.reader
        self._versions = TextVersions(self._numbers, evidence.subjects, evidence.tracking)
        self._folders: set[str | None] = set()
        self._contexts: dict[str, OpenContext] = {}
        self._main = self._new_context(MAIN)

    def read(self, transcripts: Sequence[Transcript]) -> None:
        self._feed(self.stream.read(transcripts))

    def rows(self, shared: SharedRows) -> Iterator[Row]:
        """This ends the pass."""
        evidence, contexts, versions = self._evidence, self._contexts, self._versions
        self._feed(self.stream.finish())
        boots = self._completed_boots()
        yield from self._timeline_rows(boots, shared)
        yield from self._unloaded_rules(boots, shared)
        yield from self._model_rows()
        yield (header := self._header())
        yield from map(tables.WorkingFolder, sorted(filter(None, {header.cwd, *self._folders})))
        if not header.memory_folder and evidence.parts and evidence.parts[0].agent == MAIN:
            transcript = clean(evidence.parts[0].segments[0].path)
            if beside := evidence.harness.memory.folder_beside(transcript):
                yield tables.own_scope(evidence.subjects.folder_named(beside), header)
        yield from self._agent_rows()
        for context in contexts.values():
            yield from (*context.activity.rows(), *context.reads.rows())
            for held in context.boots.held():
                versions.loaded(held)
        yield from versions.rows(shared)
        for number, part in enumerate(evidence.parts):
            yield tables.Transcript(number, part.segments[0].file)
        for key, weight in self.stream.weights.items():
            sizes = self.stream.sizes.get(key, 0), evidence.copied_sizes.get(key, 0)
            yield tables.HeldRecord(key, weight, key in evidence.inherited, *sizes)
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

    def _feed(self, steps: Iterable[tuple[Step, bool]]) -> None:
        for step, own in steps:
            self._folders.add(step.setting.cwd)
            self._versions.feed(step, own)
            (self._contexts.get(step.agent) or self._new_context(step.agent)).feed(step, own)

    def _new_context(self, agent: str) -> OpenContext:
        number, subjects = len(self._contexts), self._evidence.subjects
        return self._contexts.setdefault(agent, OpenContext(number, self._numbers, subjects))

    def _completed_boots(self) -> list[tuple[str, Boot]]:
        """Each with its agent. The session's first comes first, and the others in order of time."""
        evidence, contexts = self._evidence, self._contexts
        boots = [(agent, boot) for agent, c in contexts.items() for boot in c.boots.finished()]
        boots[1:] = sorted(boots[1:], key=lambda one: (one[1].start and one[1].start.at_ms) or 0)
        rules, starts = evidence.harness.boots, evidence.snapshot_store.starts_between
        elsewhere = rules.filed_elsewhere(boots[0][1], starts) if boots else []
        snapshots = [*elsewhere, *evidence.snapshots]
        for agent, boot in boots:
            agent_type = self._reader.agent_types.get(agent)
            rules.complete(boot, snapshots, subagent=agent != MAIN, agent_type=agent_type)
        return boots

    def _timeline_rows(self, boots: list[tuple[str, Boot]], shared: SharedRows) -> Iterator[Row]:
        reader, timeline = self._reader, list[Context]()
        numbered: dict[str, dict[int, Boot]] = defaultdict(dict)
        for number, (agent, boot) in enumerate(boots):
            numbered[agent][number] = boot
        for agent, context in self._contexts.items():
            events, its_boots = context.entries.events, numbered[agent]
            for key, request in context.requests.by_key.items():
                request.copied_size = 0 if request.own else self.stream.size_of(key)
            empty = Context(context.number, agent, reader.agent_types.get(agent), is_aside=False)
            sized = sizing.sized(events, empty, reader.purpose_of(agent))
            timeline += [one for one in (sized.context, sized.aside) if one.blocks]
            for step in sized.unexplained:
                reader.notes.add("unexplained", step.unknown_type or "", step.place)
            yield from rewrites(events, sized, self._numbers)
            yield from context.request_rows(
                {r: n for n, b in its_boots.items() for r in b.requests}
            )
            costs = LoadCosts(sized, list(its_boots.values()))
            for number, boot in its_boots.items():
                yield from boot_rows(number, boot, sized, costs, self._numbers, shared)
        yield from timelines.rows_of(timeline)

    def _unloaded_rules(self, boots: list[tuple[str, Boot]], shared: SharedRows) -> Iterator[Row]:
        rules = self._evidence.harness.boots
        if boots and all(rules.records(boot.version, Kind.RULE) for _, boot in boots):
            for waiting in {rules.waiting_rules(one.stored) for one in self._evidence.snapshots}:
                if waiting.items:
                    yield from (tables.UnloadedRules(waiting.key), *shared.bundle(waiting))

    def _model_rows(self) -> Iterator[Row]:
        session, contexts = store.session_id(self._evidence.name), self._contexts.values()
        requests = (r for context in contexts for r in context.requests.by_key.values() if r.own)
        samples = [pair for context in contexts for pair in context.samples.found(session)]
        for model, at_ms in {r.model: r.at_ms or 0 for r in requests if r.model}.items():
            its = [sample for of, sample in samples if of == model][:_SAMPLES_PER_MODEL]
            yield tables.ModelUse(model, at_ms, msgspec.msgpack.encode(its))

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
        unrecorded = ((a, step) for a, step in self.stream.started.items() if a not in kept)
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
            title=self._reader.title(),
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
