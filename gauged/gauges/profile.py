"""What did the requests carry, and what did each part of that cost?"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, figure, priced_column
from gauged.gauges import (
    Column,
    Fields,
    Gauge,
    Metric,
    Report,
    Section,
    Summary,
    Table,
    Topic,
    View,
)
from gauged.gauges.measures import session_wording
from gauged.gauges.measures.ranking import GROUPINGS, ProfileRow, ranking
from gauged.gauges.measures.session_profile import SessionProfile, session_profile
from gauged.gauges.measures.stacks import SOURCE_NAMES
from gauged.index.queries import profile
from gauged.index.queries.corpus import corpus

_BLOCKS = 15
_IN_REPORT, _BAR_CELLS = 4, 20
_METHOD = (
    "Entered counts a block once, and carried for each request that held it. Carried adds up to "
    "the API's input tokens, and cost to the report's: list prices, with the writing of output. "
    "Blocks are sized from the real growth between requests."
)
_OF_TOOLS = (
    "Tool inputs are the edits and commands that the agent wrote, and tool results what came back."
)
_IN_SHORT = (
    "Every request sends the whole context again, so each piece of text is charged for each "
    f"request that held it. {_OF_TOOLS} Start-up text leaves out the first prompt."
)
_MISFIT = "The token counts do not fit what the transcripts hold"
_NOTES = {
    "tool": "A tool's row is its inputs and its results. ",
    "file": "A file's row is its reads, writes and loads. Its size at start-up is an estimate. ",
    "agent": "An agent's row is all that its subagents spent. ",
    "source": "Start-up text is what a context holds before anything is said. Loaded later is what "
    "hooks, rules and the harness add after that. ",
}
_LISTING = "Listing is its entry in the listings, carried: an estimate, and part of the last row. "


class Totals(Struct):
    entered: int
    carried: int
    output: int
    dollars: float | None
    unpriced: int
    unexplained_more: int
    """Carried tokens that nothing on record accounts for."""
    unexplained_less: int
    """Carried tokens that are on record, and that the requests' sizes have no room for."""


class ProfileSummary(Struct):
    by_source: list[ProfileRow]
    total: Totals
    is_mostly_explained: bool


class Share(NamedTuple):
    source: str
    name: str
    value: str
    share: float


def _totals(view: View) -> Totals:
    whole = view.once(profile.whole)
    figures = whole.entered, whole.tokens, whole.output, whole.dollars, whole.unpriced
    return Totals(*figures, *view.once(profile.unexplained))


def _summary(view: View) -> ProfileSummary:
    rows = ranking(view, "source", view.before)
    return ProfileSummary(rows, _totals(view), profile.is_mostly_explained(view))


def _measure(view: View) -> Table:
    by = view.options.get("by") or "source"
    rows, totals = ranking(view, by, view.before), _totals(view)
    extra = Fields(total=totals, not_on_record=view.once(corpus).not_on_record)
    if session := view.scope.filter.session:
        extra["session"] = session_profile(view, view.options.get("blocks") or _BLOCKS)

    def body(table: Table) -> Iterator[Block]:
        yield table.grid()
        found: SessionProfile | None = table.extra.get("session")
        yield from session_wording.described(found, session or "", table.limit) if found else ()

    has_listings = any(row.listing for row in rows)
    return Table(
        rows,
        list(_columns(by, has_listings, is_compared=any(row.previous for row in rows))),
        _NOTES.get(by, "") + _LISTING * has_listings + _METHOD + _unexplained(totals),
        list(_remarks(view, by)) if rows else [],
        extra,
        title=f"Cost by {by}",
        empty="No request with a token count is on record here.",
        body=body,
        lead=list(_lead(view, totals)) if rows else [],
        is_rest=lambda row: row.name is None and GROUPINGS[by].is_of_blocks,
    )


