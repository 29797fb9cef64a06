"""The rollouts of one session, as steps. This decides which records are new, and whose they are."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gauged.core import steps
from gauged.core.bills import Bill
from gauged.core.errors import OutOfOrderError
from gauged.core.steps import MAIN, Kind, Load, Mode, Prompt, Setting, Step
from gauged.core.words import clipped
from gauged.harnesses.codex import copies, records
from gauged.harnesses.codex.instructions import Site
from gauged.harnesses.codex.records import (
    Compacted,
    Event,
    SessionMeta,
    Shown,
    TokenCount,
    Turn,
    UsageRecord,
)
from gauged.harnesses.codex.thread import Thread
from gauged.harnesses.codex.usage import Meter
from gauged.harnesses.reader import Excerpt, Notes, Reader, Transcript
from gauged.harnesses.records import Head, time_ms

_SHOWN = re.compile(
    r"message|agent_message|reasoning|additional_tools|ghost_snapshot|.*_(call|output)"
)
_HEADLESS = re.compile(r"exec|sdk")
_INTERACTIVE = re.compile(r"tui|cli|vscode|desktop", re.IGNORECASE)
_TITLE_CHARS = 80
_OWN, _INHERITED, _BRIEF = range(3)
_TYPED_AFTER = "## My request for Codex:"
_ENCRYPTED = "(Reasoning, which the rollout holds only in encrypted form.)"


class _Context:
    def __init__(self, thread: Thread) -> None:
        self.thread, self.setting = thread, Setting()
        self.at_ms: int | None = None
        self.last_file = self.last_place = 0
        self.turns: list[tuple[int, int]] = []
        """For each turn in its history: its first ordinal, and the place before it."""
        self.seen = copies.Seen()


class CodexReader(Reader):
    """A rollout that was moved, compressed or migrated comes again. Each record counts once."""

    def __init__(self, session: str) -> None:
        super().__init__(session)
        self._files: dict[int, copies.File] = {}
        self._contexts: dict[str, _Context] = {}
        self._name = ""
        self._firsts: dict[int, str] = {}
        """The first prompt of each rank."""
        self._first_bills: dict[str, Bill | None] = {}
        """By the id of its first item, each boot's first request. None if only a copy is known."""

    def read(self, transcripts: Sequence[Transcript]) -> Iterator[Step]:
        for file in transcripts:
            self._files.setdefault(
                steps.file_and_line(file.start)[0], copies.File(file.inherited_until)
            )
        return super().read(transcripts)

    def steps(self, start: int, agent: str, chunks: Iterable[bytes]) -> Iterator[Step]:
        number = steps.file_and_line(start)[0]
        file = self._files.setdefault(number, copies.File())
        if agent not in self._contexts:
            self._contexts[agent] = _Context(Thread(Site(self.root, self.disk_facts)))
        context = self._contexts[agent]
        if self.is_resumed and number < context.last_file:
            raise OutOfOrderError
        context.last_file = number
        # What is wrong in a parent's file is noted for the parent.
        notes = self.notes if file.inherited_until is None else Notes()
        for place, record in records.read(chunks, start, notes):
            if file.inherited_until is not None and (record.ordinal or 0) >= file.inherited_until:
                continue
            kind, payload = records.opened(record, place, notes)
            if payload is None:
                continue
            at_ms = time_ms(record.timestamp) or context.at_ms
            copies.follow(file, payload, at_ms or 0)
            if context.seen.is_new(number, copies.identity(record, kind, payload)):
                context.at_ms = at_ms
                _set(context, file, payload)
                head = agent, place, at_ms, context.setting
                if kind in ("task_started", "turn_started") and record.ordinal is not None:
                    context.turns.append((record.ordinal, context.last_place))
                yield from map(self._noted, self._steps(context, file, kind, payload, head))
                context.last_place = place

    def finish(self) -> Iterator[Step]:
        for context in self._contexts.values():
            yield from context.thread.end_turn()

    def title(self) -> str | None:
        first = next((text for _, text in sorted(self._firsts.items()) if text), "")
        return clipped(" ".join((self._name or first).split()), _TITLE_CHARS) or None

    def is_named(self) -> bool:
        return bool(self._name)

    def as_typed(self, prompt: str) -> str:
        """An editor puts the open files in front of the user's words."""
        if prompt.startswith("<user_shell_command>"):
            return "! " + prompt.partition("<command>")[2].partition("</command>")[0].strip()
        return prompt.rpartition(_TYPED_AFTER)[2].strip()

    def excerpts(self, line: bytes) -> Iterator[Excerpt]:
        yield from super().excerpts(line)
        for place, record in records.read([line + b"\n"], 0, self.notes):
            if (
                isinstance(item := records.opened(record, place, self.notes)[1], Shown)
                and item.type == "reasoning"
            ):
                said = records.text_of(item.summary) + records.text_of(item.content)
                yield Excerpt((), said or _ENCRYPTED)

    def _steps(
        self, context: _Context, file: copies.File, kind: str, payload: Any, head: Head
    ) -> Iterable[Step]:
        thread = context.thread
        match payload:
            case Shown() if not _SHOWN.fullmatch(payload.type):
                self.notes.add("unknown", name := f"response_item/{payload.type[:100]}", head[1])
                return [*thread.replies.release(), steps.Unrecorded(*head, name)]
            case Shown():
                return [*self._size_of_copy(thread, payload, head), *thread.shown(payload, head)]
            case TokenCount():
                awaited = thread.replies.is_awaiting_usage
                return self._billed(
                    thread, thread.meter.of_count(payload, is_awaited=awaited), head
                )
            case UsageRecord():
                # From these versions on, an interactive session's title is written by a request.
                self.has_unrecorded_requests |= head[3].mode is Mode.INTERACTIVE
                return self._billed(thread, thread.meter.of_record(payload), head, payload.model)
            case Compacted():
                return thread.compacted(payload, head)
            case SessionMeta():
                return self._begun(context, file, payload, head)
            case Turn():
                return thread.end_turn() if kind.endswith("started") else ()
        return self._event(thread, kind, payload, head)

    def _begun(
        self, context: _Context, file: copies.File, meta: SessionMeta, head: Head
    ) -> Iterator[Step]:
        thread, agent, base = context.thread, head[0], meta.history_base
        self.has_bookkeeping = True
        thread.lineage = file.thread if file.marks_copies else meta.id
        thread.is_lineage_shared = not file.marks_copies
        if meta.id < file.thread or (meta.id != file.thread and not file.marks_copies):
            return
        yield from thread.end_turn()
        thread.site = thread.site._replace(repository=meta.repository)
        thread.is_paginated = meta.history_mode == "paginated"
        # A migration makes an old rollout paginated, but gives it neither a window nor records.
        thread.scripts.are_recorded |= thread.is_paginated and bool(meta.context_window)
        thread.base_instructions = records.text_of(meta.base_instructions)
        if agent != MAIN:
            self.agent_types[agent] = meta.role
        elif meta.id == self.session:
            self.first_ms, self.parent = self.first_ms or head[2], meta.forked_from_id
            self.looks_forked = bool(self.parent)
        if base and context.last_place:
            dropped = [one for one in context.turns if one[0] >= base.end_ordinal_exclusive]
            context.turns = context.turns[: len(context.turns) - len(dropped)]
            yield from (steps.Rewind(*head, place) for _, place in dropped[:1])
            return
        if context.last_place:
            # Codex never does this, but people join rollouts into one file.
            self.notes.add("unknown", "a second thread in one rollout", head[1])
            yield steps.Rewind(*head, 0)
        else:
            thread.meter = Meter(has_unseen_past=bool(base or meta.forked_from_id))
        if base:
            copied = replace(head[3], is_copy=True)
            yield Prompt(*head[:3], copied, thread.new_key(), "", "inherited", False)
        else:
            yield from thread.boot(head)

    def _billed(
        self, thread: Thread, bill: Bill | None, head: Head, model: str | None = None
    ) -> list[Step]:
        """Codex leaves things out of a subagent's copy, so only its first size still holds."""
        if not bill:
            return []
        if head[0] != MAIN and head[3].is_copy and not thread.is_first_request:
            thread.replies.is_awaiting_usage = False
            return thread.replies.release()
        if thread.is_first_request and thread.first_item:
            if self.is_resumed and self._first_bills.get(thread.first_item, bill) is None:
                raise OutOfOrderError
            self._first_bills[thread.first_item] = bill
        return thread.billed(bill, head, model)

    def _size_of_copy(self, thread: Thread, item: Shown, head: Head) -> list[Step]:
        """A newer subagent's copy has no usage. The parent's first request sizes its boot."""
        has_ended = item.type.endswith("_output") or item.role in ("user", "developer")
        is_copy = head[0] != MAIN and head[3].is_copy and thread.is_paginated
        if not (is_copy and has_ended and thread.is_first_request and thread.first_item):
            return []
        bill, thread.is_first_request = self._first_bills.setdefault(thread.first_item), False
        return thread.billed(bill, head) if bill else []

    def _event(self, thread: Thread, kind: str, event: Event, head: Head) -> Iterator[Step]:
        is_own = not head[3].is_copy
        if event.item:
            thread.done(event.item, head[3].cwd)
        if cited := (event.item or event).memory_citation:
            yield steps.Citation(*head, thread.new_key(), [one.path for one in cited.entries])
        if kind == "mcp_tool_call_end" and _is_error(event.result):
            thread.done(records.Done(id=event.call_id or "", status="failed"), None)
        elif kind == "thread_name_updated" and head[0] == MAIN and is_own:
            self._name = event.thread_name or ""
        elif kind == "thread_rolled_back" and event.num_turns and thread.prompts:
            dropped, thread.prompts[-event.num_turns :] = thread.prompts[-event.num_turns :], []
            yield steps.Rewind(*head, dropped[0] - 1)
        elif kind.endswith(("_complete", "_aborted", "error")):
            yield from thread.replies.release() if kind == "error" else thread.end_turn()
            if is_own and (said := event.message if kind == "error" else event.reason):
                text = str(said) if kind == "error" else f"The turn was {said}"
                self.remarks.append(steps.Remark(*head, text, False))

    def _noted(self, step: Step) -> Step:
        if isinstance(step, Prompt | steps.Reply) and step.agent == MAIN:
            self.has_conversation = True
            if isinstance(step, Prompt) and step.source == "user":
                rank = _INHERITED if step.setting.is_copy else _OWN
                self._firsts.setdefault(rank, self.as_typed(step.text)[: 50 * _TITLE_CHARS])
        elif isinstance(step, Prompt) and step.source == "parent":
            self._firsts.setdefault(_BRIEF, step.text[: 50 * _TITLE_CHARS])
        elif isinstance(step, Load) and step.bundle.items[0].kind is Kind.MEMORY_INDEX:
            # The agent that writes the memories starts with the session, and has no rollout.
            self.has_unrecorded_requests = True
        return step


