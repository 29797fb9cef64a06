"""What one session did, in the studies' own terms, read from the bytes that a manifest names.

Not from the index: that follows the transcripts as they grow, and its definitions are finer.
"""

import functools
import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, field

from gauged.core import steps
from gauged.core.items import is_agent_index
from gauged.core.steps import Action, Bundle, Call, Kind, Load, Prompt, Reply, Result, Step
from gauged.harnesses.boots import Stored
from gauged.harnesses.claude_code import reconstruct
from gauged.index.build import causes
from gauged.index.build.evidence import Evidence, Part
from gauged.index.build.stream import steps_of
from gauged.parsing import fingerprint
from gauged.research.studies import manifest
from gauged.research.studies.manifest import FilePrefix
from gauged.system.projects import own_copy

Listing = frozenset[tuple[str, int]]
"""Each skill's name, and the characters of that name and its description."""
_WORDS = 8
# The harness's own ways of delivering memory. Everything else that it loads is another file.
_DELIVERIES = (Kind.MEMORY, Kind.HOOK, Kind.REMINDER, Kind.FRAMING)


class Job(NamedTuple):
    evidence: Evidence
    held: list[FilePrefix]
    snapshot: Stored | None
    project: str | None
    sought: frozenset[int]
    """The fingerprints to look for."""


class Opened(NamedTuple):
    """A Read of a Markdown file."""

    path: str
    at_ms: int
    is_mediated: bool


class Shown(Struct):
    """Where a fingerprint stood in the session, other than in what the model wrote."""

    elsewhere: bool = False
    """In what the user gave it, in a file that was loaded, or in output from outside the memory."""
    in_index: bool = False
    files: set[str] = field(default_factory=set)
    """The files whose Read held it."""
    shell_files: list[set[str]] = field(default_factory=list)
    """For each command or search that printed it, the files that it is known to have read."""


class Trace(Struct):
    reads: list[Opened] = field(default_factory=list)
    held: set[str] = field(default_factory=set)
    """What it read, and what a fork inherited a Read of."""
    reached: set[str] = field(default_factory=set)
    """What a shell command read or the harness delivered."""
    wrote: set[str] = field(default_factory=set)
    invoked: list[str] = field(default_factory=list)
    typed: list[str] = field(default_factory=list)
    listing: Listing | None = None
    """None where no listing was observed."""
    on_disk: Listing = frozenset()
    """Without a listing: the skills in the snapshot of its start."""
    quoted: dict[int, Shown] = field(default_factory=dict)


class _Mention(NamedTuple):
    """A text that could name a file, or the path of a Read. Boot text has no agent."""

    agent: str | None
    order: int
    at_ms: int
    text: str

    def precedes(self, other: "_Mention") -> bool:
        """Within a context times can run backwards, so there the order of lines decides."""
        return self.order < other.order if self.agent == other.agent else self.at_ms < other.at_ms


def _steps(job: Job) -> Iterable[tuple[Step, bool]]:
    held = {one.file: one for one in job.held}

    def frozen(part: Part, *_: object) -> Iterator[bytes]:
        return manifest.read(job.evidence.archive, list(part.segments), held[part.file])

    return steps_of(job.evidence, frozen)


def trace_of(job: Job) -> Trace:
    tracer = _Tracer(job)
    for order, (step, own) in enumerate(_steps(job)):
        tracer.feed(order, step, own)
    trace = tracer.finished()
    if tracer.quoted:
        trace.quoted = _shown(job, tracer)
    return trace


