"""Which tool calls failed? A whole gauge, which test_one_file.py copies into the package."""

from collections import Counter

from msgspec import Struct

from gauged.core.findings import Finding
from gauged.gauges import Column, Gauge, Metric, Own, Section, Summary, Table
from gauged.index import tables


class Row(Struct):
    mode: Own
    source: str
    label: str
    by_project: dict[str, int]


def rows(view):
    return [
        Row(session.mode, session.name, failure.signature, Counter([session.project]))
        for key, failure in view.scope.facts(tables.Failure)
        for session in [view.scope.sessions[key]]
    ]


def count(view):
    return len(view.once(rows))


GAUGE = Gauge(
    question="each tool call that failed",
    measure=lambda view: Table(view.once(rows)),
    columns=[Column("mode", lambda row: row.mode), Column("call", lambda row: row.label)],
    method="A call failed if its result says so.",
    summary=Summary("failures", count),
    lines=lambda report: [Section("Failures", [f"{report.figures['failures']} calls failed"])],
    findings=lambda view: [Finding("failing", "A call failed.", None, [rows(view)[0].label])],
    metrics=lambda view: [Metric("week_failures", "Tool calls that failed.", count(view))],
)