def _is_error(result: object) -> bool:
    ok = result.get("Ok") if isinstance(result, dict) else {}
    return not isinstance(ok, dict) or bool(ok.get("isError"))


def _set(context: _Context, file: copies.File, payload: object) -> None:
    """Take in what a record says of where and how Codex is running."""
    setting, replies = context.setting, context.thread.replies
    if isinstance(payload, SessionMeta) and payload.id == file.thread:
        setting = Setting(payload.cwd, payload.cli_version, _mode_of(payload.originator or ""))
    elif isinstance(payload, Turn):
        turn = payload.thread_settings or payload
        setting = replace(setting, cwd=turn.cwd or setting.cwd)
        replies.model = turn.model or replies.model
        replies.set_effort(turn.effort)
        if payload.thread_settings or turn.service_tier:
            replies.is_fast = turn.service_tier in ("priority", "fast")
    is_copy = file.is_copying or file.inherited_until is not None
    if setting.is_copy != is_copy:
        setting = replace(setting, is_copy=is_copy)
    if setting != context.setting:
        context.setting = setting


def _mode_of(originator: str) -> Mode:
    """Its `source` would not do: a session in a terminal can say `vscode`."""
    if _HEADLESS.search(originator):
        return Mode.HEADLESS
    return Mode.INTERACTIVE if _INTERACTIVE.search(originator) else Mode.UNKNOWN
