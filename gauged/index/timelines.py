"""A session's timeline as the index stores it: packed a page at a time, and rolled up by label."""

import sqlite3
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from gauged.core.steps import UNKNOWN
from gauged.core.timeline import HELD, Block, Context, Label, Mark, Request, Source
from gauged.evidence import segments

Rolled = list[
    tuple[
        tuple[Source, str | None, str | None, str | None, str | None, str | None, str | None],
        list[int],
    ]
]
"""A rollup: each label without its file, and the figures of what it was charged."""


class Piece(Struct, array_like=True):
    """What one page added to a context. It never changes: a session that grows adds more."""

    number: int
    agent: str
    agent_type: str | None
    requests: list[Request]
    blocks: list[Block]
    marks: list[Mark]
    left: list[tuple[int, int]]
    """Blocks of earlier pieces, by their numbers, each with its `until`."""
    asides: list[tuple[Label, Request, int]]
    """The requests that are no turn, each with its output."""


_PIECE = msgspec.msgpack.Decoder(Piece)
ROLLED = msgspec.msgpack.Decoder(Rolled)


def packed(piece: Piece) -> bytes:
    return segments.compress(msgspec.msgpack.encode(piece))


def timeline_of(db: sqlite3.Connection, session: int, naming: str = "") -> list[Context]:
    """Empty for a session that could not be read, or if no label can hold the text `naming`."""
    rows = db.execute("SELECT packed FROM timelines WHERE session = ? ORDER BY number", (session,))
    pieces = [segments.decompress(piece) for (piece,) in rows]
    if naming and not any(naming.encode().lower() in piece.lower() for piece in pieces):
        return []
    return _joined([_PIECE.decode(piece) for piece in pieces])


def _joined(pieces: Sequence[Piece]) -> list[Context]:
    contexts: dict[tuple[str, bool], Context] = {}
    for piece in pieces:
        context, aside = (
            contexts.setdefault(
                (piece.agent, is_aside),
                Context(piece.number, piece.agent, piece.agent_type, is_aside),
            )
            for is_aside in (False, True)
        )
        context.requests += piece.requests
        context.blocks += piece.blocks
        context.marks += piece.marks
        for number, until in piece.left:
            context.blocks[number].until = until
        for label, request, output in piece.asides:
            at = len(aside.requests)
            aside.blocks.append(
                Block(label, request.place, 0, request.size, at, at + 1, True, at, output)
            )
            aside.requests.append(request)
    for context in contexts.values():
        for block in context.blocks:
            if block.until == HELD:
                block.until = len(context.requests)
    return [context for _, context in sorted(contexts.items()) if context.blocks]


def runs_as(context: int, agent_type: str | None) -> str | None:
    """The type of a subagent. None for the main context."""
    return (agent_type or UNKNOWN) if context else None
