"""Putting the report together from what each gauge has to say."""

from collections.abc import Mapping
from typing import Any

from gauged.core.errors import GaugedError
from gauged.core.output import BLANK, Heading, Line
from gauged.core.window import moment_of
from gauged.gauges import Gauge, Report
from gauged.gauges.measures.selection import selection_of
from gauged.index.queries.view import View
from gauged.report import markdown, text
from gauged.report.json_csv import SCHEMA_VERSION
from gauged.report.redact import Redact, unchanged
from gauged.report.text import Page

_OWN_FIELDS = ("schema_version", "demo", "generated_at", "selection", "findings", "previous")


def build(view: View, gauges: Mapping[str, Gauge], redact: Redact = unchanged) -> Report:
    """Lines are worded from the redacted figures, so they cannot say more than those."""
    findings = [finding for gauge in gauges.values() for finding in gauge.findings(view)]
    summaries = [gauge.summary for gauge in gauges.values() if gauge.summary]
    fields = [*_OWN_FIELDS, *(one.field for one in summaries)]
    if taken := next((name for name in fields if fields.count(name) > 1), None):
        raise GaugedError(f"A gauge's summary is called {taken!r}, which the report already has.")
    selection = redact(selection_of(view), "")
    figures = {one.field: redact(view.once(one.measure), one.field) for one in summaries}
    previous: dict[str, Any] = {}
    if before := view.before:
        since, until = map(moment_of, before.scope.filter.window)
        previous = {"since": since, "until": until}
        for measure in filter(None, (summary.previous for summary in summaries)):
            previous |= redact(measure(view, before), "")
    report = Report(view.demo, view.now, selection, figures, previous, redact(findings, ""))
    report.sections = [
        section for gauge in gauges.values() for section in gauge.lines(report) if section.blocks
    ]
    return report


def as_text(report: Report, page: Page) -> str:
    legend = Line(" " * text.LABEL_WIDTH + report.legend, "dim") if report.legend else BLANK
    return text.layout([Heading(f"gauged  {report.title}"), legend, *report.sections], page)


def as_markdown(report: Report) -> str:
    return markdown.layout([Heading(f"gauged: {report.title}"), report.legend, *report.sections])


def as_document(report: Report) -> dict[str, Any]:
    """The report's JSON."""
    return {
        "schema_version": SCHEMA_VERSION,
        "demo": report.demo,
        "generated_at": report.generated_at,
        "selection": report.selection,
        **report.figures,
        "findings": report.findings,
        "previous": report.previous or None,
    }
