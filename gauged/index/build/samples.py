"""Samples for the token fit: text that entered a context, against how much the context grew."""

from collections.abc import Iterator

from gauged.core import steps
from gauged.core.requests import BilledRequest
from gauged.core.steps import Load, Prompt, Reply, Result, Step
from gauged.core.tokens import Pieces, Sample, pieces_of

_MAX_SAMPLES = 30
# Below this, what the harness wraps around a message outweighs the message.
_MIN_CHARS = 200
_MAX_CHARS = 20_000
_SPOILERS = (steps.Compaction, steps.Unrecorded, steps.Rewind, steps.Cleared)


class Samples:
    def __init__(self, limit: int = _MAX_SAMPLES) -> None:
        self.has_room = True
        self._limit = limit
        self._last: BilledRequest | None = None
        self._between: list[str] = []
        self._chars = 0
        self._spoiled = False
        self._found: list[tuple[BilledRequest, BilledRequest, int, Pieces]] = []

    def feed(self, step: Step, request: BilledRequest | None) -> None:
        """Call it only while it `has_room`."""
        if isinstance(step, Reply):
            if request and request is not self._last:
                self._request(request)
        elif isinstance(step, (Result, Prompt)):
            # A new turn may drop the thinking of the last.
            thought = isinstance(step, Prompt) and self._last is not None and self._last.thought
            self._spoiled |= step.has_media or thought or not step.text
            self._add(step.text)
        elif isinstance(step, Load):
            # A new system prompt or tool list replaces the old one, and adds nothing.
            if self._last and not step.slot:
                self._add("\n".join(item.text for item in step.bundle.items))
        elif isinstance(step, _SPOILERS):
            self._spoiled = True

    def found(self, session: int) -> Iterator[tuple[str, Sample]]:
        """Each sample, with its model."""
        for before, after, chars, pieces in self._found:
            grown = after.size - before.size - before.output
            if after.model and before.size and 0 < grown < 4 * chars:
                yield after.model, Sample(session, chars, pieces, grown)

    def _add(self, text: str) -> None:
        self._chars += len(text)
        if text and self._chars <= _MAX_CHARS:
            self._between.append(text)

    def _request(self, request: BilledRequest) -> None:
        before, self._last = self._last, request
        usable = request.own and not self._spoiled and _MIN_CHARS <= self._chars <= _MAX_CHARS
        # Without a stop reason, the earlier reply's output tokens are only a lower bound.
        if usable and before and before.finished and before.model == request.model:
            text = "\n".join(self._between)
            self._found.append((before, request, len(text), pieces_of(text, len(self._between))))
            self.has_room = len(self._found) < self._limit
        self._between, self._chars, self._spoiled = [], 0, not request.own
