"""One session's dealings with the texts that are followed, and everything that it wrote itself."""

import contextlib
import json
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from gauged.core import items
from gauged.core.steps import INSTRUCTION_KINDS, Action, Call, Item, Kind, Reply, Result, Step
from gauged.core.text import clean, key_of
from gauged.evidence import segments
from gauged.harnesses.claude_code import commands, tools
from gauged.harnesses.claude_code.memory import Subject, Subjects
from gauged.index import tables
from gauged.index.build.boots import Held
from gauged.index.build.manifests import Shelf
from gauged.index.tables import Row
from gauged.index.tracking import Tracking
from gauged.parsing import fingerprint

_MIN_WRITING_CHARS = 10
_MIN_STORED_WORDS = 4
_MAX_TEXT_CHARS = 1 << 20


class Writing(NamedTuple):
    """Something that the agent wrote, as `fingerprint.normal` gives it."""

    agent: str
    place: int
    at_ms: int | None
    is_tool_input: bool
    normal: bytes


class Writings(NamedTuple):
    changed: list[str]
    """The files and skills that the session changed, or inherited a change of."""
    writings: list[Writing]


def subject_of(item: Item, subjects: Subjects) -> Subject | None:
    if item.kind in (Kind.SKILL_BODY, Kind.HOOK):
        return Subject(item.kind, item.name)
    if item.path and (item.kind in INSTRUCTION_KINDS or item.kind in (Kind.MEMORY, Kind.FILE)):
        fallback = Subject(Kind.INSTRUCTION, item.path) if item.kind in INSTRUCTION_KINDS else None
        return subjects.of(item.path) or fallback
    return None


class Followed:
    def __init__(self, numbers: Iterator[int], subjects: Subjects, tracking: Tracking) -> None:
        self._numbers, self._subjects, self._tracking = numbers, subjects, tracking
        self._pending: dict[tuple[str, str], tuple[Reply, Call]] = {}
        self._texts: dict[str, str] = {}
        self._versions: dict[tuple[str, str, bool], tables.Version] = {}
        self._rows: list[Row] = []
        self._stored_texts: list[str] = []
        self._changed: set[str] = set()
        self._writings: dict[tuple[str, bool, bytes], Writing] = {}

    def feed(self, step: Step, own: bool) -> None:
        if isinstance(step, Reply):
            for text in step.texts if own else ():
                self._wrote(step, text, is_tool_input=False)
            for call in step.calls:
                self._call(step, call, own)
        elif isinstance(step, Result):
            pending = self._pending.pop((step.agent, step.call_id), None)
            if pending and not step.failed:
                self._result(*pending, step)

    def loaded(self, held: Held) -> None:
        first = held.bundle.items[0].kind if held.bundle.items else None
        if first not in (Kind.SKILL, Kind.TOOL, Kind.MCP_TOOL, Kind.AGENT):
            for item in held.bundle.items:
                if item.text and (subject := subject_of(item, self._subjects)):
                    text = (
                        commands.skill_body(item.text)
                        if item.kind is Kind.SKILL_BODY
                        else item.text
                    )
                    self._version(subject, text, "loaded", held.place, held.at_ms)

    def rows(self, shelf: Shelf) -> Iterator[Row]:
        yield from (*self._rows, *self._versions.values())
        for text in (*self._stored_texts, *(text for _, text, _ in self._versions)):
            yield from shelf.text(text)
        packed = msgspec.msgpack.encode(
            Writings(sorted(self._changed), list(self._writings.values()))
        )
        yield tables.Written(segments.compress(packed))

    def _call(self, reply: Reply, call: Call, own: bool) -> None:
        changes = call.action in (Action.WRITE, Action.EDIT)
        written = [call.target] if changes and call.target else []
        if call.action is Action.SHELL and ".md" in str(call.arguments.get("command")):
            effects = tools.shell_effects(call, reply.setting.cwd)
            written = [*effects.writes, *effects.removes]
        self._changed.update(map(self._subjects.name_of, written))
        if not own:
            return
        in_memory = [s for s in map(self._subjects.of, written) if s and s.folder]
        is_file = call.target and (changes or call.action is Action.READ)
        if (
            in_memory
            or (is_file and self._subjects.of(call.target or ""))
            or self._tracking.store_action(call.tool)
        ):
            self._pending[reply.agent, call.id] = reply, call
        # Keeping the memory in order is not a use of it.
        if not in_memory:
            self._wrote(reply, "\n".join(tools.composed(call)), is_tool_input=True)

    def _wrote(self, reply: Reply, text: str, *, is_tool_input: bool) -> None:
        if len(text) >= _MIN_WRITING_CHARS:
            normal = fingerprint.normal(text)
            writing = Writing(reply.agent, reply.place, reply.at_ms, is_tool_input, normal)
            self._writings.setdefault((reply.agent, is_tool_input, normal), writing)

    def _result(self, reply: Reply, call: Call, result: Result) -> None:
        if action := self._tracking.store_action(call.tool):
            self._store(reply, call, result, action)
        elif call.action is Action.SHELL:
            for path in tools.shell_effects(call, reply.setting.cwd).writes:
                self._write(reply, self._subjects.of(path), created=None)
        elif subject := self._subjects.of(call.target or ""):
            outcome = result.outcome()
            if outcome.file_text:
                self._version(subject, outcome.file_text, "read", result.place, reply.at_ms)
            if call.action is not Action.READ:
                after = tools.text_after(call, outcome.file_text or self._texts.get(subject.name))
                self._texts.pop(subject.name, None)
                if after is not None:
                    self._version(subject, after, "written", reply.place, reply.at_ms)
                existed = call.action is Action.EDIT or outcome.file_text is not None
                self._write(reply, subject, created=outcome.created or (False if existed else None))

    def _write(self, reply: Reply, subject: Subject | None, *, created: bool | None) -> None:
        if subject and subject.folder:
            where = (next(self._numbers), reply.place, reply.at_ms)
            self._rows.append(tables.MemoryWrite(*where, subject.name, subject.folder, created))

    def _version(
        self, subject: Subject, text: str, how: str, place: int, at_ms: int | None
    ) -> None:
        if how != "loaded":
            self._texts[subject.name] = text
        text = text.replace("\r\n", "\n").lstrip("\ufeff").strip()
        if text and len(text) <= _MAX_TEXT_CHARS:
            row = tables.Version(next(self._numbers), place, at_ms, *subject, key_of(text), how)
            self._versions.setdefault((subject.name, text, how == "written"), row)

    def _store(self, reply: Reply, call: Call, result: Result, action: str) -> None:
        if action == "write":
            texts = [
                t
                for t in tools.composed(call)
                if len(fingerprint.normal(t).split()) >= _MIN_STORED_WORDS
            ]
        else:
            texts = [result.text]
            with contextlib.suppress(ValueError, RecursionError):
                texts = ["\n".join(map(clean, tools.strings_in(json.loads(result.text))))]
        self._stored_texts += texts
        where = (next(self._numbers), reply.place, reply.at_ms)
        keys = msgspec.msgpack.encode([key_of(text) for text in texts])
        self._rows.append(tables.StoreCall(*where, items.server_of(call.tool) or "", action, keys))