class _Tracer:
    def __init__(self, job: Job) -> None:
        self.quoted: dict[int, bytes] = {}
        """The sought fingerprints that its replies held, each with its words between blanks."""
        self._job = job
        self._trace = Trace()
        self._first: Step | None = None
        self._calls: dict[tuple[str, str], tuple[Call, Reply, int, bool]] = {}
        self._failed: set[tuple[str, str]] = set()
        self._mentions: list[_Mention] = []
        self._bundles: set[Bundle] = set()

    def feed(self, order: int, step: Step, own: bool) -> None:
        if isinstance(step, Reply):
            self._first = self._first or (step if own and step.agent == steps.MAIN else None)
            for call in step.calls:
                self._calls.setdefault((step.agent, call.id), (call, step, order, own))
            for text in step.texts if own and self._job.sought else ():
                for run in _runs(text):
                    if (key := fingerprint.shingle(run)) in self._job.sought:
                        self.quoted[key] = b" %s " % b" ".join(run)
        elif isinstance(step, Result | Prompt):
            self._mention(step, order, step.text)
            if isinstance(step, Result) and step.failed and step.call:
                self._failed.add((step.agent, step.call.id))
        elif isinstance(step, steps.TypedSkill) and own and step.agent == steps.MAIN:
            self._trace.typed.append(step.name)
        elif isinstance(step, Load):
            self._bundles.add(step.bundle)
            self._mention(step, order, _naming(step.bundle))

    def finished(self) -> Trace:
        trace, first = self._trace, self._first
        self._mentions += [_Mention(None, 0, -1, item.text) for item in self.boot_text().items]
        for key, called in self._calls.items():
            self._call(*called, failed=key in self._failed)
        listings = frozenset(b for b in self._bundles if b.items[0].kind is Kind.SKILL)
        version = first.setting.version if first else None
        if listings or self._job.evidence.harness.boots.records(version, Kind.SKILL):
            trace.listing = _listing(listings)
        elif self._job.snapshot:
            rebuilt = reconstruct.reconstructed(self._job.snapshot, Kind.SKILL, version)
            trace.on_disk = _listing(frozenset([rebuilt]))
        delivered = (i for b in self._bundles for i in b.items if i.kind is Kind.MEMORY)
        trace.reached |= {self.name_of(item.path) for item in delivered if item.path}
        return trace

    def boot_text(self) -> Bundle:
        """The instruction files of a version that leaves them out of its transcript."""
        version = self._first.setting.version if self._first else None
        snapshot, boots = self._job.snapshot, self._job.evidence.harness.boots
        if not snapshot or boots.records(version, Kind.INSTRUCTION):
            return Bundle(0, ())
        return reconstruct.reconstructed(snapshot, Kind.INSTRUCTION, version)

    def name_of(self, path: str) -> str:
        """One name for a memory however it was reached, and for a file in any worktree."""
        subject = self._job.evidence.subjects.of(path)
        if subject and subject.folder:
            return subject.name
        return own_copy(self._job.project, self._first.setting.cwd if self._first else None, path)

    def _mention(self, step: Step, order: int, text: str) -> None:
        if ".md" in text:
            self._mentions.append(_Mention(step.agent, order, step.at_ms or 0, text))

    def _call(self, call: Call, reply: Reply, order: int, own: bool, *, failed: bool) -> None:
        trace, target = self._trace, call.target or ""
        if call.action is Action.SKILL and own and target:
            trace.invoked.append(target)
        elif call.action in (Action.WRITE, Action.EDIT) and target.endswith(".md"):
            # Even an edit that fails is what the read before it was for.
            trace.wrote.add(self.name_of(target))
        elif call.action is Action.SHELL and ".md" in call.command:
            effects = call.effects()
            trace.wrote.update(map(self.name_of, effects.writes))
            trace.reached.update(map(self.name_of, effects.reads if own and not failed else ()))
        elif call.action is Action.READ and target.endswith(".md") and not failed:
            trace.held.add(name := self.name_of(target))
            if own:
                read = _Mention(reply.agent, order, reply.at_ms or 0, target)
                trace.reads.append(Opened(name, read.at_ms, self._is_mediated(read)))

    def _is_mediated(self, read: _Mention) -> bool:
        name = posixpath.basename(read.text)
        earlier = (mention.text for mention in self._mentions if mention.precedes(read))
        return any(name in text and causes.names(text, read.text) for text in earlier)


@functools.lru_cache(maxsize=256)
def _naming(bundle: Bundle) -> str:
    return "\n".join(item.text for item in bundle.items if ".md" in item.text)


@functools.lru_cache(maxsize=256)
def _listing(bundles: frozenset[Bundle]) -> Listing:
    """A skill counts once in a session, at the longest that any of its boots listed it."""
    chars: dict[str, int] = {}
    for item in (item for bundle in bundles for item in bundle.items if item.kind is Kind.SKILL):
        description = item.text.removeprefix(f"- {item.name}").removeprefix(":").strip()
        chars[item.name] = max(chars.get(item.name, 0), len(item.name) + len(description))
    return frozenset(chars.items())


def fingerprints(text: str) -> set[int]:
    return set(map(fingerprint.shingle, _runs(text)))


def _shown(job: Job, tracer: _Tracer) -> dict[int, Shown]:
    """Read the session again, to find where it was shown the words that it repeated."""
    quoted, name_of, subjects = tracer.quoted, tracer.name_of, job.evidence.subjects
    found, bundles = {key: Shown() for key in quoted}, {tracer.boot_text()}

    def holders(text: str) -> Iterator[Shown]:
        words = b" %s " % b" ".join(fingerprint.normal(text).split())
        return (found[key] for key, run in quoted.items() if run in words)

    for step, _ in _steps(job):
        if isinstance(step, Load):
            bundles.add(step.bundle)
        elif isinstance(step, Prompt) and step.source == "user":
            for one in holders(step.text):
                one.elsewhere = True
        elif isinstance(step, Result) and (call := step.call):
            if call.action is Action.READ and call.target:
                # A recalled memory can ride on a result, and is no part of the file.
                for one in holders(step.tool_text()):
                    one.files.add(name_of(call.target))
            elif call.action in (Action.SHELL, Action.SEARCH):
                for one in holders(step.text):
                    read = set(map(name_of, call.effects().reads))
                    one.shell_files.append(read)
                    one.elsewhere |= not (read or subjects.names_a_folder(_places(call, step)))
    for item in (item for bundle in bundles for item in bundle.items):
        is_index = item.kind is Kind.MEMORY_INDEX and not is_agent_index(item.kind, item.name)
        for one in holders(item.text) if item.kind not in _DELIVERIES else ():
            one.in_index |= is_index
            one.elsewhere |= not is_index
    return found


def _places(call: Call, result: Result) -> str:
    """Whatever says where a search or a command looked. A hit starts with its file."""
    hits = (line.partition(":")[0] for line in result.text.split("\n"))
    return "\n".join([call.cwd or "", *call.texts(), *hits])


def _runs(text: str) -> Iterator[tuple[bytes, ...]]:
    words = fingerprint.normal(text).split()
    return zip(*(words[start:] for start in range(_WORDS)), strict=False)
