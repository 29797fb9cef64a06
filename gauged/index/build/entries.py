"""What entered one context, in order, each thing with a guess at its size. No text is kept."""

import functools
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gauged.core import items, steps, timeline
from gauged.core.requests import BilledRequest
from gauged.core.shelf import Shelf
from gauged.core.steps import (
    SAID,
    Action,
    Bundle,
    Call,
    Kind,
    Load,
    Prompt,
    Reply,
    Result,
    Step,
)
from gauged.core.text import hash_of
from gauged.core.timeline import Label, Request, Source
from gauged.core.tokens import Guess, guess_of
from gauged.parsing.command_names import name_of

# The tokens that the API and the harness put around each.
_AROUND_TEXT, _AROUND_RESULT, _AROUND_CALL = 4, 12, 50
_IMAGE = Guess(1000, 0, 5000)
_OTHER_MEDIA = Guess(1000, 0, 100_000)
"""A document, or the schemas that a search for tools brings in."""
_THINKING_CHARS_PER_TOKEN = 4.2
_MAX_NAME_CHARS = 60
_PROMPTS = {
    "user": Label(Source.PROMPT),
    "parent": Label(Source.PROMPT, note="brief of a subagent"),
    "summary": Label(Source.SUMMARY),
    "kept": Label(Source.SUMMARY, note="messages kept beside it"),
    "inherited": timeline.INHERITED,
}
_THINKING, _REPLY, _RESULT = Label(Source.THINKING), Label(Source.REPLY), Label(Source.TOOL_RESULT)
_NOTICE, _TASK = Label(Source.PUSH, note="notice"), Label(Source.PUSH, note="background task")


class Entry(Struct, eq=False):
    label: Label
    place: int
    guess: Guess
    call_place: int = 0
    call_id: str | None = None
    """For a result, with `call_place`."""
    is_of_boot: bool = False
    """It is part of the boot, if it comes before the context's first request."""
    made_by: tuple[int, Request] | None = None
    """The request that wrote it, with its index, once that is billed to this context."""
    output: int = 0
    """Its share of that request's output tokens."""
    is_measured: bool = False
    """Its guess comes from a count of output tokens, and not from its text."""
    number: int = 0
    """That of its block."""


class Clearing(NamedTuple):
    place: int
    stand_ins: dict[str, Guess]
    """By call, what is left of each result."""


Event = Entry | BilledRequest | Clearing | steps.Compaction | steps.Rewind | steps.Unrecorded


