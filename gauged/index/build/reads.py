"""One context's reads: each with its tier and cause, and what a compaction made it read again."""

import os
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.boots import Boot
from gauged.core.shelf import Shelf
from gauged.core.steps import (
    Action,
    Call,
    Cleared,
    Compaction,
    Effects,
    Kind,
    Load,
    Prompt,
    Result,
    Rewind,
    Step,
)
from gauged.core.text import hash_of, key_of
from gauged.index import tables
from gauged.index.build import causes
from gauged.index.build.activity import Activity
from gauged.index.build.asked import Asked
from gauged.index.build.boots import Boots
from gauged.index.build.sheet import Sheet
from gauged.system.paths import identity

_MIN_REPEAT_CHARS = 200
_TIERS = {Kind.MEMORY: 1, Kind.SKILL_BODY: 1, Kind.MEMORY_INDEX: 0}


class _HeldResult(Struct, gc=False):
    place: int
    chars: int
    digest: int
    is_repeated: bool = False
    is_superseded: bool = False


class _Contents:
    """What the context has held since its last compaction."""

    def __init__(self) -> None:
        self.leads = causes.Leads()
        self.latest: Shelf[str, list[int]] = Shelf()
        """The numbers of each file's reads since it was last changed."""
        self.files: Shelf[str, dict[str, str]] = Shelf()
        """For each file, the call that fetched each part of it."""
        self.results: Shelf[str, _HeldResult] = Shelf()
        self.digests: Shelf[int, None] = Shelf()
        self.file_results: Shelf[int, None] = Shelf()


