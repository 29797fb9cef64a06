"""How much a context grew between two requests, against the text that entered it meanwhile."""

from collections.abc import Iterator

from gauged.core.boots import BilledRequest
from gauged.core.steps import Compaction, Load, Prompt, Reply, Result, Step, Unrecorded
from gauged.core.tokens import Sample, pieces_of
from gauged.harnesses.reader import Notes

# Generous, as is a token for each character: only what no estimate could explain is left over.
_SLACK_TOKENS = 1000
_MAX_SAMPLES = 30
# Below this, what the harness wraps around a message outweighs the message.
_MIN_CHARS = 200
_MAX_CHARS = 20_000


class Growth:
    """Flags records of an unknown type where it grew by more than the known ones explain."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last: BilledRequest | None = None
        self._key: int | None = None
        self._explained = 0.0
        self._unknown: list[Unrecorded] = []

    def feed(self, step: Step) -> None:
        if isinstance(step, Reply):
            self._reply(step)
        elif isinstance(step, Prompt | Result):
            self._explained += float("inf") if step.has_media else len(step.text)
        elif isinstance(step, Load):
            self._explained += sum(len(item.text) for item in step.bundle.items)
        elif isinstance(step, Compaction):
            self._last = None
        elif isinstance(step, Unrecorded) and step.unknown_type:
            self._unknown.append(step)

    def _reply(self, reply: Reply) -> None:
        if self._last is None or reply.key != self._key:
            before = self._last
            if self._unknown and reply.bill and before and before.size and before.finished:
                grown = reply.bill.context_tokens - before.size - before.output
                if grown > self._explained + _SLACK_TOKENS:
                    for step in self._unknown:
                        self._notes.add("unexplained", step.unknown_type or "", step.place)
            self._last, self._key = BilledRequest(reply.at_ms, reply.model), reply.key
            self._explained, self._unknown = 0.0, []
        self._last.update(reply)


class Samples:
    """Gathers samples for the token fit."""

    def __init__(self, limit: int = _MAX_SAMPLES) -> None:
        self._limit = limit
        self._key: int | None = None
        self._last: BilledRequest | None = None
        self._between: list[str] = []
        self._chars = 0
        self._spoiled = False
        self._found: list[tuple[BilledRequest, BilledRequest, list[str]]] = []

    def feed(self, step: Step, own: bool) -> None:
        if len(self._found) >= self._limit and not isinstance(step, Reply):
            return
        if isinstance(step, Reply):
            self._reply(step, own)
        elif isinstance(step, Load):
            # A new system prompt or tool list replaces the old one, and adds nothing.
            self._add("" if step.slot else "\n".join(item.text for item in step.bundle.items))
        elif isinstance(step, Prompt | Result):
            # A new turn may drop the thinking of the last.
            thought = isinstance(step, Prompt) and self._last is not None and self._last.thought
            self._spoiled |= step.has_media or thought or not step.text
            self._add(step.text)
        elif isinstance(step, Compaction | Unrecorded):
            self._spoiled = True

    def found(self, session: int) -> Iterator[tuple[str, Sample]]:
        """Each sample, with its model."""
        for before, after, texts in self._found:
            text, grown = "\n".join(texts), after.size - before.size - before.output
            if after.model and before.size and 0 < grown < 4 * len(text):
                yield after.model, Sample(session, len(text), pieces_of(text, len(texts)), grown)

    def _add(self, text: str) -> None:
        self._chars += len(text)
        if text and self._chars <= _MAX_CHARS:
            self._between.append(text)

    def _reply(self, reply: Reply, own: bool) -> None:
        if reply.key != self._key or self._last is None:
            before, self._key = self._last, reply.key
            self._last = BilledRequest(reply.at_ms, reply.model)
            usable = own and not self._spoiled and _MIN_CHARS <= self._chars <= _MAX_CHARS
            # Without a stop reason, the earlier reply's output tokens are only a lower bound.
            if usable and before and before.finished and before.model == reply.model:
                self._found.append((before, self._last, self._between))
            self._between, self._chars, self._spoiled = [], 0, not own
        self._last.update(reply)
