"""What did the requests cost, at the list prices that applied to each?"""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.findings import Finding
from gauged.core.words import count, percent
from gauged.gauges import Fields, Gauge, Metric, Report, Section, Summary, View
from gauged.index.queries import agreement
from gauged.index.queries.corpus import Corpus, Shortfall
from gauged.index.queries.spend import Spend, spend

_TERMS = {"fast": "fast mode", "us_only": "US-only", "long_context": "long context"}


def _findings(view: View) -> Iterator[Finding]:
    cost = view.once(spend)
    if models := [one.model or "no model named" for one in cost.by_model if one.unpriced]:
        yield Finding(
            "unpriced",
            f"The cost leaves out {cost.unpriced:,} tokens that have no price. To count them, give "
            'input, cache_write, cache_read and output (and fast, for fast mode) under [prices."'
            'MODEL"] in config.toml',
            names=models,
        )
    yield from agreement.findings(view.scope)


def _lines(report: Report) -> Iterator[Section]:
    if report.corpus.requests:
        said = _sentences(report.figures["cost"], report.previous.get("cost"), report.corpus)
        yield Section("Cost", [*said])


def _sentences(cost: Spend, before: Spend | None, corpus: Corpus) -> Iterator[str]:
    if cost.dollars is None:
        yield "Unknown: no request here has both a token count and a price."
        return
    line = words.priced(cost.dollars, cost.unpriced or bool(corpus.not_on_record))
    if before and before.dollars is not None and not (cost.unpriced or before.unpriced):
        change = cost.dollars - before.dollars
        line += f" ({'-+'[change >= 0]}${abs(change):,.2f})"
    output = cost.by_part.get("output", 0)
    share = f", {percent(output / cost.dollars)} of it for output" if cost.dollars else ""
    other = [
        f"{_TERMS[why]} for {count(n, 'request')}"
        for why, n in cost.requests_at_other_rates.items()
    ]
    yield f"{line} at list prices{share}"
    if other:
        yield f"At higher rates: {', '.join(other)}"
    if left_out := ", ".join(_left_out(corpus.not_on_record)):
        yield f"Not on record, so left out: {left_out}"


def _left_out(missing: Shortfall) -> Iterator[str]:
    """Sessions and requests with no tokens at all have a note of their own."""
    if missing.subagents:
        yield f"the requests of {count(missing.subagents, 'subagent')}"
    if missing.summaries:
        yield count(missing.summaries, "compaction's summary", "compactions' summaries")
    if missing.interrupted:
        yield count(missing.interrupted, "interrupted reply", "interrupted replies")
    if missing.background:
        yield f"the requests for titles or memories in {count(missing.background, 'session')}"
    if missing.unfinished:
        yield f"some output of {count(missing.unfinished, 'reply', 'replies')}"


def _metrics(view: View) -> Iterator[Metric]:
    cost = view.once(spend)
    yield Metric("week_dollars", "What they cost at list prices, in US dollars.", cost.dollars)
    yield Metric("week_unpriced_tokens", "Their tokens that have no price.", cost.unpriced)


GAUGE = Gauge(
    question="what the requests cost",
    position=5,
    is_pooled=True,
    summary=Summary("cost", spend, lambda _, before: Fields(cost=spend(before))),
    lines=_lines,
    findings=_findings,
    metrics=_metrics,
)
