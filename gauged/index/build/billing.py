"""How the requests that carried a stretch of context paid for it."""

import itertools
from collections.abc import Iterator, Sequence

from gauged.core.boots import BilledRequest
from gauged.core.prices import longer_than

_HOUR_MS = 3_600_000


Stretch = tuple[int | None, str | None, bool, bool, int, float, float, float, float]
"""Time, price terms, and how often the tokens were fresh, written, written for 1h and read."""


def stretches(requests: Sequence[BilledRequest], start: float, end: float) -> Iterator[Stretch]:
    """How these requests paid for the context's tokens from `start` to `end`.

    A cache holds a prefix: a request reads the first tokens, writes the next and sends the rest.
    Each hour of the clock has rows of its own, so that a cost lands in the right day and week.
    """
    sized = (request for request in requests if request.size)
    for _, alike in itertools.groupby(sized, lambda r: ((r.at_ms or 0) // _HOUR_MS, _terms(r))):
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
        at_ms, terms = stretch[0].at_ms, _terms(stretch[0])
        yield at_ms, *terms, _short(fresh), _short(written), _short(long), _short(read)


def _terms(request: BilledRequest) -> tuple[str | None, bool, bool, int]:
    return request.model, request.fast, request.us_only, longer_than(request.size)


def _short(times: float) -> float:
    """SQLite stores a small whole number in one byte and a fraction in eight."""
    return round(times) if abs(times - round(times)) < 1e-4 else round(times, 4)
