"""How much happened: sessions, requests, tool calls and tokens?"""

from collections.abc import Iterator

from msgspec.structs import asdict

from gauged.core import machines
from gauged.core.words import against, count
from gauged.gauges import Fields, Gauge, Metric, Report, Section, Summary, View
from gauged.index.queries.corpus import corpus


def _lines(report: Report) -> Iterator[Section]:
    if not report.is_active:
        return
    corpus, before = report.corpus, report.previous.get("corpus")
    modes = ", ".join(
        f"{n:,} {'of unknown mode' if mode == 'unknown' else mode}"
        + against(n, before.sessions_by_mode[mode] if before else None)
        for mode, n in corpus.sessions_by_mode.items()
        if n or (before and before.sessions_by_mode[mode])
    )
    tokens = f"{corpus.tokens.described(corpus.not_on_record)} tokens"
    work = [
        tokens + against(corpus.tokens.total, before.tokens.total if before else None),
        count(corpus.requests, "request"),
        count(corpus.tool_calls, "tool call"),
    ]
    where = f"{modes or 0} in {count(corpus.projects, 'project')}"
    if corpus.subagents:
        where += f"; {count(corpus.subagents, 'subagent')}"
    if gone := corpus.not_on_record.subagents:
        where += f" and {gone:,} more" if corpus.subagents else f"; {count(gone, 'subagent')}"
        where += " with no record"
    by_machine = corpus.sessions_by_machine
    names = {name: "this machine" if name == machines.THIS else name for name in by_machine}
    spread = ", ".join(f"{n:,} on {names[name]}" for name, n in by_machine.items())
    yield Section(
        "Sessions", [where, *[spread] * (len(by_machine) > 1), ", ".join(filter(None, work))]
    )
    if len(report.by_harness) > 1:
        yield Section("Harnesses", list(map(_of_harness, report.by_harness)))


def _of_harness(report: Report) -> str:
    corpus = report.corpus
    sessions, tokens = (
        count(corpus.sessions, "session"),
        corpus.tokens.described(corpus.not_on_record),
    )
    return f"{report.harness.title}: {sessions}, {tokens} tokens, {report.dollars}"


def _metrics(view: View) -> Iterator[Metric]:
    found, week = view.once(corpus), "in the last seven days."
    yield Metric("week_sessions", f"Sessions active {week}", found.sessions_by_mode, ("mode",))
    tokens = asdict(found.tokens)
    yield Metric("week_tokens", f"Tokens that the API counted {week}", tokens, ("kind",))
    yield Metric("week_requests", f"Requests {week}", found.requests)
    yield Metric("week_compactions", f"Compactions {week}", found.compactions)


GAUGE = Gauge(
    question="how much happened",
    position=20,
    is_pooled=True,
    summary=Summary("corpus", corpus, lambda _, before: Fields(corpus=before.once(corpus))),
    details=_lines,
    metrics=_metrics,
)
