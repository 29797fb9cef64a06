"""One context's reads: each with its tier and cause, and what a compaction made it read again."""

from collections.abc import Iterator

from gauged.core.boots import Boot, HeldResult
from gauged.core.steps import (
    Action,
    Call,
    Cleared,
    Compaction,
    Kind,
    Load,
    Prompt,
    Reply,
    Result,
    Rewind,
    Step,
)
from gauged.core.text import key_of
from gauged.harnesses.memory import Subjects
from gauged.index import tables
from gauged.index.build import causes
from gauged.index.build.activity import Activity
from gauged.index.build.boots import Boots
from gauged.index.tables import Row
from gauged.system.paths import identity

_MIN_REPEAT_CHARS = 200
_TIERS = {Kind.MEMORY: 1, Kind.SKILL_BODY: 1, Kind.MEMORY_INDEX: 0}


class Reads:
    def __init__(self, activity: Activity, boots: Boots, subjects: Subjects) -> None:
        self._activity, self._boots = activity, boots
        self._subjects, self._rules = subjects, subjects.rules
        self._leads = causes.Leads()
        self._reads: list[tuple[tables.Read, Boot]] = []
        self._rows_of: dict[Call, list[tables.Read]] = {}
        self._latest: dict[str, list[tables.Read]] = {}
        """The reads of each file since it was last changed."""
        self._held: dict[str, dict[str, HeldResult]] = {}
        """For each file, each part of it that the context holds."""
        self._spellings: dict[str, str] = {}
        """Each held file's path, as its first read gave it."""
        self._results: dict[str, HeldResult] = {}
        """By call, the results that the context holds."""
        self._digests: set[int] = set()
        self._file_results: set[int] = set()
        self._dropped: dict[int, int] = {}
        """Results of reads that a compaction dropped, with that compaction's place."""
        self._dropped_files: list[Row] = []

    def feed(self, step: Step, own: bool) -> None:
        if isinstance(step, Reply):
            for call in step.calls:
                if not call.is_repeat:
                    self._call(call, own)
        elif isinstance(step, Result):
            self._result(step)
            if own and step.call and step.call.command and step.has_run():
                self._use_skills_run(step.call)
        elif isinstance(step, Prompt) and step.source in ("user", "parent"):
            self._leads.add("prompt", step.text)
        elif isinstance(step, Load) and step.pushed:
            item, boot = step.bundle.items[0], self._boots.current
            self._leads.add("link", item.text, item.path)
            is_mention = item.kind is Kind.FILE and not (boot.cause == "fork" and not boot.start)
            if is_mention and (skill := self._rules.skill_holding(item.path or "")):
                self._activity.use(step, Kind.SKILL, skill, "read")
        elif isinstance(step, Compaction):
            self._compact(step, own)
        elif isinstance(step, Cleared):
            self._release([call for call in step.replacements if call in self._results])
        elif isinstance(step, Rewind):
            self._release([call for call, held in self._results.items() if held.place > step.to])

    def rows(self) -> Iterator[Row]:
        """Call it once the boots are complete: a reconstructed file can hold a pointer."""
        for read, boot in self._reads:
            if read.path:
                loaded, pointed = causes.in_boot(boot, read.path, self._rules.skill_at(read.path))
                read.lead = read.lead or ("boot" if pointed else "none")
                subject = self._subjects.of(read.path)
                read.tier = 0 if loaded else _TIERS.get(subject.kind, 2) if subject else 2
                if skill := not read.failed and self._rules.skill_holding(read.path):
                    where = (read.place, read.context, read.at_ms)
                    yield tables.Use(read.number, *where, Kind.SKILL, skill, "read")
                if subject and subject.folder:
                    read.path, read.memory_folder = subject.name, subject.folder
            yield read
        yield from self._dropped_files

    def _call(self, call: Call, own: bool) -> None:
        effects = call.effects()
        paths: tuple[str | None, ...] = effects.reads
        if call.action is Action.READ and not paths:
            paths = (None,)
        reads, by_shell = [], call.action is Action.SHELL
        for path in paths:
            lead = self._leads.to(path) if path else "none"
            reads.append(read := tables.Read(*self._activity.next_row(call), path, by_shell, lead))
            if own:
                self._reads.append((read, self._boots.current))
        # Even an edit that then fails is what the read was for.
        for path in effects.writes + effects.removes:
            for read in self._latest.pop(self._file(path), ()):
                read.prepares_edit = True
        for read in reads:
            self._latest.setdefault(self._file(read.path or ""), []).append(read)
        if reads:
            self._rows_of[call] = reads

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

    def _result(self, result: Result) -> None:
        boot, call = self._boots.current, result.call
        reads = self._rows_of.pop(call, []) if call else []
        text = result.tool_text() if reads else result.text
        digest = key_of(text) if reads or len(text) >= _MIN_REPEAT_CHARS else 0
        repeated = len(text) >= _MIN_REPEAT_CHARS and digest in self._digests and not result.failed
        self._digests.add(digest)
        held = self._results[result.call_id] = HeldResult(result.place, len(text), digest)
        if repeated:
            held.needless_since = len(boot.requests)
            boot.repeated.append(held)
        is_sized = result.place > 0 and not result.has_media
        for read in reads:
            read.failed = result.could_not_read(read.path or "")
            read.chars = len(text) // len(reads) if is_sized else None
        if call is None or result.failed:
            return
        effects = call.effects()
        for path in effects.writes + effects.removes:
            self._supersede(self._held.pop(self._file(path), {}))
        if effects.searches:
            self._leads.add("search", text)
        elif reads:
            self._leads.add("link", text, reads[0].path)
        if len(reads) == 1 and reads[0].path and text:
            key = key_of(self._file(reads[0].path), digest)
            reads[0].again_after = self._dropped.pop(key, None)
            self._file_results.add(key)
            if not repeated:
                part = call.part_read() if call.action is Action.READ else call.id
                self._hold(reads[0].path, part, held)

    def _hold(self, path: str, part: str, result: HeldResult) -> None:
        self._spellings.setdefault(file := self._file(path), path)
        held = self._held.setdefault(file, {})
        self._supersede({known: held.pop(known) for known in list(held) if part in ("", known)})
        held[part] = result

    def _supersede(self, parts: dict[str, HeldResult]) -> None:
        boot = self._boots.current
        for result in parts.values():
            result.needless_since = len(boot.requests)
            boot.superseded.append(result)

    def _release(self, calls: list[str]) -> None:
        """The results of these calls have left the context, so fetching one again is no waste."""
        for call in calls:
            self._results.pop(call).until = len(self._boots.current.requests)
        self._digests = {result.digest for result in self._results.values()}
        for file, parts in list(self._held.items()):
            self._held[file] = {part: held for part, held in parts.items() if held.until is None}

    def _compact(self, compaction: Compaction, own: bool) -> None:
        if own:
            self._dropped |= dict.fromkeys(self._file_results, compaction.place)
            self._dropped_files += [
                tables.Dropped(compaction.place, self._spellings[file], chars)
                for file, parts in self._held.items()
                if (chars := sum(result.chars for result in parts.values()))
            ]
        self._leads = causes.Leads()
        self._latest, self._held, self._results = {}, {}, {}
        self._digests, self._file_results = set(), set()
