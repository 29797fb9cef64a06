"""The data of the charts over time: the size of a start, and each memory's life."""

import statistics
from collections import defaultdict
from datetime import date
from typing import Any

from msgspec import Struct

from gauged.advice.changes import markers
from gauged.core import words
from gauged.core.output import Column, Table, figure
from gauged.core.privacy import Own
from gauged.core.steps import Mode
from gauged.core.window import DAY_MS, Window, day_of, ms_of
from gauged.gauges import Fields, View
from gauged.gauges.measures.memory_flags import flagged
from gauged.gauges.measures.memory_history import MemoryHistory
from gauged.index.queries.starts import starts
from gauged.report.charts import axes

_AT_LEAST_DAYS = 56
_MOST_MARKERS = 12
_FLAG_PERCENT = 5


class Day(Struct):
    day: date
    mode: Own
    typical_tokens: int
    starts: int


def trend(view: View) -> Fields:
    """Over the window, or the eight weeks up to its end if that is longer."""
    wanted = view.scope.filter
    since_ms, until_ms = wanted.window
    earliest_ms = (until_ms or view.now_ms) - _AT_LEAST_DAYS * DAY_MS
    window = Window(since_ms and min(since_ms, earliest_ms), until_ms)
    sizes = defaultdict(list)
    widened = wanted._replace(window=window, session=None)
    for start in starts(view.db, window):
        # A proxy can report less usage than was said, and the size is then unknown.
        if start.is_in(widened) and (tokens := start.boot.tokens):
            sizes[day_of(start.at_ms), start.boot.mode].append(tokens)
    days = [Day(*key, round(statistics.median(found)), len(found)) for key, found in sizes.items()]
    changes = [marker for marker in markers(view, window) if marker.concerns(wanted.project)]
    return Fields(days=days, markers=changes)


def plotted(found: Fields) -> dict[str, Any]:
    """The axes, lines and markers of a `trend`. Empty if it has no day."""
    days, changes = found["days"], found["markers"]
    if not days:
        return {}
    by_size = sorted(changes, key=lambda m: (m.source == "noticed", -abs(m.predicted_tokens)))
    markers = sorted(by_size[:_MOST_MARKERS], key=lambda marker: marker.at)
    times = [ms_of(axes.noon_of(day.day)) for day in days]
    times += [ms_of(marker.at) for marker in markers]
    sizes = [day.typical_tokens for day in days]
    x = axes.days(min(times), max(times))
    series = {mode: [day for day in days if day.mode == mode] for mode in Mode}
    return {
        "x": x,
        "y": axes.amounts(min(sizes), max(sizes)),
        "series": {mode: some for mode, some in series.items() if some},
        "markers": markers,
        "flags": axes.apart([x.at(ms_of(marker.at)) for marker in markers], _FLAG_PERCENT),
        "left_out": len(changes) - len(markers),
    }


class Moment(Struct):
    at_ms: int
    route: Own
    """`written`, `changed`, `read`, or the channel of a reuse."""


class Life(Struct):
    path: str
    project: str | None
    exists: bool | None
    moments: list[Moment]
    returns: int
    """Sessions that it came back in. Each has one moment: its first read or reuse."""


def lives(view: View) -> Table:
    """The memories that came back most often first, then the newest."""
    found, history = [], view.once(MemoryHistory)
    for row in flagged(view):
        written = [Moment(ms_of(row.written_at), "written")] if row.written_at else []
        changed = [Moment(ms_of(v.at), "changed") for v in row.versions[1:] if v.at]
        back = [Moment(r.at_ms, r.route) for r in history.returns_of(row.path) if r.at_ms]
        if moments := written + changed + back:
            found.append(Life(row.path, row.project, row.exists, moments, row.returns))
    found.sort(key=lambda life: (-life.returns, -life.moments[0].at_ms))
    columns = [
        Column("memory", _name, about=lambda life: life.path),
        Column("timeline", lambda _: "", value=lambda life: life.moments[0].at_ms),
        figure("came back", lambda life: life.returns),
    ]
    return Table(found, columns, empty="No memory is on record.")


def _name(life: Life) -> str:
    return words.memory_name(life.path, life.project) + " (deleted)" * (life.exists is False)
