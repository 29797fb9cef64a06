"""The answer of `gauged why`, in words."""

from collections.abc import Iterator

from gauged.advice import wording
from gauged.core import words
from gauged.core.output import Block, Heading, Labelled, Line, Paragraph, spaced
from gauged.core.steps import CATALOGS, PLUGIN, SERVER, Kind
from gauged.gauges.measures.memory_flags import DUPLICATE, RELEARNED
from gauged.gauges.measures.memory_todo import described
from gauged.gauges.measures.session_profile import BlockRow
from gauged.gauges.why.inquiry import Figure, Why
from gauged.gauges.why.traffic import Traffic
from gauged.index.queries import trail
from gauged.index.queries.ever_used import AMBIGUOUS, COUNTED

REUSE_METHOD = (
    "Eight words or more that stand in this item and no other, in what a later session wrote. "
    "A paraphrase is missed, and reuse is not benefit."
)
_EVENTS, _RESULT_CHARS = 10, 72
_LISTED = (*CATALOGS, SERVER, PLUGIN)
_WHERE = {"archive": ", now only in the archive", "hooks": ", from a hook's event or snapshot"}
_USE = {
    COUNTED: "Used: Claude Code has counted a use, though no transcript here shows one.",
    AMBIGUOUS: "Whether it was used is ambiguous: a name that was used fits something else too.",
}
_INDEX = {
    "listed": "The index lists it.",
    "cut": "The index lists it below the cut, where the model never sees it.",
    "orphan": "The index does not list it.",
}


def title(why: Why) -> str:
    kind = why.kind.replace("_", " ").replace("mcp", "MCP")
    return f"{kind[0].upper()}{kind[1:]} {why.name}"


def summary(why: Why) -> Iterator[str]:
    if why.path:
        yield words.path(why.path)
    if why.tokens is not None and why.carried:
        size = f"{'Listing: ' * (why.kind in _LISTED)}{words.count(why.tokens, 'token')}"
        yield (
            f"{size} when last loaded, an estimate. Times the requests that carried it: "
            f"{words.cost(why.carried)}."
        )
    elif why.kind in _LISTED:
        yield "Listing: not on record."
    if found := why.results:
        label = "Body" if why.kind == Kind.SKILL else "Results"
        entered = f"{words.short(found.entered)} tokens in {words.count(found.blocks, 'block')}"
        yield f"{label}: {entered}, carried as {_cost(found)}."
    if found := why.inputs:
        yield f"Inputs: {words.short(found.entered)} tokens, carried as {_cost(found)}."
    if found := why.subagents:
        yield f"Its subagents' own requests carried {_cost(found)}."
    if why.evidence in _USE:
        yield _USE[why.evidence]
    if why.kind in (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE):
        yield "For its parts, run: gauged show sections, or gauged show rules"
    if why.withheld:
        yield wording.left_alone(why.withheld)
    if memory := why.memory:
        deleted = " The file has been deleted." if memory.exists is False else ""
        later = words.count(memory.later_sessions, "later session")
        index = _INDEX.get(memory.index or "", "")
        yield f"Status: {memory.status}, after {later} that could have used it. {index}{deleted}"
        yield f"{words.count(memory.returns, 'return')}: sessions that read it or reused its words."
        if memory.is_delivered:
            yield "It is a preference that its index line states, so it is delivered every session."
        for one in why.flags:
            other = f" See {words.memory_name(one.about)}." * (one.flag in (RELEARNED, DUPLICATE))
            flag = one.flag.replace("_", " ").capitalize()
            yield f"{flag}: {described(one).removesuffix('.')}.{other}"
        if memory.exists is None:
            yield "Its folder was never seen, so whether it still exists or is listed is unknown."


def _cost(found: Traffic) -> str:
    dollars = f"{words.priced(found.dollars, found.unpriced)} at list prices"
    return f"{words.short(found.carried)} ({'no list price' if found.dollars is None else dollars})"


def block(row: BlockRow) -> str:
    return (
        f"{words.short(row.tokens)} tokens, carried by {words.count(row.requests, 'request')}, "
        f"{words.priced(row.dollars, row.unpriced)}"
    )


def value(figure: Figure) -> str:
    number = words.number(figure.value)
    return f"{number} of {words.number(figure.out_of)}" if figure.out_of else number


def where(line: trail.Line) -> str:
    at = f"{words.minute(line.at)}, " if line.at else ""
    return f"{at}session {words.session(line.session, line.title)}{kept(line)}"


def kept(line: trail.Line) -> str:
    return _WHERE.get(line.evidence, "")


def source(line: trail.Line) -> str:
    return f"{words.path(line.file)}:{line.line}" if line.file else ""


def blocks(why: Why, *, explain: bool) -> list[Block]:
    return spaced(
        wording.entry(why.advice) if why.advice else [],
        [Heading(title(why)), *summary(why)],
        _history(why),
        _costliest(why),
        *(_figure(one, explain) for one in why.figures),
        _reuse(why, explain),
        [] if explain else [Paragraph("Add --explain for the method.", "dim")],
    )


def _history(why: Why) -> Iterator[Block]:
    if why.history:
        yield Line("History", "label")
    if earlier := why.history[:-_EVENTS]:
        yield Line(f"  ({len(earlier):,} earlier, in --format json)")
    for event in why.history[-_EVENTS:]:
        session = f", session {words.session(event.session, event.title)}" if event.session else ""
        yield Paragraph(f"{words.minute(event.at)}  {event.what}{session}", indent=2)


def _costliest(why: Why) -> Iterator[Block]:
    rows = why.results.costliest if why.results else []
    if rows:
        yield Line("Costliest results", "label")
    for row in rows:
        yield from (Paragraph(where(row.line), indent=2), Paragraph(block(row), indent=4))
        yield from (
            Paragraph(words.clipped(row.line.says, _RESULT_CHARS), indent=4),
            Line(f"    {source(row.line)}", "dim"),
        )


def _figure(figure: Figure, explain: bool) -> Iterator[Block]:
    yield Line(f"{figure.name}: {value(figure)}", "label")
    yield Paragraph(figure.method * explain, "dim", indent=2)
    for line in figure.lines:
        yield from (Paragraph(where(line), indent=2), Paragraph(line.says or "", indent=4))
        if line.file:
            yield Line(f"    {source(line)}", "dim")
    if figure.lines and (more := (figure.value or 0) - len(figure.lines)) > 0:
        yield Line(f"  And {more:,} earlier. For more, add --lines N.", "dim")


def _reuse(why: Why, explain: bool) -> Iterator[Block]:
    if why.reuse:
        yield from (Line("Reuse", "label"), Paragraph(REUSE_METHOD * explain, "dim", indent=2))
    for echo in why.reuse:
        yield Paragraph(
            f"{where(echo.echo)}: in a {echo.where}, {words.channel(echo.channel)}", indent=2
        )
        yield Labelled("passage", echo.passage, 9, indent=4)
        yield Labelled("echo", echo.echo.says or "?", 9, indent=4)
        yield Line(f"    {source(echo.echo)}", "dim")