class Entries:
    """Give it every recorded step of a context, also those that a fork copied."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        """Those that are yet to be sized."""
        self._labels: Shelf[str, Label] = Shelf()
        """By call, those of the results that are awaited."""
        self._delegations: Shelf[str | None, Label] = Shelf()
        self._typed: set[str] = set()
        self._slots: dict[tuple[str, bool], int] = {}
        self._changes: dict[steps.Cause, str] = {}
        self._latest: BilledRequest | None = None
        self._had_prompt = self._had_tool_search = self._had_compaction = False

    def request(self, request: BilledRequest) -> None:
        self.events.append(request)
        if request.side_call is None:
            self._latest, request.follows_prompt = request, self._had_prompt
            request.follows_tool_search = self._had_tool_search
            request.follows_compaction = self._had_compaction
            self._had_prompt = self._had_tool_search = self._had_compaction = False
            if self._changes:
                request.changes, self._changes = self._changes | request.changes, {}

    def reply(self, reply: Reply, request: BilledRequest) -> None:
        parts, place = request.parts, reply.place
        if reply.thought and (key := (reply.thinking_chars,)) not in parts:
            # Thinking is often recorded only in part, or as a summary.
            tokens = reply.thinking_chars / _THINKING_CHARS_PER_TOKEN + _AROUND_TEXT
            parts[key] = entry = Entry(_THINKING, place, Guess(tokens, 0, 10 * tokens + 2000))
            self.events.append(entry)
        for text in reply.texts:
            if (digest := hash_of(text)) not in parts:
                parts[digest] = entry = Entry(_REPLY, place, guess_of(text, _AROUND_TEXT))
                self.events.append(entry)
        for call in reply.calls:
            if not call.is_repeat:
                label, self._labels[call.id] = _labels_of(call)
                parts[call.id] = entry = Entry(
                    label, place, guess_of(call.input_text(), _AROUND_CALL)
                )
                self.events.append(entry)

    def result(self, result: Result) -> None:
        call, label = result.call, _RESULT
        if call:
            label = self._labels.pop(call.id, label)
        guess = guess_of(result.text, _AROUND_RESULT)
        if result.has_media:
            guess = guess.plus(_media(result.images()))
            if result.loads_tools():
                label, self._had_tool_search = label._replace(note=timeline.TOOL_SCHEMAS), True
        if call and call.action is Action.DELEGATE and (agent := result.outcome().agent):
            self._delegations[agent] = label._replace(source=Source.PUSH)
        call_place = call.place if call else 0
        self.events.append(Entry(label, result.place, guess, call_place, result.call_id))

    def other(self, step: Step) -> None:
        if isinstance(step, Prompt):
            self._prompt(step)
        elif isinstance(step, Load):
            self._load(step)
        elif isinstance(step, steps.TypedSkill) and step.agent == steps.MAIN:
            self._typed.add(step.name)
        elif isinstance(step, steps.Cleared):
            left = {id_: guess_of(text, _AROUND_RESULT) for id_, text in step.replacements.items()}
            self.events.append(Clearing(step.place, left))
        elif isinstance(step, steps.Unrecorded) and step.most_tokens:
            known = guess_of(step.known_text, step.most_tokens / 4)
            label = Label(Source.PUSH, note=step.name.replace("_", " "), file=step.path)
            guess = Guess(known.tokens, 0, known.high + step.most_tokens)
            self.events.append(Entry(label, step.place, guess, is_of_boot=True))
        elif isinstance(step, steps.Compaction | steps.Rewind | steps.Unrecorded):
            self._had_compaction |= isinstance(step, steps.Compaction)
            self.events.append(step)

    def _prompt(self, prompt: Prompt) -> None:
        if prompt.from_agent:
            label = self._delegations.get(prompt.from_agent, _TASK)
        else:
            label = _PROMPTS.get(prompt.source, _NOTICE)
        guess = guess_of(prompt.text, _AROUND_TEXT)
        guess = guess.plus(_media(prompt.images)) if prompt.has_media else guess
        if hidden := prompt.hidden_chars / _THINKING_CHARS_PER_TOKEN:
            guess = guess.plus(Guess(hidden, 0, 2 * hidden))
        self._had_prompt |= label.source is Source.PROMPT
        self.events.append(Entry(label, prompt.place, guess))

    def _load(self, load: Load) -> None:
        if load.slot:
            self._replace(load, load.slot)
            self._note_agent_index(load)
            return
        first, is_typed = load.bundle.items[0], False
        if first.kind is Kind.SKILL_BODY:
            is_typed = first.name in self._typed
            self._typed.discard(first.name)
        for label, guess in _parts_of(load.bundle, is_typed):
            self.events.append(Entry(label, load.place, guess, is_of_boot=first.kind not in SAID))

    def _note_agent_index(self, load: Load) -> None:
        """It comes in the system prompt. A block of the first boot says where its text is."""
        last = load.bundle.items[-1]
        if self._latest is None and items.is_agent_index(last.kind, last.name):
            for label, guess in _parts_of(items.bundle_of([last]), False):
                self.events.append(Entry(label, load.place, guess, is_of_boot=True))

    def _replace(self, load: Load, slot: str) -> None:
        """A new system prompt or tool list adds no block: it changes the boot."""
        which, key = (slot, load.written_late), load.bundle.key
        if self._slots.setdefault(which, key) != key:
            self._slots[which] = key
            is_prompt = load.bundle.items[0].kind is Kind.SYSTEM_PROMPT
            changes = self._latest.changes if self._latest and load.written_late else self._changes
            changes.setdefault(steps.Cause.SYSTEM if is_prompt else steps.Cause.TOOLS, "")


@functools.lru_cache(maxsize=256)
def _parts_of(bundle: Bundle, is_typed: bool) -> list[tuple[Label, Guess]]:
    texts: dict[Label, list[str]] = defaultdict(list)
    for item in bundle.items:
        if item.kind is Kind.FRAMING and texts:
            label = next(iter(texts))
        elif item.kind is Kind.SKILL_BODY:
            label = Label(
                Source.PUSH, note=timeline.TYPED_SKILL if is_typed else "skill", skill=item.name
            )
        else:
            label = timeline.label_of_item(Source.PUSH, item.kind, item.name, item.path, item.owner)
        texts[label].append(item.text)
    guesses = {label: guess_of("\n".join(parts), _AROUND_RESULT) for label, parts in texts.items()}
    # Items are priced by what one token of their block cost, so that needs a token.
    return [(label, replace(guess, low=max(1, guess.low))) for label, guess in guesses.items()]


def _media(images: int) -> Guess:
    return _IMAGE.times(images) if images else _OTHER_MEDIA


def _labels_of(call: Call) -> tuple[Label, Label]:
    """Its own and its result's. It counts toward a file only if it reads or writes that alone."""
    effects, command = call.effects(), name_of(call.command) if call.command else None
    files = {*effects.reads, *effects.writes}
    return _labels(call.tool, command, call.asks_for(), files.pop() if len(files) == 1 else None)


@functools.lru_cache(maxsize=1024)
def _labels(
    tool: str, command: str | None, asked: tuple[Kind, str] | None, file: str | None
) -> tuple[Label, Label]:
    kind, name = asked or (None, None)
    skill, agent = name if kind is Kind.SKILL else None, name if kind is Kind.AGENT else None
    about = tool, None, command and command[:_MAX_NAME_CHARS], items.server_of(tool), skill, agent
    return Label(Source.TOOL_INPUT, *about, file), Label(Source.TOOL_RESULT, *about, file)
