"""The versions of memories and instructions that a session met, and everything that it wrote."""

import contextlib
import json
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from gauged.core import items, steps
from gauged.core.boots import HeldBundle
from gauged.core.steps import INSTRUCTION_KINDS, Action, Call, Item, Kind, Reply, Result, Step
from gauged.core.text import clean, key_of
from gauged.evidence import segments
from gauged.harnesses.memory import Subject, Subjects
from gauged.index import tables
from gauged.index.build.manifests import SharedRows
from gauged.index.tables import Row
from gauged.index.tracking import Tracking
from gauged.parsing import fingerprint, json_lines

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


class TextVersions:
    """Collects those texts, and the writes to memories, from a session's steps."""

    def __init__(self, numbers: Iterator[int], subjects: Subjects, tracking: Tracking) -> None:
        self._numbers, self._subjects, self._tracking = numbers, subjects, tracking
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
        elif isinstance(step, Result) and own and step.call and not step.failed:
            self._result(step.call, step)

    def loaded(self, held: HeldBundle) -> None:
        first = held.bundle.items[0].kind if held.bundle.items else None
        if first not in (Kind.SKILL, Kind.TOOL, Kind.MCP_TOOL, Kind.AGENT):
            for item in held.bundle.items:
                if item.text and (subject := subject_of(item, self._subjects)):
                    is_skill = item.kind is Kind.SKILL_BODY
                    text = self._subjects.rules.skill_body(item.text) if is_skill else item.text
                    self._version(subject, text, "loaded", held.place, held.at_ms)

    def rows(self, shared: SharedRows) -> Iterator[Row]:
        yield from (*self._rows, *self._versions.values())
        for text in (*self._stored_texts, *(text for _, text, _ in self._versions)):
            yield from shared.text(text)
        for folder in {version.folder for version in self._versions.values()}:
            if folder:
                yield tables.SessionScope(folder, False)
        written = Writings(sorted(self._changed), list(self._writings.values()))
        yield tables.Written(segments.compress(msgspec.msgpack.encode(written)))

    def _call(self, reply: Reply, call: Call, own: bool) -> None:
        effects = _effects_on_markdown(call)
        written = effects.writes + effects.removes
        self._changed.update(map(self._subjects.name_of, written))
        # Keeping the memory in order is not a use of it.
        if own and not any(one and one.folder for one in map(self._subjects.of, written)):
            self._wrote(reply, "\n".join(call.composed()), is_tool_input=True)

    def _wrote(self, reply: Reply, text: str, *, is_tool_input: bool) -> None:
        if len(text) >= _MIN_WRITING_CHARS:
            normal = fingerprint.normal(text)
            writing = Writing(reply.agent, reply.place, reply.at_ms, is_tool_input, normal)
            self._writings.setdefault((reply.agent, is_tool_input, normal), writing)

    def _result(self, call: Call, result: Result) -> None:
        is_on_file = call.action in (Action.READ, Action.WRITE, Action.EDIT)
        if action := self._tracking.store_action(call.tool):
            self._store(call, result, action)
        elif not (is_on_file and call.target):
            for path in _effects_on_markdown(call).writes:
                self._write(call, self._subjects.of(path), created=None)
        elif subject := self._subjects.of(call.target):
            outcome = result.outcome()
            if outcome.file_text:
                self._version(subject, outcome.file_text, "read", result.place, call.at_ms)
            if call.action is not Action.READ:
                after = call.text_after(outcome.file_text or self._texts.get(subject.name))
                self._texts.pop(subject.name, None)
                if after is not None:
                    self._version(subject, after, "written", call.place, call.at_ms)
                existed = call.action is Action.EDIT or outcome.file_text is not None
                self._write(call, subject, created=outcome.created or (False if existed else None))

    def _write(self, call: Call, subject: Subject | None, *, created: bool | None) -> None:
        if subject and subject.folder:
            where = (next(self._numbers), call.place, call.at_ms)
            self._rows.append(tables.MemoryWrite(*where, subject.name, subject.folder, created))

    def _version(self, of: Subject, text: str, how: str, place: int, at_ms: int | None) -> None:
        if how != "loaded":
            self._texts[of.name] = text
        text = text.replace("\r\n", "\n").lstrip("\ufeff").strip()
        if text and len(text) <= _MAX_TEXT_CHARS:
            row = tables.Version(next(self._numbers), place, at_ms, *of, key_of(text), how)
            self._versions.setdefault((of.name, text, how == "written"), row)

    def _store(self, call: Call, result: Result, action: str) -> None:
        if action == "write":
            words = {text: fingerprint.normal(text).split() for text in call.composed()}
            texts = [text for text in call.composed() if len(words[text]) >= _MIN_STORED_WORDS]
        else:
            texts = [result.text]
            with contextlib.suppress(ValueError, RecursionError):
                texts = ["\n".join(map(clean, json_lines.strings_in(json.loads(result.text))))]
        self._stored_texts += texts
        where = (next(self._numbers), call.place, call.at_ms)
        keys = msgspec.msgpack.encode([key_of(text) for text in texts])
        self._rows.append(tables.StoreCall(*where, items.server_of(call.tool) or "", action, keys))


def _effects_on_markdown(call: Call) -> steps.Effects:
    """A command counts only if it names a Markdown file."""
    return call.effects() if ".md" in call.command or not call.command else steps.Effects()
