"""The rows that are of a session as a whole, from the summaries of its contexts."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from gauged.core.steps import MAIN, SIDE_CALLS, Kind, Mode, Setting
from gauged.core.text import clean
from gauged.harnesses.boots import Taken
from gauged.index import tables
from gauged.index.build.agent_scopes import stores_given
from gauged.index.build.asked import Asked
from gauged.index.build.context import Summary
from gauged.index.build.cursors import number_for
from gauged.index.build.evidence import Evidence
from gauged.index.build.shared_rows import SharedRows
from gauged.index.build.sheet import ROWS_PER_CONTEXT
from gauged.index.build.stream import Stream
from gauged.index.build.text_versions import Versions
from gauged.index.tables import Row

_SAMPLES_PER_MODEL = 75


class SessionRows:
    def __init__(
        self,
        evidence: Evidence,
        stream: Stream,
        summaries: Mapping[str, Summary],
        snapshots: Sequence[Taken],
    ) -> None:
        self._evidence, self._stream, self._reader = evidence, stream, stream.reader
        self._summaries = dict(sorted(summaries.items()))
        self._all, self._main = list(self._summaries.values()), summaries[MAIN]
        self._snapshots = snapshots
        self.header = self._header()

    def rows(self, shared: SharedRows) -> Iterator[Row]:
        """All but the header."""
        evidence, header, subjects = self._evidence, self.header, Asked(self._evidence.subjects)
        folders = {header.cwd}.union(*(one.folders for one in self._all))
        yield from map(tables.WorkingFolder, sorted(filter(None, folders)))
        yield from evidence.bases
        yield from self._versions()
        # After the versions, whose scopes it replaces.
        given = stores_given(evidence, self._stream, self._summaries, header)
        for store in sorted(set(map(subjects.folder_named, given))):
            yield replace(tables.own_scope(store, header), is_own=False)
        if not header.memory_folder and evidence.path:  # noqa: SIM102
            if beside := evidence.harness.memory.folder_beside(evidence.path):
                yield tables.own_scope(subjects.folder_named(beside), header)
        if asked := set(subjects.answers).union(*(one.asked for one in self._all)):
            yield tables.AskedPaths(msgspec.msgpack.encode(sorted(asked)))
        positions = {part.file: position for position, part in enumerate(evidence.parts)}
        for number, file in self._stream.cursors.files.items():
            yield tables.Transcript(number, file, positions[file])
        yield from self._boots(shared)
        yield from self._agents_and_last_uses()
        yield from self._models()
        yield from self._notes()
        if self._main.latest:
            yield self._main.latest
        if total := self._reader.total:
            yield tables.OwnCount(total.since_ms, total.until_ms, total.tokens, total.dollars)

    def _boots(self, shared: SharedRows) -> Iterator[Row]:
        """The session's first comes first, and the others in order of time."""
        boots = [boot for one in self._all for boot in one.boots]
        rules = self._evidence.harness.boots
        boots[1:] = sorted(boots[1:], key=lambda boot: boot.at_ms or 0)
        yield from (replace(boot, number=number) for number, boot in enumerate(boots))
        if self._snapshots and boots and all(rules.records(b.version, Kind.RULE) for b in boots):
            for waiting in {rules.waiting_rules(one.stored) for one in self._snapshots}:
                if waiting.items:
                    shared.bundle(waiting)
                    yield tables.UnloadedRules(waiting.key)

    def _agents_and_last_uses(self) -> Iterator[Row]:
        types, last_uses = self._stream.agent_types(), dict[tuple[str, str], int]()
        called = {name.casefold() for one in self._all for name in one.agents}
        for agent, one in self._summaries.items():
            first, name, uses = one.first, types.get(agent), one.last_uses
            if first and agent not in (MAIN, SIDE_CALLS):
                times = (first.at_ms, one.ended_ms)
                yield tables.Subagent(one.slot, agent, name, first.place > 0, *times)
            # A forked skill names its agent, and so can `--agent`. No call then starts it.
            if first and name and name.casefold() not in called:
                where = (one.slot + 1) * ROWS_PER_CONTEXT - 1, first.place, one.slot, first.at_ms
                yield tables.Use(*where, Kind.AGENT, name, "assigned")
                uses = {(Kind.AGENT, name): first.at_ms or 0, **uses}
            for key, at_ms in uses.items():
                last_uses[key] = max(at_ms, last_uses.get(key, 0))
        for (kind, name), at_ms in last_uses.items():
            yield tables.LastUse(kind, name, at_ms or None)
        kept = {*self._summaries, *(part.agent for part in self._evidence.parts)}
        slots = {one.slot for one in self._all}
        for agent in sorted(self._stream.started.keys() - kept):
            slots.add(slot := number_for(agent, slots))
            started_ms = self._stream.started[agent]
            yield tables.Subagent(slot, agent, types.get(agent), False, started_ms, started_ms)

    def _versions(self) -> Iterator[Row]:
        firsts: Versions = {}
        for some in (*(one.met for one in self._all), *(one.loaded for one in self._all)):
            for key, version in some.items():
                firsts.setdefault(key, version)
        # The order in which a context's loads came to be settled is not the same in every reading.
        ordered = sorted(firsts.values(), key=lambda one: (one.place, one.name, one.text, one.how))
        yield from (replace(version, number=number) for number, version in enumerate(ordered))
        for folder in {version.folder for version in ordered if version.folder}:
            yield tables.SessionScope(folder, False)

    def _models(self) -> Iterator[Row]:
        last_ms: dict[str, int] = {}
        for one in self._all:
            for model, at_ms in one.models.items():
                last_ms[model] = max(at_ms, last_ms.get(model, 0))
        for model, at_ms in last_ms.items():
            its = [sample for one in self._all for of, sample in one.samples if of == model]
            yield tables.ModelUse(model, at_ms, msgspec.msgpack.encode(its[:_SAMPLES_PER_MODEL]))

    def _notes(self) -> Iterator[Row]:
        reader, notes = self._reader, self._reader.notes
        for one in self._all:
            for name, place in one.unexplained:
                notes.add("unexplained", name, place)
        if not (reader.has_conversation or reader.has_bookkeeping):
            # Nothing of the session was understood, so what is unknown may be all of it.
            for (kind, name), place in list(notes.places.items()):
                if kind == "unknown":
                    notes.add("unexplained", name, place)
        for note, count in notes.counts.items():
            if count:
                yield tables.Note(*note, count, notes.places[note])

    def _header(self) -> tables.Session:
        events = self._stream.events
        main = self._main
        has_conversation = self._reader.has_conversation
        first = main.first or main.last_copy or next((c.first for c in self._all if c.first), None)
        setting = first.setting if first else Setting()
        started_ms = first.at_ms if first else None
        if events and not (main.first and has_conversation and started_ms):
            started_ms = events[0].at_ms
        times = [*(one.ended_ms for one in self._all), started_ms]
        billed = [at_ms for one in self._all for at_ms in one.span or ()]
        taken, rules = self._snapshots, self._evidence.harness.boots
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
            memory_folder=self._memory_folder()
            or (rules.memory_folder(taken[0].stored) if taken else None),
            title=self._reader.title(),
            is_named=self._reader.is_named(),
            first_billed_ms=min(billed, default=None),
            last_billed_ms=max(billed, default=None),
            machine=self._evidence.machine,
            parent=self._reader.parent and clean(self._reader.parent),
            has_unrecorded_requests=self._reader.has_unrecorded_requests,
        )

    def _memory_folder(self) -> str | None:
        """A session that runs as an agent loads that agent's index too, which is not its own."""
        named = self._evidence.subjects.folder_named
        stores = set(map(named, self._reader.agent_stores.get(MAIN, ())))
        if self._main.memory_folder not in stores:
            return self._main.memory_folder
        loaded = sorted(self._main.loaded.values(), key=lambda version: version.place)
        indexes = (version.folder for version in loaded if version.kind == Kind.MEMORY_INDEX)
        return next((folder for folder in indexes if folder not in stores), None)

    def _mode(self, recorded: Mode) -> tuple[Mode, str | None]:
        """The mode that the session began in, and how that is known."""
        events, hinted = self._stream.events, self._reader.hinted_mode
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
        starts = {event.start for event in self._stream.events}
        is_fork = "fork" in starts or self._reader.looks_forked
        doubt = 0 if "startup" in starts else 2 if is_fork else 1
        first_ms = self._reader.first_ms or 10**15 - 1
        return f"{first_ms:015}{doubt}{self._main.ended_ms or 0:015}"
