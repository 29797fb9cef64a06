"""How has the size of a start moved from day to day, and what changed meanwhile?"""

import statistics
from collections import defaultdict
from datetime import date

from msgspec import Struct

from gauged.advice.changes.measure import Marker, markers
from gauged.core.privacy import Own
from gauged.core.window import DAY_MS, Window, day_of
from gauged.index.queries.contents import Contents
from gauged.index.queries.starts import boot_tokens, starts
from gauged.index.scope import Filter

_AT_LEAST_DAYS = 56


class Day(Struct):
    day: date
    mode: Own
    typical_tokens: int
    starts: int


class Trend(Struct):
    days: list[Day]
    markers: list[Marker]


def trend(contents: Contents, wanted: Filter, now_ms: int) -> Trend:
    """Over the window, or the eight weeks up to its end if that is longer."""
    since_ms, until_ms = wanted.window
    window = Window(
        since_ms and min(since_ms, (until_ms or now_ms) - _AT_LEAST_DAYS * DAY_MS), until_ms
    )
    sizes = defaultdict(list)
    widened = wanted._replace(window=window, session=None)
    for start in starts(contents.db, window):
        # A proxy can report less usage than was said, and the size is then unknown.
        if start.is_in(widened) and (tokens := boot_tokens(contents, start.boot, start.bundles)):
            sizes[day_of(start.at_ms), start.boot.mode].append(tokens)
    return Trend(
        [Day(*key, round(statistics.median(found)), len(found)) for key, found in sizes.items()],
        [m for m in markers(contents, window) if m.concerns(wanted.project)],
    )