class Reads:
    def __init__(self, sheet: Sheet, activity: Activity, boots: Boots, subjects: Asked) -> None:
        self._sheet, self._activity, self._boots = sheet, activity, boots
        self._subjects, self._rules = subjects, subjects.rules
        self._held = _Contents()
        self._listed_skills: dict[str, str] = {}
        """By folder, where the listing says. A skill can be named otherwise than its folder."""
        self._waiting: dict[int, tuple[tables.Read, int | None]] = {}
        """By number, the rows that wait for a result or a complete boot, and that boot."""
        self._unanswered: dict[str, list[tables.Read]] = {}
        self._given: Shelf[int, tables.Read] = Shelf()
        """The rows that an edit can still change."""
        self._spellings: Shelf[str, str] = Shelf()
        """Each held file's path, as its first read gave it."""
        self._dropped: Shelf[int, int] = Shelf()
        """Results of reads that a compaction dropped, with that compaction's place."""

    def call(self, call: Call, effects: Effects, own: bool) -> None:
        paths: tuple[str | None, ...] = effects.reads
        if not paths and call.action is Action.READ:
            paths = (None,)
        # Even an edit that then fails is what the read was for.
        for path in effects.writes + effects.removes:
            for number in self._held.latest.pop(self._file(path), ()):
                self._prepared_an_edit(number)
        if not paths:
            return
        reads, by_shell = [], call.action is Action.SHELL
        for one in paths:
            lead = self._held.leads.to(one) if one else "none"
            reads.append(read := tables.Read(*self._sheet.next_row(call), one, by_shell, lead))
            if own:
                current = self._boots.current
                self._waiting[read.number] = read, current.ordinal if current.boot.start else None
                self._held.latest.setdefault(self._file(one or ""), []).append(read.number)
        self._unanswered[call.id] = reads

    def result(self, result: Result, own: bool) -> None:
        boot, call, held = self._boots.current, result.call, self._held
        reads = self._unanswered.pop(call.id, ()) if call else ()
        text = result.tool_text() if reads else result.text
        is_long = len(text) >= _MIN_REPEAT_CHARS
        digest = hash_of(text) if reads or is_long else 0
        repeated = is_long and digest in held.digests and not result.failed
        if digest:
            held.digests[digest] = None
            held.results[result.call_id] = _HeldResult(result.place, len(text), digest, repeated)
        if repeated:
            boot.repeated.add(len(text), len(boot.boot.times))
        for read in reads:
            read.failed = result.could_not_read(read.path or "")
            read.chars = (
                len(text) // len(reads) if result.place > 0 and not result.has_media else None
            )
        if call is None:
            return
        if own and call.command and result.has_run():
            self._use_skills_run(call)
        if result.failed:
            return
        effects = call.effects()
        for path in effects.writes + effects.removes:
            self._supersede(held.files.pop(self._file(path), {}))
        if effects.searches:
            held.leads.add("search", text)
        elif reads:
            held.leads.add("link", text, reads[0].path)
        if len(reads) == 1 and (fetched := reads[0].path) and text:
            key = key_of(file := self._file(fetched), digest)
            reads[0].again_after = self._dropped.pop(key, None)
            held.file_results[key] = None
            if not repeated:
                self._spellings.setdefault(file, fetched)
                part = call.part_read() if call.action is Action.READ else call.id
                parts = held.files.setdefault(file, {})
                self._supersede({one: parts.pop(one) for one in list(parts) if part in ("", one)})
                parts[part] = result.call_id

    def other(self, step: Step, own: bool) -> None:
        held = self._held
        if isinstance(step, Prompt) and step.source in ("user", "parent"):
            held.leads.add("prompt", step.text)
        elif isinstance(step, Load) and step.pushed:
            item, boot = step.bundle.items[0], self._boots.current.boot
            held.leads.add("link", item.text, item.path)
            is_mention = item.kind is Kind.FILE and not (boot.cause == "fork" and not boot.start)
            if is_mention and (skill := self._rules.skill_holding(item.path or "")):
                self._activity.use(step, Kind.SKILL, skill, "read")
        elif isinstance(step, Load) and step.bundle.items[0].kind is Kind.SKILL:
            listed = (item for item in step.bundle.items if item.path)
            self._listed_skills |= {os.path.dirname(i.path or ""): i.name for i in listed}
        elif isinstance(step, Compaction):
            self._compact(step, own)
        elif isinstance(step, Cleared):
            self._release([call for call in step.replacements if call in held.results])
        elif isinstance(step, Rewind):
            self._release([call for call, one in held.results.items() if one.place > step.to])

    def give(self, boots: dict[int, Boot], *, is_last: bool) -> None:
        """Add the rows whose boots are among these complete ones, which can hold a pointer."""
        unanswered = {read.number for reads in self._unanswered.values() for read in reads}
        for number, (read, ordinal) in list(self._waiting.items()):
            boot = None if ordinal is None else boots.get(ordinal)
            if boot and read.tier is None:
                self._place(read, boot)
            is_placed = ordinal is None or boot or read.tier is not None
            if is_last or (is_placed and number not in unanswered):
                del self._waiting[number]
                self._give(read)

    def _place(self, read: tables.Read, boot: Boot) -> None:
        if read.path:
            loaded, pointed = causes.in_boot(boot, read.path, self._rules.skill_at(read.path))
            read.lead = read.lead or ("boot" if pointed else "none")
            subject = self._subjects.of(read.path)
            read.tier = 0 if loaded else _TIERS.get(subject.kind, 2) if subject else 2

    def _give(self, read: tables.Read) -> None:
        if read.path:
            if read.tier is None:
                self._place(read, Boot(""))
            if skill := not read.failed and self._skill_holding(read.path):
                where = (read.number, read.place, read.context, read.at_ms)
                self._sheet.rows.append(tables.Use(*where, Kind.SKILL, skill, "read"))
            if (subject := self._subjects.of(read.path)) and subject.folder:
                read = replace(read, path=subject.name, memory_folder=subject.folder)
        self._sheet.rows.append(read)
        if not read.prepares_edit:
            self._given[read.number] = read

    def _skill_holding(self, path: str) -> str | None:
        above = map(str, PurePosixPath(path).parents) if self._listed_skills else ()
        listed = next(filter(None, map(self._listed_skills.get, above)), None)
        return listed or self._rules.skill_holding(path)

    def _prepared_an_edit(self, number: int) -> None:
        if waiting := self._waiting.get(number):
            waiting[0].prepares_edit = True
        else:
            self._sheet.rows.append(replace(self._given.pop(number), prepares_edit=True))

    def _use_skills_run(self, call: Call) -> None:
        """A skill whose file the command reads is counted with that read, and a write is no use."""
        if skills := call.skills_run():
            reads, writes, _, removes = call.effects()
            touched = map(self._rules.skill_holding, reads + writes + removes)
            for skill in sorted(skills.difference(touched)):
                self._activity.use(call, Kind.SKILL, skill, "read")

    def _file(self, path: str) -> str:
        """The same for every path to one file."""
        subject = self._subjects.of(path)
        return subject.name if subject and subject.folder else identity(path)

    def _supersede(self, parts: dict[str, str]) -> None:
        boot = self._boots.current
        for result in filter(None, map(self._held.results.get, parts.values())):
            result.is_superseded = True
            boot.superseded.add(result.chars, len(boot.boot.times))

    def _release(self, calls: list[str]) -> None:
        """The results of these calls have left the context, so fetching one again is no waste."""
        boot, held = self._boots.current, self._held
        for result in map(held.results.pop, calls):
            boot.repeated.add(-result.chars * result.is_repeated, len(boot.boot.times))
            boot.superseded.add(-result.chars * result.is_superseded, len(boot.boot.times))
        held.digests = Shelf((result.digest, None) for result in held.results.values())
        for file, parts in list(held.files.items()):
            held.files[file] = {part: call for part, call in parts.items() if call in held.results}

    def _compact(self, compaction: Compaction, own: bool) -> None:
        held, self._held = self._held, _Contents()
        for key in held.file_results if own else ():
            self._dropped[key] = compaction.place
        for file, parts in held.files.items() if own else ():
            if chars := sum(
                one.chars for one in filter(None, map(held.results.get, parts.values()))
            ):
                row = tables.Dropped(compaction.place, self._spellings[file], chars)
                self._sheet.rows.append(row)
