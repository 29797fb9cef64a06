"""Which requests wrote to the cache again what was cached already, and why?"""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.costs import known_sum
from gauged.core.output import SESSION_COLUMNS, figure
from gauged.core.steps import Cause
from gauged.gauges import Column, Fields, Gauge, Metric, Summary, Table, Topic, View
from gauged.gauges.measures.rewrites import CauseRow, RewriteRow, by_cause, rewrites
from gauged.index.queries.corpus import corpus

_MEANINGS: dict[str, str] = {
    Cause.EXPIRED: "the cache had expired",
    Cause.MODEL: "the model changed",
    Cause.TOOLS: "the tool list changed",
    Cause.SYSTEM: "the system prompt changed",
    Cause.HISTORY: "earlier messages changed",
    Cause.SETTINGS: "effort, thinking or fast mode changed",
    Cause.UPGRADE: "the harness was upgraded",
    Cause.UNKNOWN: "nothing on record says why",
}


def _measure(view: View) -> Table:
    rows, causes = view.once(rewrites), by_cause(view)
    costliest = sorted(causes, key=lambda cause: -(cause.extra_dollars or 0))
    requests = view.once(corpus).requests
    tokens = sum(row.tokens for row in rows)
    dollars = known_sum(row.extra_dollars for row in rows)
    extra = words.priced(dollars, sum(row.extra_dollars is None for row in rows))
    whole = f"{len(rows):,} of {words.count(requests, 'request')} rewrote {words.short(tokens)} "
    whole += "tokens, which have no price:" if dollars is None else f"tokens, for {extra} extra:"
    return Table(
        rows,
        lead=[whole, *(_described(cause, tokens) for cause in costliest)] if rows else [],
        remarks=["* The cause is inferred."] * any(map(_is_inferred, rows)),
        extra=Fields(by_cause=causes, requests=requests),
        empty="No request rewrote its cache.",
    )


def _described(row: CauseRow, tokens: int) -> str:
    return (
        f"- {words.priced(row.extra_dollars, row.unpriced)}, {_MEANINGS[row.cause]}: "
        f"{words.count(row.rewrites, 'time')}, {words.percent(row.tokens / tokens)} of the tokens"
    )


def _is_inferred(row: RewriteRow) -> bool:
    return row.evidence == "inferred" and row.cause != Cause.UNKNOWN


def _cause(row: RewriteRow) -> str:
    also = "expired too" if row.was_cold and row.cause != Cause.EXPIRED else None
    details = "; ".join(filter(None, (row.detail, also)))
    return row.cause + "*" * _is_inferred(row) + (f": {details}" if details else "")


def _metrics(view: View) -> Iterator[Metric]:
    tokens = dict.fromkeys(map(str, Cause), 0) | {row.cause: row.tokens for row in by_cause(view)}
    meaning = "Tokens of the last seven days that were written to the cache again, by cause."
    yield Metric("week_rewritten_tokens", meaning, tokens, ("cause",))


GAUGE = Gauge(
    title="Cache rewrites",
    topic=Topic.COST,
    question="each time that the prompt cache was paid for again, and why",
    position=8,
    order="extra",
    measure=_measure,
    columns=[
        figure("when", lambda row: row.at, words.short_day),
        *SESSION_COLUMNS,
        figure("tokens", lambda row: row.tokens, words.short),
        figure("extra", lambda row: row.extra_dollars, words.dollars),
        Column("cause", _cause, line=lambda row: (row.session, row.place)),
    ],
    method=(
        "A rewrite read less from the cache than the request before it had cached, by over 2,048 "
        "tokens and 5%, with no compaction between. Extra is what those tokens cost beyond a "
        "cache read, at list prices. A cause is as recorded, or with * inferred."
    ),
    is_log=True,
    summary=Summary("cache", by_cause),
    metrics=_metrics,
)
