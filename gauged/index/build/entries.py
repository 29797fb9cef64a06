"""What entered one context, in order, each thing with a guess at its size. No text is kept."""

import functools
from collections import defaultdict
from typing import NamedTuple

from gauged.core import items, steps, timeline
from gauged.core.requests import BilledRequest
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
from gauged.core.text import key_of
from gauged.core.timeline import Label, Source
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
}


class Entry(NamedTuple):
    label: Label
    place: int
    guess: Guess
    call_place: int = 0
    call_id: str | None = None
    """For a result, with `call_place`."""
    made_by: BilledRequest | None = None
    is_of_boot: bool = False
    """It is part of the boot, if it comes before the context's first request."""


class Clearing(NamedTuple):
    place: int
    stand_ins: dict[str, Guess]
    """By call, what is left of each result."""


Event = Entry | BilledRequest | Clearing | steps.Compaction | steps.Rewind | steps.Unrecorded


class Entries:
    """Feed it every step of a context, also those that a fork copied."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._parts: dict[BilledRequest, set[int]] = {}
        """What each reply is known to hold. A second copy of its lines adds nothing."""
        self._labels: dict[Call, Label] = {}
        self._delegations: dict[str | None, Label] = {}
        self._typed: set[str] = set()
        self._slots: dict[tuple[str, bool], int] = {}
        self._changes: dict[steps.Cause, str] = {}
        self._latest: BilledRequest | None = None

    def feed(self, step: Step, request: BilledRequest | None) -> None:
        if step.place < 0:
            return
        if request and request not in self._parts:
            self._parts[request] = set()
            self.events.append(request)
            if isinstance(step, Reply):
                request.changes = self._changes | request.changes
                self._latest, self._changes = request, {}
        if request and isinstance(step, Reply):
            self._reply(step, request)
        elif isinstance(step, Result):
            self._result(step)
        elif isinstance(step, Prompt):
            self._prompt(step)
        elif isinstance(step, Load):
            self._load(step)
        elif isinstance(step, steps.TypedSkill) and step.agent == steps.MAIN:
            self._typed.add(step.name)
        elif isinstance(step, steps.Cleared):
            left = {id_: guess_of(text, _AROUND_RESULT) for id_, text in step.replacements.items()}
            self.events.append(Clearing(step.place, left))
        elif isinstance(step, steps.Unrecorded) and step.most_tokens:
            tokens, _, high = guess_of(step.known_text, step.most_tokens / 4)
            label = Label(Source.PUSH, note=step.name.replace("_", " "), file=step.path)
            self.events.append(
                Entry(label, step.place, Guess(tokens, 0, high + step.most_tokens), is_of_boot=True)
            )
        elif isinstance(step, steps.Compaction | steps.Rewind | steps.Unrecorded):
            self.events.append(step)

    def _reply(self, reply: Reply, request: BilledRequest) -> None:
        parts = []
        if reply.thought:
            # Thinking is often recorded only in part, or as a summary.
            tokens = reply.thinking_chars / _THINKING_CHARS_PER_TOKEN + _AROUND_TEXT
            guess = Guess(tokens, 0, 10 * tokens + 2000)
            parts.append((key_of(reply.thinking_chars), Label(Source.THINKING), guess))
        parts += [(key_of(t), Label(Source.REPLY), guess_of(t, _AROUND_TEXT)) for t in reply.texts]
        for call in reply.calls:
            if not call.is_repeat:
                label = self._labels[call] = label_of(call)
                parts.append((key_of(call.id), label, guess_of(call.input_text(), _AROUND_CALL)))
        seen = self._parts[request]
        self.events += [
            Entry(label, reply.place, guess, made_by=request)
            for key, label, guess in parts
            if key not in seen
        ]
        seen.update(key for key, _, _ in parts)

    def _result(self, result: Result) -> None:
        call, label = result.call, Label(Source.TOOL_RESULT)
        if result.loads_tools():
            label = label._replace(note=timeline.TOOL_SCHEMAS)
        if call:
            label = self._labels.pop(call, label)._replace(source=label.source, note=label.note)
            if call.action is Action.DELEGATE and (agent := result.outcome().agent):
                self._delegations[agent] = label._replace(source=Source.PUSH)
        guess = guess_of(result.text, _AROUND_RESULT).plus(
            _media(result.has_media, result.images())
        )
        self.events.append(
            Entry(label, result.place, guess, call.place if call else 0, result.call_id)
        )

    def _prompt(self, prompt: Prompt) -> None:
        notice = Label(Source.PUSH, note="background task" if prompt.from_agent else "notice")
        label = notice if prompt.from_agent else _PROMPTS.get(prompt.source, notice)
        guess = guess_of(prompt.text, _AROUND_TEXT).plus(_media(prompt.has_media, prompt.images))
        self.events.append(
            Entry(self._delegations.get(prompt.from_agent, label), prompt.place, guess)
        )

    def _load(self, load: Load) -> None:
        if load.slot:
            self._replace(load, load.slot)
            return
        first, is_typed = load.bundle.items[0], False
        if first.kind is Kind.SKILL_BODY:
            is_typed = first.name in self._typed
            self._typed.discard(first.name)
        for label, guess in _parts_of(load.bundle, is_typed):
            self.events.append(Entry(label, load.place, guess, is_of_boot=first.kind not in SAID))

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
    return [(label, guess._replace(low=max(1, guess.low))) for label, guess in guesses.items()]


def _media(has_any: bool, images: int) -> Guess | None:
    return _IMAGE.times(images) if images else _OTHER_MEDIA if has_any else None


def label_of(call: Call) -> Label:
    """A call counts toward a file only if it reads or writes that one alone."""
    kind, name = call.asks_for() or (None, None)
    effects, command = call.effects(), name_of(call.command) if call.command else None
    files = {*effects.reads, *effects.writes}
    return Label(
        Source.TOOL_INPUT,
        call.tool,
        command=command and command[:_MAX_NAME_CHARS],
        server=items.server_of(call.tool),
        skill=name if kind is Kind.SKILL else None,
        agent=name if kind is Kind.AGENT else None,
        file=files.pop() if len(files) == 1 else None,
    )
