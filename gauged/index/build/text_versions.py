"""The versions of memories and instructions that one context met, and its writes to memory."""

import contextlib
import json

import msgspec

from gauged.core import items
from gauged.core.boots import HeldBundle
from gauged.core.steps import FILE_ACTIONS, INSTRUCTION_KINDS, Action, Call, Item, Kind, Result
from gauged.core.text import clean, hash_of
from gauged.harnesses.memory import Subject, Subjects
from gauged.index import tables
from gauged.index.build.asked import Asked
from gauged.index.build.sheet import Sheet
from gauged.index.build.writings import effects_on_markdown
from gauged.index.tracking import Tracking
from gauged.parsing import fingerprint, json_lines

_MIN_STORED_WORDS = 4
_MAX_TEXT_CHARS = 1 << 20
_LISTINGS = (Kind.SKILL, Kind.TOOL, Kind.MCP_TOOL, Kind.AGENT)

Versions = dict[tuple[str, int, bool], tables.Version]
"""The first of each, by its name, its text and whether it was written."""


def subject_of(item: Item, subjects: Asked | Subjects) -> Subject | None:
    if item.kind in (Kind.SKILL_BODY, Kind.HOOK):
        return Subject(item.kind, item.name)
    if item.path and (item.kind in INSTRUCTION_KINDS or item.kind in (Kind.MEMORY, Kind.FILE)):
        fallback = Subject(Kind.INSTRUCTION, item.path) if item.kind in INSTRUCTION_KINDS else None
        return subjects.of(item.path) or fallback
    return None


class TextVersions:
    def __init__(self, sheet: Sheet, subjects: Asked, tracking: Tracking) -> None:
        self.met: Versions = {}
        self.loaded: Versions = {}
        self.new_texts: list[str] = []
        """Those that the index may lack. The caller takes them."""
        self._sheet, self._subjects, self._tracking = sheet, subjects, tracking
        self._texts: dict[str, str] = {}

    def result(self, result: Result, call: Call) -> None:
        """Of an own call that did not fail."""
        if self._tracking.stores and (action := self._tracking.store_action(call.tool)):
            self._store(call, result, action)
        elif not (call.target and call.action in FILE_ACTIONS):
            for path in effects_on_markdown(call).writes:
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

    def load(self, held: HeldBundle) -> None:
        if held.bundle.items[0].kind not in _LISTINGS:
            for item in held.bundle.items:
                if item.text and (subject := subject_of(item, self._subjects)):
                    is_skill = item.kind is Kind.SKILL_BODY
                    text = self._subjects.rules.skill_body(item.text) if is_skill else item.text
                    self._version(subject, text, "loaded", held.place, held.at_ms)

    def _write(self, call: Call, subject: Subject | None, *, created: bool | None) -> None:
        if subject and subject.folder:
            where = (self._sheet.next_row(call)[0], call.place, call.at_ms)
            row = tables.MemoryWrite(*where, subject.name, subject.folder, created)
            self._sheet.rows.append(row)

    def _version(self, of: Subject, text: str, how: str, place: int, at_ms: int | None) -> None:
        if how != "loaded":
            self._texts[of.name] = text
        text = text.replace("\r\n", "\n").lstrip("\ufeff").strip()
        if text and len(text) <= _MAX_TEXT_CHARS:
            known = self.loaded if how == "loaded" else self.met
            if (key := (of.name, digest := hash_of(text), how == "written")) not in known:
                known[key] = tables.Version(0, place, at_ms, *of, digest, how)
                self.new_texts.append(text)

    def _store(self, call: Call, result: Result, action: str) -> None:
        if action == "write":
            words = {text: fingerprint.normal(text).split() for text in call.composed()}
            texts = [text for text in call.composed() if len(words[text]) >= _MIN_STORED_WORDS]
        else:
            texts = [result.text]
            with contextlib.suppress(ValueError, RecursionError):
                texts = ["\n".join(map(clean, json_lines.strings_in(json.loads(result.text))))]
        self.new_texts += texts
        where = (self._sheet.next_row(call)[0], call.place, call.at_ms)
        keys = msgspec.msgpack.encode([hash_of(text) for text in texts])
        server = items.server_of(call.tool) or ""
        self._sheet.rows.append(tables.StoreCall(*where, server, action, keys))