def _columns(by: str, has_listings: bool, *, is_compared: bool) -> Iterator[Column]:
    def name(row: ProfileRow) -> str:
        if row.name is None:
            return GROUPINGS[by].rest
        if by == "source":
            return SOURCE_NAMES[row.name]
        return words.session_id(row.name) if by == "session" else words.path(row.name)

    def change(row: ProfileRow) -> int | None:
        return row.carried - row.previous.carried if row.previous else None

    if by == "session":
        yield Column(by, name, session=lambda row: row.name)
        yield Column("title", lambda row: words.clipped(row.title, 50))
    else:
        yield Column(by, name, about=lambda row: row.item)
    yield figure("entered", lambda row: row.entered, words.short, is_spare=True)
    yield figure("carried", lambda row: row.carried, words.short)
    if is_compared:
        yield figure("change", change, words.signed)
    yield figure("of input", lambda row: row.share, words.percent, is_spare=True)
    yield priced_column()
    if has_listings:
        yield figure(
            "listing", lambda row: row.listing, lambda n: words.short(n) if n else "", is_spare=True
        )


def _lead(view: View, totals: Totals) -> Iterator[str]:
    counted = view.once(corpus)
    cost = words.priced(totals.dollars, totals.unpriced or bool(counted.not_on_record))
    requests = words.count(counted.requests, "request")
    change = words.against(totals.carried, _totals(view.before).carried if view.before else None)
    yield (
        f"In all: {cost}. Each request carries all that entered its context before it: "
        f"{words.short(totals.carried)}{change} tokens in {requests}."
    )
    if not profile.is_mostly_explained(view):
        yield f"! {_MISFIT}, so the rows are unreliable. Their sum is exact."


def _unexplained(totals: Totals) -> str:
    ways = {"more": totals.unexplained_more, "fewer": totals.unexplained_less}
    said = [f"{words.short(tokens)} {way}" for way, tokens in ways.items() if tokens]
    if not said:
        return ""
    return (
        " Unexplained is where a request's real size and its transcript differ: the API counted "
        f"{' tokens in some, and '.join(said)} than the transcripts show."
    )


def _remarks(view: View, by: str) -> Iterator[str]:
    if by == "source" and not view.scope.filter.session:
        yield f"{_OF_TOOLS} To split both, run: gauged profile --by tool"
    if gone := view.once(corpus).not_on_record.subagents:
        yield f"Left out: the requests of {words.count(gone, 'subagent')}, which are not on record."


def shares(report: Report, most: int) -> list[Share]:
    """Of the cost or, where some of that is unknown, of the input: the largest, and the rest."""
    found: ProfileSummary = report.figures["profile"]
    is_priced = bool(found.total.dollars and not found.total.unpriced)
    amounts = {r.source: (r.dollars or 0) if is_priced else r.carried for r in found.by_source}
    whole = sum(amounts.values())
    if whole <= 0 or not found.is_mostly_explained:
        return []
    ranked = sorted(amounts.items(), key=lambda pair: -pair[1])
    shown = [pair for pair in ranked[:most] if pair[1] > 0]
    if other := sum(amount for _, amount in ranked[len(shown) :]):
        shown.append(("mixed", other))
    return [
        Share(
            source,
            SOURCE_NAMES.get(source, "other"),
            words.dollars(amount) if is_priced else f"{words.short(amount)} input tokens",
            amount / whole,
        )
        for source, amount in shown
    ]


def _lines(report: Report) -> Iterator[Section]:
    if not report.figures["profile"].is_mostly_explained:
        yield Section("It went to", [f"Unknown. {_MISFIT}: gauged profile"])
    elif shown := shares(report, _IN_REPORT):
        cells = _BAR_CELLS / max(one.share for one in shown)
        rows = [
            [one.name, one.value, words.percent(one.share), "█" * round(cells * one.share)]
            for one in shown
        ]
        yield Section("It went to", [AlignedGrid(rows, (0, 3), has_titles=False, spare=[3])])


def _details(report: Report) -> Iterator[Section]:
    if report.figures["profile"].by_source:
        yield Section("It went to", [_IN_SHORT])


def _metrics(view: View) -> Iterator[Metric]:
    carried = {row.source: row.carried for row in ranking(view, "source")}
    meaning = "Input tokens of the last seven days, by where they came from."
    yield Metric("week_carried_tokens", meaning, carried, ("source",))


GAUGE = Gauge(
    title="Where the tokens went",
    topic=Topic.COST,
    question="where the tokens went; `gauged profile` can group them too",
    position=6,
    order="cost",
    is_pooled=True,
    measure=_measure,
    summary=Summary("profile", _summary),
    lines=_lines,
    details=_details,
    metrics=_metrics,
)
