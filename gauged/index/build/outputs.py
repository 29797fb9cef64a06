"""Sharing a request's output tokens among its thinking, its text and its calls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gauged.core.requests import BilledRequest
from gauged.core.timeline import MORE, Label, Source
from gauged.core.tokens import Guess, scale_of, share
from gauged.index.build.entries import Entry, Event

# The guess at a short reply is mostly its framing, and errs otherwise than that at a long one.
_SHORT_TOKENS = 200
# The weight of the guesses themselves, against the replies that show how wrong they are.
_PRIOR_TOKENS = 50.0


class Part(NamedTuple):
    tokens: int
    is_size: bool
    """The reply's output is wholly on record, so this is also its size in the context."""


class Outputs:
    def __init__(self, events: Sequence[Event]) -> None:
        self._entries: dict[BilledRequest, list[Entry]] = defaultdict(list)
        for event in events:
            if isinstance(event, Entry) and event.made_by:
                self._entries[event.made_by].append(event)
        self._parts: dict[int, Part] = {}
        """By the id of an entry."""
        # Thinking is what the rest leaves over, so replies without any correct the rest's guess.
        self._real = dict.fromkeys((True, False), _PRIOR_TOKENS)
        self._guessed = dict.fromkeys((True, False), _PRIOR_TOKENS)
        for request in self._entries:
            guesses = self._guesses(request)
            tokens, low, high = map(sum, zip(*guesses, strict=True))
            if request.finished and not request.thought and low <= request.output <= high:
                self._real[tokens < _SHORT_TOKENS] += request.output
                self._guessed[tokens < _SHORT_TOKENS] += tokens

    def of(self, entry: Entry) -> Part | None:
        return self._parts.get(id(entry))

    def share_out(self, request: BilledRequest) -> Entry | None:
        """Return an entry for the output that no part of the reply can account for."""
        entries, guesses, output = self._entries[request], self._guesses(request), request.output
        is_size = request.finished and output >= sum(guess.low for guess in guesses)
        if not is_size:
            whole = sum(guess.tokens for guess in guesses)
            guesses = [Guess(guess.tokens * output / whole, 0, output) for guess in guesses]
        elif request.thought:
            guesses = self._beside_thinking(request, guesses)
        tokens = share(output, guesses)
        unseen = None
        if output > sum(tokens) or not entries:
            label = Label(Source.UNEXPLAINED, note=MORE)
            entries.append(unseen := Entry(label, request.place, Guess(0, 0, 0), made_by=request))
            tokens.append(output - sum(tokens))
        self._parts |= {id(e): Part(n, is_size) for e, n in zip(entries, tokens, strict=True)}
        return unseen

    def _guesses(self, request: BilledRequest) -> list[Guess]:
        return [entry.guess.times(scale_of(request.model)) for entry in self._entries[request]]

    def _beside_thinking(self, request: BilledRequest, guesses: list[Guess]) -> list[Guess]:
        thinks = [entry.label.source is Source.THINKING for entry in self._entries[request]]
        pairs = list(zip(thinks, guesses, strict=True))
        thought, shown = (sum(g.tokens for t, g in pairs if t is kind) for kind in (True, False))
        if (counted := request.bill.thinking if request.bill else 0) and shown:
            scales = {True: counted / thought, False: (request.output - counted) / shown}
            return [Guess(guess.tokens * scales[t], 0, request.output) for t, guess in pairs]
        scale = self._real[shown < _SHORT_TOKENS] / self._guessed[shown < _SHORT_TOKENS]
        return [
            g._replace(high=max(g.high, request.output))
            if t
            else g._replace(tokens=min(max(g.low, g.tokens * scale), g.high))
            for t, g in pairs
        ]
