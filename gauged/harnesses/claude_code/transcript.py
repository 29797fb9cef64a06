"""The records of one session's transcripts, as steps."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from gauged.core import steps
from gauged.core.items import bundle_of, last_part
from gauged.core.steps import MAIN, SIDE_CALLS, Kind, Mode, Reply, Setting, Step, TypedSkill
from gauged.core.text import key_of
from gauged.harnesses.claude_code import (
    attachments,
    commands,
    history,
    hosts,
    prefixes,
    records,
    requests,
    titles,
    tools,
)
from gauged.harnesses.claude_code.records import Block, Head, Message, Record
from gauged.harnesses.reader import Excerpt, Reader, Transcript
from gauged.parsing import json_lines

_SYNTHETIC = "<synthetic>"
# Some versions keep these side calls as subagents, with the purpose in the id.
_SIDE_AGENTS = ("compact", "prompt_suggestion", "side_question")
# A signature is the whole thinking, encrypted, and this much more.
_SIGNATURE_CHARS = 300
_ENCRYPTED = "(Thinking, which the transcript holds only in encrypted form.)"
_LATEST_MS = 253_000_000_000_000


class _Context:
    """What the earlier records of one context say about its next one."""

    def __init__(self) -> None:
        self.at_ms: int | None = None
        self.setting = Setting()
        self.recorded: tuple[str | None, ...] = ()
        self.unsure: TypedSkill | None = None
        """A typed command, which is a skill if a body follows."""
        self.awaiting_body: list[str] = []
        self.invoked: list[str] = []
        self.has_replied = False
        self.branches = history.Branches()


class ClaudeReader(Reader):
    """Reads a session's files in turn. A record that an earlier file held is not repeated."""

    def __init__(self, session: str) -> None:
        super().__init__(session)
        self._slashed: list[str] = []
        """What the user began a message with, after a slash, and no body has followed yet."""
        self._contexts: dict[str, _Context] = {}
        self._seen: set[tuple[str, str]] = set()
        self._request_keys = requests.RequestKeys(session)
        self._side_call_models: dict[str | None, str | None] = {}
        self._writers: dict[str | None, str] = {}
        """The context that each record first stood in, by its uuid."""
        self._copies: list[tuple[int, str, Record]] = []
        self._woken: dict[str, str] = {}
        self._prefixes, self._titles = prefixes.Prefixes(), titles.Titles()

    def read_metadata(self, agent: str, data: bytes) -> None:
        if (about := json_lines.decode(records.AgentMetadata, data)) and about.agent_type:
            self.agent_types.setdefault(agent, about.agent_type)

    def read(self, transcripts: Sequence[Transcript]) -> Iterator[Step]:
        """A subagent's file that goes on from another is read after it."""
        chained = []
        for file in transcripts:
            chunks = file.chunks()
            first = next(chunks, b"")
            if file.agent not in (MAIN, SIDE_CALLS) and (at := records.chained_at(first)):
                chained.append((at, file))
            else:
                yield from self.steps(file.start, file.agent, itertools.chain([first], chunks))
        yield from super().read([file for _, file in sorted(chained)])

    def finish(self) -> Iterator[Step]:
        """What subagents did that only their parent's file tells."""
        for place, agent, record in self._copies:
            if record.uuid not in self._writers:
                yield from self._steps(record, self._woken.get(agent, agent), place)

    def title(self) -> str | None:
        return self._titles.best(self._writers)

    def excerpts(self, line: bytes) -> Iterator[Excerpt]:
        """With a reply's thinking, which no step holds."""
        yield from super().excerpts(line)
        for record in records.records_in([line + b"\n"]):
            for block in _blocks(record.message) if record.message else ():
                if block.type.endswith("thinking"):
                    yield Excerpt((), json_lines.decode(str, block.thinking) or _ENCRYPTED)

    def purpose_of(self, agent: str) -> str | None:
        return next((name for name in _SIDE_AGENTS if agent.startswith(f"a{name}-")), None)

    def steps(self, start: int, agent: str, chunks: Iterable[bytes]) -> Iterator[Step]:
        line_1 = steps.place_of(steps.file_and_line(start)[0], 1)
        if start >= line_1:
            agent = self._woken.get(agent, agent)
        for place, record in records.read_records(chunks, start, self.notes):
            self.first_ms = self.first_ms or _time_ms(record.timestamp)
            if self.hinted_mode is None and agent == MAIN:
                # For versions that record no entry point: bookkeeping that only one mode leaves.
                if place == line_1 and record.type == "queue-operation":
                    self.hinted_mode = Mode.HEADLESS
                elif record.type == "file-history-snapshot" or record.subtype == "turn_duration":
                    self.hinted_mode = Mode.INTERACTIVE
            if agent == SIDE_CALLS:
                yield from self._side_call(record, place)
            elif record.type in records.READ_TYPES:
                if agent and place == line_1 and (woke := self._writers.get(record.parent_uuid)):
                    # Each time a teammate wakes, it goes on in a new file under a new id.
                    self._woken[agent], agent = woke, woke
                if agent == MAIN and self.total and not self.total.until_ms:
                    self.total.until_ms = _time_ms(record.timestamp)
                yield from self._steps(record, self._agent_of(record, agent), place)
            else:
                yield from self._bookkeeping(record, agent, place)

    def _bookkeeping(self, record: Record, agent: str, place: int) -> Iterator[Step]:
        """A record that is no part of the conversation."""
        if record.type == "progress":
            if copy := records.copy_in(record):
                self._copies.append((place, *copy))
        elif record.type == "cost-state":
            self.total = requests.total_in(record) if agent == MAIN else self.total
        elif isinstance(record.agent_setting, str):
            self.agent_types[MAIN] = record.agent_setting
        elif record.type in records.BOOKKEEPING_TYPES:
            self.has_bookkeeping = True
            if record.type == "api-request":
                self._prefixes.add_request(agent, record)
            elif record.type == "api-request-shape":
                self._prefixes.add_shape(record)
            elif record.type == "content-replacement":
                yield from self._cleared(record, record.agent_id or agent, place)
            elif agent == MAIN:
                self._titles.add_record(record)
        else:
            self.notes.add("unknown", name := record.type[:100], place)
            if record.usage or (record.message and record.message.usage):
                self.notes.add("unexplained", name, place)
            elif context := self._contexts.get(agent):
                yield steps.Unrecorded(agent, place, context.at_ms, context.setting, name)

    def _cleared(self, record: Record, agent: str, place: int) -> Iterator[Step]:
        context, replacements = self._contexts.get(agent), history.replacements_in(record)
        if context and replacements:
            yield steps.Cleared(agent, place, context.at_ms, context.setting, replacements)

    def _side_call(self, record: Record, place: int) -> Iterator[Step]:
        call = json_lines.decode(records.ModelCall, record.attachment)
        models = self._side_call_models
        model = call.sent.model if call and call.sent else models.get(record.parent_uuid)
        if record.uuid:
            models[record.uuid] = model
        if call and (came := call.came) and (bill := requests.bill_of(came.usage)):
            request_id, finished = came.request_id, came.stop_reason is not None
            key = key_of("side call", request_id) if request_id else self._key(record, place)
            head = (MAIN, place, *_advance(_Context(), record))
            yield steps.SideCall(*head, key, call.source or "", came.model or model, bill, finished)

    def _agent_of(self, record: Record, agent: str) -> str:
        """The oldest versions write subagents into the session's file, as side chains."""
        if agent == MAIN and record.is_sidechain:
            chained = self._writers.get(record.parent_uuid)
            agent = record.agent_id or chained or f"inline-{record.uuid or ''}"
        if record.uuid:
            self._writers.setdefault(record.uuid, agent)
        return agent

    def _steps(self, record: Record, agent: str, place: int) -> Iterator[Step]:
        # A repeated reply is let through, because it may come with larger usage.
        if record.uuid and record.type != "assistant":
            if (agent, record.uuid) in self._seen:
                return
            self._seen.add((agent, record.uuid))
        context = self._contexts.get(agent) or self._contexts.setdefault(agent, _Context())
        head = (agent, place, *_advance(context, record))
        if agent == MAIN:
            self.has_conversation |= record.message is not None and record.type != "system"
            self.looks_forked |= bool(record.forked_from)
            self.looks_forked |= record.session_id not in (None, self.session)
        if record.type == "attachment":
            yield from attachments.loads(record, head, self.notes)
        elif record.subtype == "compact_boundary":
            meta = record.compact_metadata
            sizes = (meta.trigger, meta.pre_tokens) if meta else (None, None)
            kept = context.branches.compact(meta, place)
            yield steps.Compaction(*head, self._key(record, place), *sizes, kept)
        elif record.subtype == "microcompact_boundary":
            yield from self._cleared(record, agent, place)
        elif record.message and record.type == "user":
            yield from self._user(record, record.message, head, context)
        elif record.message and record.type == "assistant" and record.message.model != _SYNTHETIC:
            if not context.has_replied:
                context.has_replied = True
                yield from self._forked_skill(record, head)
            yield (reply := self._reply(record, record.message, head, context))
            further_calls = requests.bills_apart(record.message.usage)
            for number, (purpose, model, bill) in enumerate(further_calls):
                key = key_of(reply.key, number)
                yield steps.SideCall(*head, key, purpose, model or reply.model, bill, finished=True)
        context.branches.add(record, place)

    def _forked_skill(self, record: Record, head: Head) -> Iterator[Step]:
        """A typed skill that runs in a subagent of its own is on record only there."""
        name = record.attribution_skill
        if head[0] != MAIN and isinstance(name, str) and last_part(name) in self._slashed:
            self._slashed.remove(last_part(name))
            yield TypedSkill(MAIN, *head[1:], key_of("typed", self._key(record, head[1])), name)

    def _key(self, record: Record, place: int) -> int:
        return key_of(record.uuid, record.timestamp) if record.uuid else key_of(self.session, place)

    def _reply(self, record: Record, message: Message, head: Head, context: _Context) -> Reply:
        texts, calls, skills, thought, thinking_chars = [], [], [], False, 0
        for number, block in enumerate(_blocks(message)):
            if block.text:
                texts.append(block.text)
            elif block.type == "tool_use" and block.name:
                call_id = block.id or f"{record.uuid or head[1]}/{number}"
                calls.append(call := tools.call_of(call_id, block.name, block.input, head[3].cwd))
                skills += [call.target] if call.action is steps.Action.SKILL and call.target else []
            elif block.type.endswith("thinking"):
                thought = True
                thinking_chars += max(len(block.thinking), len(block.signature) - _SIGNATURE_CHARS)
        context.unsure = None
        context.invoked = context.invoked + skills if calls else []
        context.awaiting_body = context.invoked.copy()
        bill = requests.bill_of(message.usage)
        if bill and not any(bill.usage) and head[0] == MAIN:
            self.looks_forked = True
        key = self._request_keys.key(head[0], record, message, bill.context_tokens if bill else 0)
        key, finished = key or self._key(record, head[1]), message.stop_reason is not None
        context.branches.reply(record, key, head[1])
        content = (thought, texts, calls, thinking_chars)
        cache = (prefixes.miss_of(message), self._prefixes.changes(head[0], record))
        return Reply(*head, key, message.model, bill, finished, *content, *cache)

    def _user(
        self, record: Record, message: Message, head: Head, context: _Context
    ) -> Iterator[Step]:
        blocks = _blocks(message)
        is_result = record.is_meta or any(block.type == "tool_result" for block in blocks)
        self._request_keys.count_message(head[0], is_prompt=not is_result)
        if not is_result and not record.is_compact_summary:  # noqa: SIM102
            if (earlier := context.branches.prompt(record, head[1])) is not None:
                yield steps.Rewind(*head, earlier)
        for block in blocks:
            if block.type == "tool_result":
                text, media = tools.result_text(block.content)
                call_id, detail = block.tool_use_id or "", record.tool_use_result
                failed = bool(block.is_error)
                yield tools.ToolResult(
                    *head, call_id, text, failed, bool(media), detail=detail, media=media
                )
        texts = [block.text for block in blocks if block.text]
        media = [block.type for block in blocks if block.type in ("image", "document")]
        if texts or media:
            yield from self._said(record, "\n".join(texts), head, context, media)

    def _said(
        self, record: Record, text: str, head: Head, context: _Context, media: list[str]
    ) -> Iterator[Step]:
        key = self._key(record, head[1])
        unsure, context.unsure = context.unsure, None
        command, notice = commands.command_in(text), text.startswith(commands.NOTICES)
        if record.is_meta and not (notice or command):
            if unsure:
                if head[0] == MAIN:
                    del self._slashed[-1:]
                yield unsure
            if unsure or context.awaiting_body:
                name = unsure.name if unsure else context.awaiting_body.pop(0)
                context.invoked = list(context.awaiting_body)
                body = steps.Item(Kind.SKILL_BODY, name, text, commands.skill_file_of(text))
                yield steps.Load(*head, bundle_of([body]), pushed=True)
                return
        # Some versions echo the model's own Skill call as if it had been typed.
        echo = command in context.invoked
        if record.is_compact_summary:
            source = "summary"
        elif record.is_meta or notice or echo:
            source = "harness"
        else:
            source = "user" if head[0] == MAIN else "parent"
            context.invoked, context.awaiting_body = [], []
        if source == "user":
            self._titles.add_prompt(text)
        reporter = commands.agent_reporting_in(text)
        yield steps.Prompt(*head, key, text, source, bool(media), reporter, tools.images_in(media))
        if command and (source == "user" or (head[0] != MAIN and not echo)):
            typed = TypedSkill(*head, key, command)
            if commands.is_surely_skill(text, command):
                context.awaiting_body = [command]
                yield typed
            else:
                context.unsure = typed
                if source == "user":
                    self._slashed.append(last_part(command))
        elif source == "user" and (bare := commands.bare_command_in(text)):
            self._slashed.append(last_part(bare))


