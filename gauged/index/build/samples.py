"""Samples for the token fit: text that entered a context, against how much the context grew."""

from collections.abc import Iterator

from gauged.core.boots import BilledRequest
from gauged.core.steps import Compaction, Load, Prompt, Reply, Result, Step, Unrecorded
from gauged.core.tokens import Sample, pieces_of

MAX_PER_CONTEXT = 30
# Below this, what the harness wraps around a message outweighs the message.
_MIN_CHARS = 200
_MAX_CHARS = 20_000


class Samples:
    def __init__(self, limit: int = MAX_PER_CONTEXT) -> None:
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
            before, self._key, self._last = (
                self._last,
                reply.key,
                BilledRequest(reply.at_ms, reply.model),
            )
            # Without a stop reason, the earlier reply's output tokens are only a lower bound.
            usable = (
                before and before.finished and before.model == reply.model and not self._spoiled
            )
            if before and usable and own and _MIN_CHARS <= self._chars <= _MAX_CHARS:
                self._found.append((before, self._last, self._between))
            self._between, self._chars, self._spoiled = [], 0, not own
        self._last.update(reply)
