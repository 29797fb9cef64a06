"""One context's records, each given once and in order, as steps."""

import re
from collections.abc import Iterator

from gauged.core import steps
from gauged.core.bills import Bill
from gauged.core.items import bundle_of
from gauged.core.steps import MAIN, Item, Kind, Load, Prompt, Reply, Step
from gauged.core.text import hash_of, key_of
from gauged.harnesses.codex import parts, printing, records, script_text, scripts, tools
from gauged.harnesses.codex.instructions import Site
from gauged.harnesses.codex.records import Compacted, Done, Shown
from gauged.harnesses.codex.replies import Replies
from gauged.harnesses.codex.script_text import Script
from gauged.harnesses.codex.usage import Meter
from gauged.harnesses.records import Head

_NOTIFIED = re.compile(r'<subagent_notification>\s*\{"agent_(?:path|id)": ?"([^"]+)"')
_IMAGE_TAG = re.compile(r"</?image\b[^>]*>")
_SYSTEM, _TOOLS = "system prompt", "tools"
_FIRST_PART_OF_A_SUMMARY = "Another language model started to solve this problem"


class Thread:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.lineage = ""
        """What its keys are made of, besides their number."""
        self.is_lineage_shared = False
        """Old forks cannot tell their copies, so keys do that, and prompts tell two forks apart."""
        self.meter, self.replies = Meter(has_unseen_past=False), Replies(self.new_key)
        self.base_instructions = ""
        self.is_paginated = False
        self.first_item: str | None = None
        """The id of the first thing that the model wrote after the boot, until it is billed."""
        self.is_first_request = True
        self.prompts: list[int] = []
        """The places of the user's messages that are in its history."""
        self._count = self._prompt = 0
        self._slots: set[str] = set()
        self._tools: dict[str, str] = {}
        """By call, while its result is awaited."""
        self._awaiting: dict[str, tuple[Head, int, Script]] = {}
        self.scripts = scripts.Scripts()
        self._started: dict[str, str] = {}
        """Subagents' threads, by the call that started each and by its path."""
        self._failed: set[str] = set()

    def new_key(self) -> int:
        self._count += 1
        return key_of(self.lineage, self._count, self._prompt)

    def boot(self, head: Head) -> Iterator[Step]:
        """Base instructions are sent with every request, but not always as an item."""
        self._slots, self.is_first_request, self.first_item = set(), True, None
        if self.base_instructions:
            yield Load(*head, bundle_of([parts.system_prompt(self.base_instructions)]), _SYSTEM)

    def shown(self, item: Shown, head: Head) -> Iterator[Step]:
        if item.type.endswith("_output"):
            yield from self._output(item, head)
        elif item.type.endswith("_call") or item.type == "reasoning" or item.role == "assistant":
            self.first_item = self.first_item or item.id
            yield from self._written(item, head)
        else:
            yield from self.replies.release()
            yield from self._given(item, head)

    def billed(self, bill: Bill, head: Head, model: str | None = None) -> list[Step]:
        self.is_first_request = False
        return self.replies.bill(head, bill, model)

    def done(self, item: Done, cwd: str | None) -> None:
        if item.type == "SubAgentActivity" and item.agent_thread_id:
            self._started |= dict.fromkeys((item.id, item.agent_path or ""), item.agent_thread_id)
        elif item.id in self._tools:
            self._failed.update([item.id] if item.status in ("failed", "declined") else ())
        elif item.id.startswith("exec-") and (ran := scripts.ran(item, cwd)):
            self.scripts.ended(ran)

    def compacted(self, record: Compacted, head: Head) -> Iterator[Step]:
        summary, is_named = record.message or "", bool(record.compaction_response_id)
        yield from self.replies.release_before_compaction(summary, is_named=is_named)
        yield from self.replies.give_up()
        self.prompts = []
        yield steps.Compaction(*head, self.new_key(), None, None)
        yield from self.boot(head)
        hidden = 0
        for item in record.replacement_history or ():
            hidden += records.plain_chars(item.encrypted_content)
            if item.type == "additional_tools" or item.role in ("user", "developer"):
                given = self._given(item, head, is_kept=True)
                yield from (one for one in given if not _is_summary(one, summary))
            elif text := records.text_of(item.content):
                yield Prompt(*head, self.new_key(), text, "kept", False)
        yield Prompt(*head, self.new_key(), summary, "summary", False, hidden_chars=hidden)

    def end_turn(self) -> Iterator[Step]:
        """A script that was interrupted has no output."""
        yield from self.replies.give_up()
        for head, key, script in self._awaiting.values():
            call = script_text.as_one_call(script)
            yield Reply(*head, key, None, None, False, False, [], [call])
        self._awaiting, self._tools = {}, {}

    def _written(self, item: Shown, head: Head) -> list[Step]:
        if item.type == "reasoning":
            said = len(records.text_of(item.summary) + records.text_of(item.content))
            thought = max(said, records.plain_chars(item.encrypted_content))
            return self.replies.add(head, [], [], thought)
        if item.role == "assistant":
            return self.replies.add(head, [records.text_of(item.content)], [])
        call_id, cwd = item.call_id or item.id or str(self.new_key()), head[3].cwd
        tool = tools.full_name(item.namespace, item.name or item.type.removesuffix("_call"))
        given = item.arguments or item.input or item.action or {}
        if tool == scripts.EXEC or (tool == scripts.WAIT and "cell_id" in str(given)):
            before = self.replies.add(head, [], [])
            self._awaiting[call_id] = head, self.replies.key, Script(call_id, tool, str(given), cwd)
            return before
        self._tools[call_id] = tool
        return self.replies.add(head, [], [tools.call_of(call_id, tool, given, cwd)])

    def _output(self, item: Shown, head: Head) -> Iterator[Step]:
        yield from self.replies.release()
        call_id, images = item.call_id or "", records.images_in(item.output)
        tool, script = self._tools.pop(call_id, None), self._awaiting.pop(call_id, None)
        is_printed = script or (tool is None and isinstance(item.output, list))
        printed = printing.parts_of(item.output) if is_printed else [records.text_of(item.output)]
        text = "\n".join(printed)
        if item.tools:
            text = "\n".join(one.text for one in parts.tools_in(item.tools))
        result = tools.result_of(head, call_id, tool, text, images)
        result.failed |= call_id in self._failed
        result.started = self._started.get(call_id, result.started)
        if not script:
            yield result
            return
        written_at, key, whole = script
        pairs = self.scripts.calls(whole, result, item, head)
        yield Reply(*written_at, key, None, None, False, False, [], [call for call, _ in pairs])
        yield from (its for _, its in pairs)

    def _given(self, item: Shown, head: Head, *, is_kept: bool = False) -> Iterator[Step]:
        """`is_kept`: a compaction put it back."""
        if item.tools is not None:
            yield from self._load(head, list(parts.tools_in(item.tools)), _TOOLS)
        elif item.type == "agent_message":
            yield self._from_an_agent(item, head)
        elif item.role:
            yield from self._message(item, head, is_kept=is_kept)

    def _message(self, item: Shown, head: Head, *, is_kept: bool) -> Iterator[Step]:
        labels, typed = dict(enumerate((item.labels and item.labels.content_item_kinds) or ())), []
        for number, part in enumerate(records.parts_of(item.content)):
            text, label = part.text or "", labels.get(number)
            is_said = item.role == "user" and not parts.is_from_codex(text, label)
            if is_said or (is_kept and text.startswith(_FIRST_PART_OF_A_SUMMARY)):
                typed += [] if not text or _IMAGE_TAG.fullmatch(text) else [text]
            elif notified := _NOTIFIED.match(text):
                agent = self._started.get(notified[1], notified[1])
                yield Prompt(*head, self.new_key(), text, "harness", False, agent)
            elif text:
                found = parts.items_in(text, label, self.site)
                if found[0].kind is Kind.SKILL_BODY and not is_kept:
                    yield steps.TypedSkill(*head, self.new_key(), found[0].name)
                is_system = found[0].kind is Kind.SYSTEM_PROMPT
                yield from self._load(head, found, _SYSTEM if is_system else None)
        if typed or records.images_in(item.content):
            text, images = "\n".join(typed), records.images_in(item.content)
            is_users = head[0] == MAIN or head[3].is_copy
            source = "kept" if is_kept else "user" if is_users else "parent"
            self._prompt = hash_of(text) if self.is_lineage_shared else 0
            self.prompts += [] if is_kept else [head[1]]
            yield Prompt(*head, self.new_key(), text, source, images > 0, None, images)

    def _from_an_agent(self, item: Shown, head: Head) -> Prompt:
        hidden = [part.encrypted_content for part in records.parts_of(item.content)]
        is_brief = (item.recipient or "").startswith(f"{item.author}/")
        sender = None if is_brief else self._started.get(item.author or "", item.author)
        text, source = records.text_of(item.content), "parent" if is_brief else "harness"
        chars = sum(records.plain_chars(one) or len(one or "") for one in hidden)
        return Prompt(*head, self.new_key(), text, source, False, sender, hidden_chars=chars)

    def _load(self, head: Head, items: list[Item], slot: str | None) -> Iterator[Step]:
        """A boot's first system prompt and tools stand in front. Later ones are sent on top."""
        if items:
            is_pushed = items[0].kind is Kind.SKILL_BODY
            yield Load(*head, bundle_of(items), None if slot in self._slots else slot, is_pushed)
            self._slots.update([slot] if slot else ())


def _is_summary(step: Step, summary: str) -> bool:
    return isinstance(step, Prompt) and bool(summary) and step.text.endswith(summary)