def length_before(data: bytes, until_ms: int) -> int:
    """The bytes up to a transcript's last record from before then. All, if none has a time."""
    end, has_later = len(data), False
    while end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        for record in records.records_in([data[start:end]]):
            if at_ms := _time_ms(record.timestamp):
                if at_ms < until_ms:
                    return end
                has_later = True
        end = start
    return 0 if has_later else len(data)


def _advance(context: _Context, record: Record) -> tuple[int | None, Setting]:
    """A record that lacks a time or a folder has those of the record before it."""
    context.at_ms = _time_ms(record.timestamp) or context.at_ms
    recorded = (record.cwd, record.version, record.entrypoint)
    if recorded != context.recorded:
        before = context.setting
        mode = hosts.mode_of(record.entrypoint) if record.entrypoint else before.mode
        context.setting = Setting(record.cwd or before.cwd, record.version or before.version, mode)
        context.recorded = recorded
    return context.at_ms, context.setting


def _time_ms(timestamp: object) -> int | None:
    try:
        moment = datetime.fromisoformat(timestamp)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    at_ms = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return at_ms if 0 < at_ms < _LATEST_MS else None


def _blocks(message: Message) -> list[Block]:
    content = message.content
    if isinstance(content, str):
        return [Block("text", content)]
    return [Block("text", part) if isinstance(part, str) else part for part in content or ()]
