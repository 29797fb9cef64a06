"""The records of one session's transcripts, as steps."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from gauged.core import steps
from gauged.core.errors import OutOfOrderError
from gauged.core.items import bundle_of, last_part
from gauged.core.shelf import Frozen, Shelf, freeze, thaw
from gauged.core.steps import MAIN, SIDE_CALLS, Kind, Mode, Reply, Setting, Step, TypedSkill
from gauged.core.text import key_of
from gauged.harnesses.claude_code import (
    agent_memory,
    attachments,
    commands,
    history,
    prefixes,
    records,
    requests,
    titles,
    tools,
)
from gauged.harnesses.claude_code.context import Context, Rank, setting_of
from gauged.harnesses.claude_code.records import Message, Record, blocks_of
from gauged.harnesses.reader import Excerpt, Reader, Transcript
from gauged.harnesses.records import Head, time_ms
from gauged.parsing import json_lines

_SYNTHETIC, _NO_REPLY = "<synthetic>", "No response requested."
# Some versions keep these side calls as subagents, with the purpose in the id.
_SIDE_AGENTS = ("compact", "prompt_suggestion", "side_question")
# A signature is the whole thinking, encrypted, and this much more.
_SIGNATURE_CHARS = 300
_ENCRYPTED = "(Thinking, which the transcript holds only in encrypted form.)"


class ClaudeReader(Reader):
    """Reads a session's files in turn. A record that an earlier file held is not repeated."""

    def __init__(self, session: str) -> None:
        super().__init__(session)
        self._slashed: list[str] = []
        """What the user began a message with, after a slash, and no body has followed yet."""
        self._forked_skills: list[TypedSkill] = []
        self._contexts: dict[str, Context] = {}
        self._parked: dict[str, Frozen] = {}
        """The contexts of subagents, until a checkpoint's next lines need them."""
        self._request_keys = requests.RequestKeys(session)
        self._side_call_models: Shelf[str | None, str | None] = Shelf()
        self._writers: Shelf[str | None, str] = Shelf()
        """The context that each record first stood in, by its uuid."""
        self._copies: list[tuple[int, str, Record]] = []
        self._chained: dict[int, str] = {}
        """The time of each file that goes on from another, by its number."""
        self._woken: dict[str, str] = {}
        self._awaited: set[str | None] = set()
        """The records that such a file goes on from, and that no file has shown."""
        self._shapes, self._titles = prefixes.Shapes(), titles.Titles()

    def read_metadata(self, agent: str, data: bytes) -> None:
        if (about := json_lines.decode(records.AgentMetadata, data)) and about.agent_type:
            self.agent_types.setdefault(agent, about.agent_type)

    def read(self, transcripts: Sequence[Transcript]) -> Iterator[Step]:
        """A subagent's file that goes on from another is read after it."""
        chained = []
        for file in transcripts:
            chunks, (number, line) = file.chunks(), steps.file_and_line(file.start)
            if not line and file.agent not in (MAIN, SIDE_CALLS):
                first = b""
                while b"\n" not in first and (chunk := next(chunks, None)) is not None:
                    first += chunk
                if at := records.chained_at(first):
                    self._chained[number] = at
                chunks = itertools.chain([first], chunks)
            if number in self._chained:
                chained.append((self._chained[number], file.agent, file.start, chunks))
            else:
                yield from self.steps(file.start, file.agent, chunks)
        for _, agent, start, chunks in sorted(chained, key=lambda file: file[:3]):
            yield from self.steps(start, agent, chunks)

    def finish(self) -> Iterator[Step]:
        """What subagents did that only their parent's file tells, and the skills that they ran."""
        for place, agent, record in sorted(self._copies, key=lambda copy: copy[0]):
            if record.uuid not in self._writers:
                yield from self._steps(record, self._woken.get(agent, agent), place)
        # A typed skill that runs in a subagent of its own is on record only there.
        for skill in sorted(self._forked_skills, key=lambda one: (one.at_ms or 0, one.place)):
            if last_part(skill.name) in self._slashed:
                self._slashed.remove(last_part(skill.name))
                yield skill

    def pause(self) -> None:
        super().pause()
        self._copies = [copy for copy in self._copies if copy[2].uuid not in self._writers]
        for agent in self._contexts.keys() - {MAIN}:
            self._parked[agent] = freeze(self._contexts.pop(agent))

    def title(self) -> str | None:
        return self._titles.best(self._writers)

    def is_named(self) -> bool:
        return bool(self._titles.given(self._writers))

    def as_typed(self, prompt: str) -> str:
        return titles.as_typed(prompt)

    def label_for(self, prompt: str) -> str:
        return titles.last_prompt(prompt)

    def excerpts(self, line: bytes) -> Iterator[Excerpt]:
        """With a reply's thinking, which no step holds."""
        yield from super().excerpts(line)
        for record in records.records_in([line + b"\n"]):
            for block in blocks_of(record.message) if record.message else ():
                if block.type.endswith("thinking"):
                    yield Excerpt((), json_lines.decode(str, block.thinking) or _ENCRYPTED)

    def purpose_of(self, agent: str) -> str | None:
        return next((name for name in _SIDE_AGENTS if agent.startswith(f"a{name}-")), None)

    def steps(self, start: int, agent: str, chunks: Iterable[bytes]) -> Iterator[Step]:
        number = steps.file_and_line(start)[0]
        line_1, rank = steps.place_of(number, 1), (self._chained.get(number, ""), agent, number)
        if start >= line_1:
            agent = self._woken.get(agent, agent)
        for place, record in records.read_records(chunks, start, self.notes):
            if not self.first_ms:
                self.first_ms = time_ms(record.timestamp)
            if self.hinted_mode is None and agent == MAIN:
                # For versions that record no entry point: bookkeeping that only one mode leaves.
                if place == line_1 and record.type == "queue-operation":
                    self.hinted_mode = Mode.HEADLESS
                elif record.type == "file-history-snapshot" or record.subtype == "turn_duration":
                    self.hinted_mode = Mode.INTERACTIVE
            if agent == SIDE_CALLS:
                yield from self._side_call(record, place)
            elif record.type in records.READ_TYPES:
                if agent and place == line_1 and record.parent_uuid:
                    agent = self._woken_as(agent, record.parent_uuid)
                if self.total and agent == MAIN and not self.total.until_ms:
                    self.total.until_ms = time_ms(record.timestamp)
                yield from self._steps(record, self._agent_of(record, agent), place, rank)
            else:
                yield from self._bookkeeping(record, agent, place)

    def _woken_as(self, agent: str, parent: str) -> str:
        """Each time a teammate wakes, it goes on in a new file under a new id."""
        if (woke := self._writers.get(parent)) is None:
            self._awaited.add(parent)
        elif woke:
            self._woken[agent] = woke
        return woke or agent

    def _context(self, agent: str) -> Context:
        if (context := self._contexts.get(agent)) is None:
            parked = self._parked.pop(agent, None)
            context = self._contexts[agent] = thaw(parked) if parked else Context()
        return context

    def _bookkeeping(self, record: Record, agent: str, place: int) -> list[Step]:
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
                shape = self._shapes.of(agent, record, is_resumed=self.is_resumed)
                self._context(agent).prefixes.add_request(record, shape)
            elif record.type == "api-request-shape":
                self._shapes.add(agent, record, is_resumed=self.is_resumed)
            elif record.type == "content-replacement":
                if self.is_resumed and record.agent_id not in (None, agent):
                    raise OutOfOrderError
                return self._cleared(record, record.agent_id or agent, place)
            elif agent == MAIN:
                self._titles.add_record(record)
        else:
            self.notes.add("unknown", name := record.type[:100], place)
            if record.usage or (record.message and record.message.usage):
                self.notes.add("unexplained", name, place)
            elif (context := self._context(agent)).has_begun:
                return [steps.Unrecorded(agent, place, context.at_ms, context.setting, name)]
        return []

    def _cleared(self, record: Record, agent: str, place: int) -> list[Step]:
        context, replacements = self._context(agent), history.replacements_in(record)
        if context.has_begun and replacements:
            return [steps.Cleared(agent, place, context.at_ms, context.setting, replacements)]
        return []

    def _side_call(self, record: Record, place: int) -> Iterator[Step]:
        call = json_lines.decode(records.ModelCall, record.attachment)
        models = self._side_call_models
        model = call.sent.model if call and call.sent else models.get(record.parent_uuid)
        if record.uuid:
            models[record.uuid] = model
        if call and (came := call.came) and (bill := requests.bill_of(came.usage)):
            request_id, finished = came.request_id, came.stop_reason is not None
            key = key_of("side call", request_id) if request_id else self._key(record, place)
            head = SIDE_CALLS, place, time_ms(record.timestamp), setting_of(Setting(), record)
            yield steps.SideCall(*head, key, call.source or "", came.model or model, bill, finished)

    def _agent_of(self, record: Record, agent: str) -> str:
        """The oldest versions write subagents into the session's file, as side chains."""
        if record.is_sidechain and agent == MAIN:
            chained = self._writers.get(record.parent_uuid)
            agent = record.agent_id or chained or f"inline-{record.uuid or ''}"
        if record.uuid:
            first = self._writers.setdefault(record.uuid, agent)
            if self.is_resumed and (first not in (MAIN, agent) or record.uuid in self._awaited):
                raise OutOfOrderError
        return agent

    def _steps(
        self, record: Record, agent: str, place: int, rank: Rank | None = None
    ) -> list[Step]:
        context, kind, message = self._context(agent), record.type, record.message
        if rank and rank is not context.rank:
            if self.is_resumed and rank < context.rank:
                raise OutOfOrderError
            context.rank = rank
        # A repeated reply is let through, because it may come with larger usage.
        if kind != "assistant" and record.uuid in context.branches.nodes:
            return []
        head = agent, place, context.advance(record), context.setting
        if agent == MAIN:
            if message is not None and kind != "system":
                self.has_conversation = True
            if record.forked_from or record.session_id not in (None, self.session):
                self.looks_forked = True
        found: list[Step] = []
        if kind == "attachment":
            found += attachments.loads(record, head, self.notes)
            self._note_store(agent, found)
        elif record.subtype == "compact_boundary":
            meta = record.compact_metadata
            sizes = (meta.trigger, meta.pre_tokens) if meta else (None, None)
            kept = context.branches.compact(meta, place)
            found = [steps.Compaction(*head, self._key(record, place), *sizes, kept)]
        elif record.subtype == "microcompact_boundary":
            found = self._cleared(record, agent, place)
        elif message and kind == "user":
            found = self._user(record, message, head, context)
        elif message and kind == "assistant" and message.model != _SYNTHETIC:
            found = self._assistant(record, message, head, context)
        elif message and kind == "assistant" and record.uuid not in context.branches.nodes:
            said = (one.text for one in blocks_of(message) if one.text and one.text != _NO_REPLY)
            is_reply = not record.is_api_error_message
            self.remarks += (steps.Remark(*head, text, is_reply) for text in said)
        context.branches.add(record, place)
        return found

    def _note_store(self, agent: str, found: list[Step]) -> None:
        if found and isinstance(load := found[0], steps.Load) and load.slot:
            store = agent_memory.store_named_in(load.bundle.items[0].text)
            self.agent_stores.setdefault(agent, set()).update([store] if store else [])

    def _key(self, record: Record, place: int) -> int:
        return key_of(record.uuid, record.timestamp) if record.uuid else key_of(self.session, place)

    def _assistant(
        self, record: Record, message: Message, head: Head, context: Context
    ) -> list[Step]:
        if not context.has_replied:
            context.has_replied = True
            if head[0] != MAIN and isinstance(name := record.attribution_skill, str):
                key = key_of("typed", self._key(record, head[1]))
                self._forked_skills.append(TypedSkill(MAIN, *head[1:], key, name))
        reply = self._reply(record, message, head, context)
        found: list[Step] = [reply]
        if message.usage and message.usage.iterations:
            for number, (purpose, model, bill) in enumerate(requests.bills_apart(message.usage)):
                key = key_of(reply.key, number)
                found.append(steps.SideCall(*head, key, purpose, model or reply.model, bill, True))
        return found

    def _reply(self, record: Record, message: Message, head: Head, context: Context) -> Reply:
        agent, place, at_ms, setting = head
        if self.is_resumed and self._request_keys.is_elsewhere(agent, record, message):
            raise OutOfOrderError
        bill = requests.bill_of(message.usage)
        size = bill.context_tokens if bill else 0
        key = self._request_keys.key(agent, context.counts, record, message, size)
        key, finished = key or self._key(record, place), message.stop_reason is not None
        reply = Reply(
            agent, place, at_ms, setting, key, message.model, bill, finished, False, [], []
        )
        for number, block in enumerate(blocks_of(message)):
            if block.text:
                reply.texts.append(block.text)
            elif block.type == "tool_use" and block.name:
                call_id = block.id or f"{record.uuid or place}/{number}"
                reply.calls.append(
                    call := tools.call_of(call_id, block.name, block.input, setting.cwd)
                )
                if call.target and call.action is steps.Action.SKILL:
                    context.invoked.append(call.target)
            elif block.type.endswith("thinking"):
                reply.thought = True
                signed = len(block.signature) - _SIGNATURE_CHARS
                reply.thinking_chars += max(len(block.thinking), signed)
        context.unsure = None
        if context.invoked or context.awaiting_body:
            context.invoked = context.invoked if reply.calls else []
            context.awaiting_body = context.invoked.copy()
        if bill and not bill.total and agent == MAIN:
            self.looks_forked = True
        context.branches.reply(record, key, place)
        if message.diagnostics:
            reply.miss = prefixes.miss_of(message)
        reply.changes = context.prefixes.changes(record)
        return reply

    def _user(self, record: Record, message: Message, head: Head, context: Context) -> list[Step]:
        found: list[Step] = []
        texts, media = [], []
        for block in blocks_of(message):
            if block.type == "tool_result":
                text, kinds = tools.result_text(block.content)
                answer = block.tool_use_id or "", text, bool(block.is_error), bool(kinds)
                found.append(tools.ToolResult(*head, *answer, None, record.tool_use_result, kinds))
            elif block.type in ("image", "document"):
                media.append(block.type)
            if block.text:
                texts.append(block.text)
        prompts, results = context.counts
        if found or record.is_meta:
            context.counts = prompts, results + 1
        else:
            context.counts = prompts + 1, results
            if not record.is_compact_summary:  # noqa: SIM102
                if (earlier := context.branches.prompt(record, head[1])) is not None:
                    found.append(steps.Rewind(*head, earlier))
        if texts or media:
            found += self._said(record, "\n".join(texts), head, context, media)
        return found

    def _said(
        self, record: Record, text: str, head: Head, context: Context, media: list[str]
    ) -> Iterator[Step]:
        key = self._key(record, head[1])
        unsure, context.unsure = context.unsure, None
        command, notice = commands.command_in(text), text.startswith(commands.NOTICES)
        if notice and text.startswith("[Request interrupted"):
            self.remarks.append(steps.Remark(*head, text.partition("]")[0][1:], False))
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
