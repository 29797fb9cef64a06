"""What the dashboard's pages of a conversation and of one transcript line show."""

from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.timeline import BOOT
from gauged.gauges.measures.session_profile import BlockRow, costliest
from gauged.index import tables
from gauged.index.queries import profile, trail
from gauged.index.queries.boots import number_of_boot
from gauged.index.queries.conversation import Conversation, Thread, Turn
from gauged.index.queries.trail import Line, Spot, Trail
from gauged.index.queries.view import View

_MOST_CHARS = 200_000
_TURNS_PER_PAGE = 300


class LinePage(NamedTuple):
    line: Line
    blocks: list[BlockRow]
    """Those that it put into a context."""
    call: Line | None
    """For a result, the line that asked for it."""
    chars_left_out: int
    boot: int | None
    """The number of the boot that it gives the size of."""


def line_page(view: View, place: int) -> LinePage:
    """`view` is of one session."""
    session, lines = next(iter(view.scope.sessions)), Trail(view.db, view.stores)
    blocks = profile.blocks_of_sessions(view, [session], lambda block: block.place == place)
    call_place = max((one.block.call_place for one in blocks), default=0)
    line = lines.line(Spot(None, session, place), trail.whole)
    call = lines.line(Spot(None, session, call_place), trail.whole) if call_place else None
    lines.fill()
    if line.says is None:
        raise GaugedError("The session's transcripts have no such line, or it cannot be read.")
    left_out, line.says = len(line.says[_MOST_CHARS:]), line.says[:_MOST_CHARS]
    boots = (
        number_of_boot(view.scope, request.boot)
        for _, context, block, _ in blocks
        if block.label == BOOT
        for _, request in view.scope.facts(
            tables.Request, place=context.requests[block.first].place
        )
    )
    return LinePage(line, costliest(view, blocks, len(blocks)), call, left_out, next(boots, None))


class ConversationPage(NamedTuple):
    turns: list[tuple[Thread, Turn]]
    found: Turn | None
    number: int
    pages: int
    earlier: int | None
    later: int | None
    """With `earlier`: a place on the page before, and on the next."""


def conversation_page(conversation: Conversation, place: int) -> ConversationPage:
    """The page with the turn at this place or nearest to it. Without a place, the first."""
    turns = [(thread, turn) for thread in conversation.threads for turn in thread.turns]
    there = [n for n, (_, turn) in enumerate(turns) if place in (turn.place, turn.result_place)]
    if place and turns and not there:
        # A line of thinking, or of what was loaded, is no turn. The one after it wins a tie.
        there = [min(range(len(turns)), key=lambda n: (abs(turns[n][1].place - place), -n))]
    # One line can give several turns, and the last of them says which page is meant.
    number = there[-1] // _TURNS_PER_PAGE if there else 0
    start, end = number * _TURNS_PER_PAGE, (number + 1) * _TURNS_PER_PAGE
    return ConversationPage(
        turns[start:end],
        turns[max(start, there[0])][1] if there else None,
        number + 1,
        -(-len(turns) // _TURNS_PER_PAGE),
        turns[start - _TURNS_PER_PAGE][1].place if start else None,
        turns[end][1].place if end < len(turns) else None,
    )
