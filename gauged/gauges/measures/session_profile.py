"""One session: how its context grew, what changed it, its subagents and its costliest blocks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core.privacy import Own
from gauged.core.timeline import Context, Source
from gauged.core.window import moment_of
from gauged.gauges.measures.stacks import Frame, frames_of
from gauged.index import tables
from gauged.index.queries import profile
from gauged.index.queries.profile import Amount, PricedBlock
from gauged.index.queries.sessions import parent_of
from gauged.index.queries.trail import Line, Spot, Trail, about
from gauged.index.queries.view import View
from gauged.index.timelines import timeline_of

_JUMP_TOKENS, _JUMP_SHARE = 2000, 0.05


class Point(Struct):
    request: int
    """Counted from 1, among the session's own requests in its main context."""
    at: datetime | None
    tokens: int
    by_source: dict[Own, int]


class Event(Struct):
    request: int
    """The request that it came before, or for a rewrite that made it."""
    what: Own
    """`compaction`, `rewind`, `clearing`, `rewrite`, or a large `unexplained` jump."""
    place: int
    cause: Own | None = None
    tokens: int | None = None


class SubagentRow(Struct):
    id: str
    type: str | None
    started_at: datetime | None
    requests: int
    carried: int
    dollars: float | None
    unpriced: int
    place: int


class BlockRow(Struct):
    source: Own
    frames: list[Frame]
    """What it is: its tool, its command, its file."""
    subagent: str | None
    tokens: int
    request: int
    """The first of its context that carried it, counted from 1."""
    requests: int
    carried: int
    dollars: float | None
    unpriced: int
    line: Line


class SessionProfile(Struct):
    growth: list[Point]
    events: list[Event]
    subagents: list[SubagentRow]
    blocks: list[BlockRow]
    """The costliest first."""
    blocks_in_all: int
    fork_of: str | None = None


def session_profile(view: View, most_blocks: int) -> SessionProfile:
    found = SessionProfile([], [], [], [], 0)
    blocks: list[PricedBlock] = []
    subagents: dict[int, list[PricedBlock]] = defaultdict(list)
    for session in profile.sessions_of(view):
        found.fork_of = parent_of(view.db, session)
        for context in timeline_of(view.db, session):
            own = profile.blocks_of_context(view, session, context, lambda _: True)
            blocks += own
            if context.number:
                subagents[context.number] += own
            elif not context.is_aside:
                found.growth = list(_growth(view, context))
                shown = {point.request for point in found.growth}
                last = len(context.requests)
                found.events = [e for e in _events(view, context) if min(e.request, last) in shown]
    found.subagents = [_subagent(view, own) for own in subagents.values() if own]
    found.subagents.sort(key=lambda row: (-(row.dollars or 0), -row.carried))
    found.blocks, found.blocks_in_all = costliest(view, blocks, most_blocks), len(blocks)
    return found


def costliest(
    view: View, blocks: list[PricedBlock], most: int, trail: Trail | None = None
) -> list[BlockRow]:
    """With a `trail`, their lines will say what they begin with, once it is filled."""
    blocks = sorted(blocks, key=lambda one: (-(one.amount.dollars or 0), -one.amount.tokens))
    pick = about() if trail else None
    trail = trail or Trail(view.db, view.stores)
    rows = []
    for session, context, block, amount in blocks[:most]:
        at_ms = context.requests[min(block.first, len(context.requests) - 1)].at_ms
        carriers = context.requests[block.first : block.until]
        rows.append(
            BlockRow(
                source=block.label.source.value,
                frames=frames_of(block.label),
                subagent=context.agent or None,
                tokens=block.tokens or block.output,
                request=(block.first if carriers else block.made_by or 0) + 1,
                requests=sum(view.scope.holds(request.at_ms) for request in carriers),
                carried=amount.tokens,
                dollars=amount.dollars,
                unpriced=amount.unpriced,
                line=trail.line(Spot(at_ms, session, block.place), pick),
            )
        )
    return rows


def _growth(view: View, context: Context) -> Iterator[Point]:
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    for block in context.blocks:
        changes[block.first][block.label.source] += block.tokens
        changes[block.until][block.label.source] -= block.tokens
    held: Counter[str] = Counter()
    for number, request in enumerate(context.requests):
        held.update(changes[number])
        if view.scope.holds(request.at_ms):
            by_source = {source.value: held[source] for source in Source if held[source]}
            yield Point(number + 1, moment_of(request.at_ms), request.size, by_source)


def _events(view: View, context: Context) -> list[Event]:
    numbers = {request.place: number for number, request in enumerate(context.requests, 1)}
    events = [Event(mark.request + 1, mark.what, mark.place) for mark in context.marks]
    for _, row in view.scope.facts(tables.Rewrite, context=0):
        events.append(Event(numbers[row.place], "rewrite", row.place, row.cause, row.tokens))
    for block in context.blocks:
        if block.label.source is Source.UNEXPLAINED and block.is_new and block.first < block.until:
            least = max(_JUMP_TOKENS, _JUMP_SHARE * context.requests[block.first].size)
            if abs(block.tokens) > least:
                events.append(
                    Event(block.first + 1, "unexplained", block.place, None, block.tokens)
                )
    return sorted(events, key=lambda event: event.request)


def _subagent(view: View, blocks: list[PricedBlock]) -> SubagentRow:
    whole, contexts = Amount(), {id(one.context): one.context for one in blocks}
    for one in blocks:
        whole.add(one.amount)
    made = {r.place: r for c in contexts.values() for r in c.requests if view.scope.holds(r.at_ms)}
    _, context, first, _ = blocks[0]
    began = moment_of(made[min(made)].at_ms)
    figures = len(made), whole.tokens, whole.dollars, whole.unpriced
    return SubagentRow(context.agent, context.agent_type, began, *figures, first.place)
