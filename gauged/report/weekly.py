"""Putting the report together from what each gauge has to say."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gauged.core.errors import GaugedError
from gauged.core.output import BLANK, Grid, Heading, Line, Section
from gauged.core.window import moment_of
from gauged.gauges import Gauge, Report, Summary
from gauged.gauges.measures.selection import selection_of
from gauged.index.queries.view import View
from gauged.report import markdown, text
from gauged.report.json_csv import SCHEMA_VERSION
from gauged.report.redact import Redact, unchanged
from gauged.report.text import Page

_OWN_FIELDS = (
    "schema_version",
    "demo",
    "generated_at",
    "selection",
    "findings",
    "previous",
    "harness",
    "by_harness",
)
_FOR_EACH_TOO = ("corpus", "cost")

_Measured = tuple[Any, Mapping[str, Any]]
"""A summary's figures, and its fields for the period before."""


def build(view: View, gauges: Mapping[str, Gauge], redact: Redact = unchanged) -> Report:
    """Lines are worded from the redacted figures, so they cannot say more than those."""
    summaries = [gauge.summary for gauge in gauges.values() if gauge.summary]
    fields = [*_OWN_FIELDS, *(one.field for one in summaries)]
    if taken := next((name for name in fields if fields.count(name) > 1), None):
        raise GaugedError(f"A gauge's summary is called {taken!r}, which the report already has.")
    found = [one for g in gauges.values() for its in g.views(view) for one in g.findings(its)]
    selection = redact(selection_of(view), "")
    pooled = {gauge.summary for gauge in gauges.values() if gauge.summary and gauge.is_pooled}
    apart = [one for one in summaries if one not in pooled or one.field in _FOR_EACH_TOO]
    measured = {
        one: _measured(one, view, redact)
        for one in summaries
        if one in pooled or view.by_harness == [view]
    }
    each = [
        {one: measured[one] if its is view else _measured(one, its, redact) for one in apart}
        for its in view.by_harness
    ]
    findings = redact(found, "")

    def report_of(its: View, figures: Mapping[Summary, _Measured]) -> Report:
        now = {one.field: figures[one][0] for one in summaries if one in figures}
        previous: dict[str, Any] = {}
        if its.before:
            since, until = map(moment_of, its.before.scope.filter.window)
            previous = {"since": since, "until": until}
            previous |= {
                k: v for one in summaries if one in figures for k, v in figures[one][1].items()
            }
        return Report(view.demo, view.now, selection, now, previous, findings, its.harness)

    report = report_of(view, each[0] | measured)
    report.by_harness = list(map(report_of, view.by_harness, each))
    report.sections = [section for gauge in gauges.values() for section in _lines(gauge, report)]
    return report


def _measured(summary: Summary, view: View, redact: Redact) -> _Measured:
    now = redact(view.once(summary.measure), summary.field)
    return now, redact(
        summary.previous(view, view.before), ""
    ) if summary.previous and view.before else {}


def _lines(gauge: Gauge, report: Report) -> list[Section]:
    """With several harnesses, a label stands once, and each harness's lines begin with its name."""
    if gauge.is_pooled or len(report.by_harness) == 1:
        return [section for section in gauge.lines(report) if section.blocks]
    by_label: dict[str, list[str | Grid]] = defaultdict(list)
    for its in report.by_harness:
        for label, blocks in gauge.lines(replace(its, figures=report.figures | its.figures)):
            if blocks and type(blocks[0]) is str:
                by_label[label] += [f"{its.harness.title}: {blocks[0]}", *blocks[1:]]
            elif blocks:
                by_label[label] += [f"{its.harness.title}:", *blocks]
    return [Section(*pair) for pair in by_label.items()]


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
        "harness": report.harness.name,
        "by_harness": {
            its.harness.name: {**its.figures, "previous": its.previous or None}
            for its in report.by_harness
        },
    }
