"""How the requests that carried a stretch of context paid for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gauged.facts import Reply

_NEW_STRETCH_MS = 3_600_000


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
    _total: int = -1

    def update(self, reply: Reply) -> None:
        self.finished |= reply.finished
        self.thought |= reply.thought
        if reply.usage and sum(reply.usage) > self._total:
            fresh, written, read, self.output = reply.usage
            self._total, self.size = sum(reply.usage), reply.context_tokens or 0
            # A request of several iterations reports their sum, and one of them is the context.
            scale = self.size / ((fresh + written + read) or 1)
            self.read, self.written = round(read * scale), round(written * scale)
            self.long_share = min(1.0, reply.long_cache_tokens / written) if written else 0.0


Carriage = tuple[int | None, str | None, float, float, float, float]
"""When, by which model, and how many times: fresh, written, written for an hour, and read."""


def carriage(requests: Sequence[Paid], start: float, end: float) -> Iterator[Carriage]:
    """Split the carrying of the tokens from `start` to `end` of the context.

    A cache holds a prefix: a request reads the first tokens, writes the next and sends the rest.
    A pause of an hour starts a new row, so that a resumed session's cost lands in the right week.
    """
    first: Paid | None = None
    last: Paid | None = None
    fresh = written = long = read = 0.0
    for request in requests:
        if not request.size:
            continue
        paused = last and (request.at_ms or 0) - (last.at_ms or 0) > _NEW_STRETCH_MS
        if first and (paused or request.model != first.model):
            yield first.at_ms, first.model, fresh, written, long, read
            first, fresh, written, long, read = None, 0.0, 0.0, 0.0, 0.0
        first, last = first or request, request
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
    if first:
        yield first.at_ms, first.model, fresh, written, long, read
