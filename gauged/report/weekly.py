"""Putting the report together from what each gauge has to say."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from gauged.core.errors import GaugedError
from gauged.core.output import BLANK, Heading, Line, Section
from gauged.core.window import moment_of
from gauged.gauges import Gauge, Report, Summary
from gauged.gauges.measures.selection import selection_of
from gauged.harnesses.protocol import Harness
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
_MORE = "gauged dashboard; gauged show findings; gauged report --explain"
_FOR_EACH_TOO = ("corpus", "cost")


def build(
    view: View, gauges: Mapping[str, Gauge], redact: Redact = unchanged, *, explain: bool = False
) -> Report:
    """Lines are worded from the redacted figures, so they cannot say more than those."""
    summaries = {one.summary: one.is_pooled for one in gauges.values() if one.summary}
    fields = [*_OWN_FIELDS, *(one.summary.field for one in gauges.values() if one.summary)]
    if taken := next((name for name in fields if fields.count(name) > 1), None):
        raise GaugedError(f"A gauge's summary is called {taken!r}, which the report already has.")
    found = [one for g in gauges.values() for its in g.views(view) for one in g.findings(its)]
    selection = redact(selection_of(view), "")

    @functools.cache
    def figures(summary: Summary, of: View) -> tuple[Any, Mapping[str, Any]]:
        """With its fields for the period before, in which a harness may have done nothing."""
        now = redact(of.once(summary.measure), summary.field)
        if not (summary.previous and view.before):
            return now, {}
        before = of.before or of.of(
            of.scope.filter._replace(window=view.before.scope.filter.window)
        )
        return now, redact(summary.previous(of, before), "")

    def report_of(views: Mapping[Summary, View], harness: Harness) -> Report:
        now = {one.field: figures(one, of)[0] for one, of in views.items()}
        previous: dict[str, Any] = {}
        if view.before:
            previous["since"], previous["until"] = map(moment_of, view.before.scope.filter.window)
        for one, of in views.items():
            previous |= figures(one, of)[1]
        return Report(view.demo, view.now, selection, now, previous, redact(found, ""), harness)

    first = view.by_harness[0]
    report = report_of({one: view if summaries[one] else first for one in summaries}, view.harness)
    apart = [
        one for one, is_pooled in summaries.items() if not is_pooled or one.field in _FOR_EACH_TOO
    ]
    report.by_harness = [
        report_of(dict.fromkeys(apart, its), its.harness) for its in view.by_harness
    ]
    report.sections = sections(report, gauges, explain=explain)
    return report


def sections(report: Report, gauges: Mapping[str, Gauge], *, explain: bool) -> list[Section]:
    """Its figures in words. A label stands once, whichever gauges have lines under it."""
    by_label: dict[str, list[Any]] = defaultdict(list)
    for gauge in gauges.values():
        for label, blocks in _sections(gauge, report, explain):
            by_label[label] += blocks
    return [Section(label, blocks) for label, blocks in by_label.items() if blocks]


def _sections(gauge: Gauge, report: Report, explain: bool) -> Iterator[Section]:
    """With several harnesses, each one's lines begin with its name."""

    def of(one: Report) -> list[Section]:
        return [*gauge.lines(one), *(gauge.details(one) if explain else ())]

    if gauge.is_pooled or len(report.by_harness) == 1:
        yield from of(report)
        return
    for its in report.by_harness:
        named, name = set(), its.harness.title
        for label, blocks in of(replace(its, figures=report.figures | its.figures)):
            if label in named or not blocks:
                yield Section(label, blocks)
                continue
            named.add(label)
            first, *rest = blocks
            lead = [f"{name}: {first}"] if type(first) is str else [f"{name}:", first]
            yield Section(label, [*lead, *rest])


def as_text(report: Report, page: Page, *, explain: bool = False) -> str:
    legend = Line(" " * text.LABEL_WIDTH + report.legend, "dim") if report.legend else BLANK
    more = [Section("More", [Line(_MORE, "dim")])] if report.is_active and not explain else []
    return text.layout([Heading(f"gauged  {report.title}"), legend, *report.sections, *more], page)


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
