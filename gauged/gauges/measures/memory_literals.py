"""The uses of memories' literals, each with its line."""

from msgspec import Struct

from gauged.core.privacy import Own
from gauged.index import tables
from gauged.index.queries.trail import Line, Spot, Trail
from gauged.index.queries.view import View


class LiteralRow(Struct):
    path: str
    literal: str
    where: Own
    channel: Own
    """`pull` or `push`, or `unexplained` if no delivery of the memory is on record."""
    line: Line


def literal_rows(view: View) -> list[LiteralRow]:
    trail = Trail(view.db, view.stores)
    return [
        LiteralRow(
            use.name,
            use.literal,
            "tool input" if use.in_tool_input else "reply",
            use.channel,
            trail.line(Spot(use.at_ms, session, use.place)),
        )
        for session, use in view.scope.facts(tables.LiteralUse)
    ]
