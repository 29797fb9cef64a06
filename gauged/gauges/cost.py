"""What did the requests cost, at the list prices that applied to each?"""

from collections.abc import Iterator

from gauged.core.findings import Finding
from gauged.core.words import count, percent
from gauged.gauges import Fields, Gauge, Metric, Report, Section, Summary, View
from gauged.index.queries import agreement
from gauged.index.queries.corpus import Shortfall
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
    if not report.is_active:
        return
    corpus, cost, before = report.corpus, report.figures["cost"], report.previous.get("cost")
    work = count(corpus.sessions, "session")
    if corpus.tokens.total:
        work += f", {corpus.tokens.described(corpus.not_on_record)} tokens"
    if cost.dollars is None:
        yield Section("Cost", [f"Unknown for {work}: no request has both tokens and a price."])
        return
    line = report.dollars
    if before and before.dollars is not None and not (cost.unpriced or before.unpriced):
        change = cost.dollars - before.dollars
        line += f" ({'-+'[change >= 0]}${abs(change):,.2f})" if round(change, 2) else " (same)"
    said = [f"{line} at list prices: {work}"]
    if report.by_harness[1:]:
        each = ", ".join(f"{its.harness.title} {its.dollars}" for its in report.by_harness)
        said.append(each + " (+ means at least)" * ("+" in each))
    elif corpus.not_on_record:
        said.append("+ means at least: some requests left no record")
    yield Section("Cost", said)


def _details(report: Report) -> Iterator[Section]:
    cost: Spend = report.figures["cost"]
    if not cost.dollars:
        return
    output = percent(cost.by_part.get("output", 0) / cost.dollars)
    said = [f"Tokens are the API's own counts. Output took {output} of the cost."]
    if rates := cost.requests_at_other_rates:
        other = (f"{_TERMS[why]} for {count(n, 'request')}" for why, n in rates.items())
        said.append(f"At higher rates: {', '.join(other)}")
    if left_out := ", ".join(_left_out(report.corpus.not_on_record)):
        said.append(f"Not on record, so left out: {left_out}")
    yield Section("Cost", said)


def _left_out(missing: Shortfall) -> Iterator[str]:
    """Sessions and requests with no tokens at all have a note of their own."""
    if missing.subagents:
        yield count(missing.subagents, "subagent")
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
    details=_details,
    findings=_findings,
    metrics=_metrics,
)
