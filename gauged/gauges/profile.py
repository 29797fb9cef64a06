"""What did the requests carry, and what did each part of that cost?"""

from collections.abc import Iterator

from msgspec import Struct

from gauged.core import words
from gauged.core.output import Block, figure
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
_IN_REPORT = 4
_METHOD = (
    "Entered counts a block once, and carried for each request that held it. Carried adds up to "
    "the API's input tokens, and cost to the report's: list prices, with the writing of output. "
    "Blocks are sized from the real growth between requests."
)
_MISFIT = "The token counts do not fit what the transcripts hold"
_NOTES = {
    "tool": "A tool's row is its inputs and its results. ",
    "file": "A file's row is its reads, writes and loads. Its size in a boot is an estimate. ",
    "agent": "An agent's row is all that its subagents spent. ",
    "source": "The boot is what a context holds before anything is said; a push is what the "
    "harness adds later. ",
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


def _totals(view: View) -> Totals:
    whole = view.once(profile.whole)
    figures = whole.entered, whole.tokens, whole.output, whole.dollars, whole.unpriced
    return Totals(*figures, *view.once(profile.unexplained))


def _summary(view: View) -> ProfileSummary:
    rows = ranking(view, "source", view.before)
    return ProfileSummary(rows, _totals(view), profile.is_mostly_explained(view))


def _measure(view: View) -> Table:
    by, limit = view.options.get("by") or "source", view.options.get("limit")
    rows, totals = ranking(view, by, view.before), _totals(view)
    extra = Fields(total=totals, not_on_record=view.once(corpus).not_on_record)
    session = view.scope.filter.session
    if session:
        extra["session"] = session_profile(view, limit or _BLOCKS)
    rest = [row for row in rows[-1:] if row.name is None and GROUPINGS[by].is_of_blocks]
    named = rows[: len(rows) - len(rest)]
    hidden = named[limit:] if limit and by != "source" else []

    def body(table: Table) -> Iterator[Block]:
        yield table.grid()
        if hidden:
            tokens = words.short(sum(row.carried for row in hidden))
            left_out = f"{words.count(len(hidden), 'row')}, {tokens} carried"
            yield f"Not shown: {left_out}. For all, add --limit 0."
        found: SessionProfile | None = table.extra.get("session")
        yield from session_wording.described(found, session or "") if found else ()

    has_listings = any(row.listing for row in rows)
    return Table(
        rows,
        list(_columns(by, has_listings, is_compared=any(row.previous for row in rows))),
        _NOTES.get(by, "") + _LISTING * has_listings + _METHOD,
        list(_remarks(view, totals)) if rows else [],
        extra,
        title=f"Profile by {by}",
        shown=[*named[:limit], *rest] if hidden else None,
        empty="No request with a token count is on record here.",
        body=body,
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
    yield figure("entered", lambda row: row.entered, words.short)
    yield figure("carried", lambda row: row.carried, words.short)
    if is_compared:
        yield figure("change", change, words.signed)
    yield figure("share", lambda row: row.share, words.percent)
    yield Column(
        "cost",
        lambda row: words.priced(row.dollars, row.unpriced),
        right=True,
        value=lambda row: row.dollars,
    )
    if has_listings:
        yield figure("listing", lambda row: row.listing, lambda n: words.short(n) if n else "")


def _remarks(view: View, totals: Totals) -> Iterator[str]:
    counted = view.once(corpus)
    cost = words.priced(totals.dollars, totals.unpriced or bool(counted.not_on_record))
    requests = words.count(counted.requests, "request")
    change = words.against(totals.carried, _totals(view.before).carried if view.before else None)
    yield f"In all: {words.short(totals.carried)}{change} carried by {requests}, {cost}."
    ways = {"more": totals.unexplained_more, "less": totals.unexplained_less}
    said = [f"{words.short(tokens)} {way}" for way, tokens in ways.items() if tokens]
    if said:
        yield f"Unexplained: requests carried {', and others '.join(said)} than is on record."
    if not profile.is_mostly_explained(view):
        yield f"! {_MISFIT}, so the rows are unreliable. Their sum is exact."
    if gone := counted.not_on_record.subagents:
        yield f"Left out: the requests of {words.count(gone, 'subagent')}, which are not on record."


def _lines(report: Report) -> Iterator[Section]:
    found: ProfileSummary = report.figures["profile"]
    whole, rows = found.total, found.by_source
    if whole.dollars and not whole.unpriced:
        of, shares = "It", [((row.dollars or 0) / whole.dollars, row) for row in rows]
    else:
        of, shares = "Input", [(row.share or 0, row) for row in rows]
    shares.sort(key=lambda pair: -pair[0])
    said = [
        f"{SOURCE_NAMES[row.source]} {words.percent(n)}" for n, row in shares[:_IN_REPORT] if n > 0
    ]
    if not found.is_mostly_explained:
        yield Section("It went to", [f"Unknown. {_MISFIT}: gauged profile"])
    elif said:
        yield Section(f"{of} went to", [", ".join(said)])


def _metrics(view: View) -> Iterator[Metric]:
    carried = {row.source: row.carried for row in ranking(view, "source")}
    meaning = "Input tokens of the last seven days, by where they came from."
    yield Metric("week_carried_tokens", meaning, carried, ("source",))


GAUGE = Gauge(
    title="Where the tokens went",
    topic=Topic.COST,
    question="where the tokens went; `gauged profile` groups them otherwise",
    position=6,
    is_pooled=True,
    measure=_measure,
    summary=Summary("profile", _summary),
    lines=_lines,
    metrics=_metrics,
)
