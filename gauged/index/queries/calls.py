"""What tool calls ran and changed, and what a session had been told just before."""

from typing import NamedTuple

from gauged.core.timeline import TYPED_SKILL, Source
from gauged.index import tables
from gauged.index.queries.trail import Spot
from gauged.index.scope import IN_WINDOW, Scope
from gauged.index.timelines import timeline_of

_CALLS = """SELECT session, number, place, context, ifnull(at_ms, 0), tool, failed,
    ifnull(command, ''), ifnull(writes, ''), ifnull(removes, '')
FROM calls LEFT JOIN call_inputs USING (session, number)"""


class CallRow(NamedTuple):
    session: int
    number: int
    place: int
    context: int
    at_ms: int
    tool: str
    failed: bool | None
    command: str
    writes: str
    removes: str

    @property
    def spot(self) -> Spot:
        return Spot(self.at_ms or None, self.session, self.place)


class Said(NamedTuple):
    """A block that can ask for something."""

    by: str
    """`user`, `typed skill`, `skill` or `agent`."""
    context: int
    spot: Spot
    """With the time of the first request that carried it."""


def calls_of(scope: Scope, session: int) -> list[CallRow]:
    """Those in the window, oldest first."""
    query = f"{_CALLS} WHERE session = :id AND {IN_WINDOW} ORDER BY 5, 3"
    return scope.select(CallRow, query, id=session)


def commands_holding(scope: Scope, text: str, project: str | None, since_ms: int) -> list[CallRow]:
    """The commands and writes in a project that did not fail, in all history since then."""
    return scope.select(
        CallRow,
        f"{_CALLS} WHERE session IN (SELECT session FROM sessions WHERE project IS :folder"
        " AND ended_ms >= :at) AND at_ms > :at AND NOT failed AND instr(command || writes, :text)"
        " AND (session, number) NOT IN (SELECT session, number FROM complaints)",
        text=text,
        folder=project,
        at=since_ms,
    )


def complaints_in(scope: Scope, session: int) -> list[tables.Complaint]:
    rows = scope.rows("SELECT * FROM complaints WHERE session = :id", id=session)
    return [tables.Complaint(*fields) for _, *fields in rows]


def paths_read(scope: Scope, session: int) -> list[tuple[str, int, int | None]]:
    """Those in the window, each with the place and time of its first read."""
    query = "SELECT path, place, min(at_ms) FROM reads WHERE session = :id AND path NOT NULL"
    return scope.rows(f"{query} AND {IN_WINDOW} GROUP BY 1", id=session)


def names_used(scope: Scope, session: int) -> list[tuple[str, int, int | None]]:
    """Like `paths_read`, for skills and agents."""
    query = "SELECT name, place, min(at_ms) FROM uses WHERE session = :id"
    return scope.rows(f"{query} AND {IN_WINDOW} GROUP BY 1", id=session)


def said_in(scope: Scope, session: int) -> list[Said]:
    """The user's prompts, the replies to them and the bodies of skills, oldest first."""
    found = []
    for context in timeline_of(scope.db, session):
        for block in context.blocks if not context.is_aside else ():
            label, by = block.label, None
            if label.source is Source.PUSH and label.skill:
                by = TYPED_SKILL if label.note == TYPED_SKILL else "skill"
            elif not context.number and label.source in (Source.PROMPT, Source.REPLY):
                by = "user" if label.source is Source.PROMPT else "agent"
            if by and block.first < len(context.requests):
                spot = Spot(context.requests[block.first].at_ms, session, block.place)
                found.append(Said(by, context.number, spot))
    return sorted(found, key=lambda one: (one.spot.at_ms or 0, one.spot.place))
