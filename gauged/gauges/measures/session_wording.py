"""A session's profile in words and tables, for the terminal and the dashboard."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from gauged.core import words
from gauged.core.output import (
    BLANK,
    AlignedGrid,
    Block,
    Column,
    Line,
    Paragraph,
    Table,
    figure,
    priced_column,
)
from gauged.core.timeline import Source
from gauged.gauges.measures.session_profile import BlockRow, Event, Point, SessionProfile
from gauged.gauges.measures.stacks import SOURCE_NAMES

_STEPS = 12
_BAR_CELLS = 20
_BLOCK_NAMES: dict[str, str] = {one: SOURCE_NAMES[one] for one in (Source.BOOT, Source.PUSH)}


def block_name(row: BlockRow) -> str:
    """Its tool, its command, and the end of its file's path."""
    names = ["/".join(frame.name.split("/")[-2:]) for frame in row.frames]
    source = _BLOCK_NAMES.get(row.source, row.source.replace("_", " "))
    return f"{source}: {' '.join(names)}" if names else source


def event_name(event: Event) -> str:
    if event.what == "rewrite":
        return f"rewrite of {words.short(event.tokens)} ({event.cause})"
    if event.what == "unexplained":
        return f"unexplained {words.signed(event.tokens)}"
    return "results cleared" if event.what == "clearing" else event.what


def blocks_table(found: SessionProfile, session: str) -> Table:
    def name(row: BlockRow) -> str:
        return block_name(row) + (" (in a subagent)" if row.subagent else "")

    columns = [
        Column("block", name, line=lambda row: (session, row.line.place)),
        figure("tokens", lambda row: row.tokens, words.short),
        figure("requests", lambda row: row.requests),
        figure("carried", lambda row: row.carried, words.short),
        priced_column(),
        figure("line", lambda row: row.line.line),
    ]
    title = f"The {len(found.blocks):,} costliest of {words.count(found.blocks_in_all, 'block')}"
    return Table(found.blocks, columns, title=title)


def subagents_table(found: SessionProfile, session: str) -> Table:
    columns = [
        figure("started", lambda row: row.started_at, words.minute),
        Column("subagent", lambda row: row.id, line=lambda row: (session, row.place)),
        Column("type", lambda row: row.type or "?"),
        figure("requests", lambda row: row.requests),
        figure("carried", lambda row: row.carried, words.short),
        priced_column(),
    ]
    return Table(found.subagents, columns, title="Subagents")


def described(found: SessionProfile, session: str, limit: int | None) -> Iterator[Block]:
    """With a `limit`, each of its lists has at most that many rows."""
    if found.fork_of:
        yield from (
            BLANK,
            f"It is a fork of {words.session_id(found.fork_of)}, whose conversation it carries.",
        )
    if found.growth:
        yield from (BLANK, Line("How the context grew", "label"), _growth(found, limit))
    subagents = subagents_table(found, session)
    if limit and subagents.rows[limit:]:
        costliest = sorted(found.subagents, key=lambda row: -row.carried)[:limit]
        title = f"The {limit:,} costliest of {len(found.subagents):,} subagents"
        subagents = subagents._replace(rows=costliest, title=title)
    for table in (subagents, blocks_table(replace(found, blocks=found.blocks[:limit]), session)):
        if table.rows:
            yield from (BLANK, Line(table.title or "", "label"), table.grid())
    if file := next((row.line.file for row in found.blocks if not row.subagent), None):
        yield Paragraph("Lines are those of this file, or of a subagent's own:", "dim")
        yield Line(words.path(file), "dim")


def _growth(found: SessionProfile, limit: int | None) -> AlignedGrid:
    """Even steps, and every request that something happened at, as far as there is room."""
    points, events = found.growth, defaultdict(list)
    for event in found.events:
        events[min(event.request, points[-1].request)].append(event_name(event))
    steps = {points[n * (len(points) - 1) // _STEPS].request for n in range(_STEPS + 1)}
    shown = [point for point in points if point.request in steps or point.request in events]
    if limit and shown[limit:]:
        last = len(shown) - 1
        shown = [shown[last - n * last // max(1, limit - 1)] for n in reversed(range(limit))]
    peak = max(point.tokens for point in points)
    rows = [["request", "when", "tokens", "", "grew most by, or what happened"]]
    for before, point in zip([None, *shown], shown, strict=False):
        bar = "█" * max(1, round(_BAR_CELLS * point.tokens / peak))
        what = ", ".join(events[point.request]) or _grew(before, point)
        rows.append(
            [f"{point.request:,}", words.minute(point.at)[5:], words.short(point.tokens), bar, what]
        )
    return AlignedGrid(rows, text_columns=(3, 4))


def _grew(before: Point | None, point: Point) -> str:
    held = before.by_source if before else {}
    tokens, source = max((point.by_source.get(s, 0) - held.get(s, 0), s) for s in Source)
    return f"{SOURCE_NAMES[source]} {words.signed(tokens)}" if tokens else ""
