"""How the requests that carried a stretch of context paid for it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gauged.core.prices import longer_than
from gauged.core.steps import Reply

_HOUR_MS = 3_600_000


@dataclass(slots=True)
class Paid:
    """One request of a context."""

    at_ms: int | None
    model: str | None
    size: int = 0
    read: int = 0
    written: int = 0
    long_share: float = 0.0
    output: int = 0
    finished: bool = False
    thought: bool = False
    fast: bool = False
    us_only: bool = False
    _total: int = -1

    def update(self, reply: Reply) -> None:
        self.finished |= reply.finished
        self.thought |= reply.thought
        if not (bill := reply.bill):
            return
        self.fast, self.us_only = self.fast or bill.fast, self.us_only or bill.us_only
        if sum(bill.usage) >= self._total:
            fresh, written, read, self.output = bill.usage
            self.model = reply.model or self.model
            self._total, self.size = sum(bill.usage), bill.context_tokens
            # A request of several iterations reports their sum, and one of them is the context.
            scale = self.size / ((fresh + written + read) or 1)
            self.read, self.written = round(read * scale), round(written * scale)
            self.long_share = bill.written_1h / written if written else 0.0

    @property
    def terms(self) -> "Terms":
        return self.model, self.fast, self.us_only, longer_than(self.size)


Terms = tuple[str | None, bool, bool, int]
Carriage = tuple[int | None, str | None, bool, bool, int, float, float, float, float]
"""When, on which terms, and how many times: fresh, written, written for an hour, and read."""


def carriage(requests: Sequence[Paid], start: float, end: float) -> Iterator[Carriage]:
    """Split the carrying of the tokens from `start` to `end` of the context.

    A cache holds a prefix: a request reads the first tokens, writes the next and sends the rest.
    Each hour of the clock has rows of its own, so that a cost lands in the right day and week.
    """
    sized = (request for request in requests if request.size)
    for _, alike in itertools.groupby(sized, lambda r: ((r.at_ms or 0) // _HOUR_MS, r.terms)):
        stretch = list(alike)
        fresh = written = long = read = 0.0
        for request in stretch:
            if request.read >= end:
                read += 1
                continue
            high = min(end, request.size)
            low = min(start, high - 1)
            was_read = min(1.0, max(0.0, (request.read - low) / (high - low)))
            cached = min(1.0, max(0.0, (request.read + request.written - low) / (high - low)))
            read += was_read
            long += (cached - was_read) * request.long_share
            written += (cached - was_read) * (1 - request.long_share)
            fresh += 1 - cached
        at_ms, terms = stretch[0].at_ms, stretch[0].terms
        yield at_ms, *terms, _short(fresh), _short(written), _short(long), _short(read)


def _short(times: float) -> float:
    """SQLite stores a small whole number in one byte and a fraction in eight."""
    return round(times) if abs(times - round(times)) < 1e-4 else round(times, 4)
