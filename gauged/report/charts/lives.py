"""Each memory's life as moments on a line: written, changed, and come back."""

from msgspec import Struct

from gauged.core.privacy import Own
from gauged.core.window import ms_of
from gauged.gauges.measures.memory_history import MemoryHistory


class Moment(Struct):
    at_ms: int
    route: Own
    """`written`, `changed`, `read`, or the channel of a reuse."""


class Life(Struct):
    path: str
    project: str | None
    status: Own
    exists: bool | None
    moments: list[Moment]
    returns: int
    """Sessions that it came back in. Each has one moment: its first read or reuse."""


def lives(history: MemoryHistory) -> list[Life]:
    """Those that came back most often first, then the newest."""
    found = []
    for row in history.rows:
        written = [Moment(ms_of(row.written_at), "written")] if row.written_at else []
        changed = [Moment(ms_of(v.at), "changed") for v in row.versions[1:] if v.at]
        back = [Moment(r.at_ms, r.route) for r in history.returns_of(row.path) if r.at_ms]
        if moments := written + changed + back:
            found.append(Life(row.path, row.project, row.status, row.exists, moments, row.returns))
    return sorted(found, key=lambda life: (-life.returns, -life.moments[0].at_ms))
