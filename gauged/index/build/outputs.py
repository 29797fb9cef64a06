"""Sharing a request's output tokens among its thinking, its text and its calls."""

from collections.abc import Iterable

from gauged.core.requests import BilledRequest
from gauged.core.timeline import MORE, Label, Source
from gauged.core.tokens import Guess, scale_of, share, summed
from gauged.index.build.entries import Entry

# The guess at a short reply is mostly its framing, and errs otherwise than that at a long one.
_SHORT_TOKENS = 200
# The weight of the guesses themselves, against the replies that show how wrong they are.
_PRIOR_TOKENS = 50.0
_THINKING = Source.THINKING


class Outputs:
    """Thinking is what the rest leaves over, so replies without any correct the rest's guess."""

    def __init__(self) -> None:
        self._real, self._guessed = [_PRIOR_TOKENS] * 2, [_PRIOR_TOKENS] * 2
        """Of the long replies so far, and of the short ones."""

    def learn(self, requests: Iterable[BilledRequest]) -> None:
        for request in requests:
            if request.finished and request.parts and not request.thought:
                whole = summed(_guesses(request))
                if whole.low <= request.output <= whole.high:
                    self._real[whole.tokens < _SHORT_TOKENS] += request.output
                    self._guessed[whole.tokens < _SHORT_TOKENS] += whole.tokens

    def share_out(self, request: BilledRequest) -> tuple[list[Entry], Entry | None]:
        """Its entries, sized. The last can be for output that no part of the reply accounts for."""
        entries: list[Entry] = list(request.parts.values())
        guesses, output = _guesses(request), request.output
        whole = summed(guesses)
        is_size = request.finished and output >= whole.low
        if not is_size:
            guesses = [Guess(guess.tokens * output / whole.tokens, 0, output) for guess in guesses]
        elif request.thought:
            guesses = self._beside_thinking(request, entries, guesses)
        tokens, unseen = share(output, guesses), None
        if (rest := output - sum(tokens)) > 0 or not entries:
            label = Label(Source.UNEXPLAINED, note=MORE)
            entries.append(unseen := Entry(label, request.place, Guess(0, 0, 0)))
            tokens.append(rest)
        for entry, part in zip(entries, tokens, strict=True):
            entry.output = part
            if is_size:
                # What the model wrote comes back to it with a little more or less around it.
                slack = part / 50 + 10
                entry.guess = Guess(part, part - slack if part > slack else 0, part + slack)
                entry.is_measured = True
        return entries, unseen

    def _beside_thinking(
        self, request: BilledRequest, entries: list[Entry], guesses: list[Guess]
    ) -> list[Guess]:
        pairs = [
            (one.label[0] is _THINKING, guess) for one, guess in zip(entries, guesses, strict=True)
        ]
        thought = sum([guess.tokens for thinks, guess in pairs if thinks])
        shown = sum([guess.tokens for thinks, guess in pairs if not thinks])
        if (counted := request.bill.thinking if request.bill else 0) and shown:
            scales = {True: counted / thought, False: (request.output - counted) / shown}
            return [Guess(guess.tokens * scales[t], 0, request.output) for t, guess in pairs]
        scale = self._real[shown < _SHORT_TOKENS] / self._guessed[shown < _SHORT_TOKENS]
        return [
            Guess(g.tokens, g.low, max(g.high, request.output))
            if thinks
            else Guess(min(max(g.low, g.tokens * scale), g.high), g.low, g.high)
            for thinks, g in pairs
        ]


def _guesses(request: BilledRequest) -> list[Guess]:
    if (scale := scale_of(request.model)) == 1:
        return [entry.guess for entry in request.parts.values()]
    return [entry.guess.times(scale) for entry in request.parts.values()]
