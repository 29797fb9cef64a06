"""`gauged report`."""

from datetime import datetime

import click

from gauged import gauges
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report import json_csv, weekly
from gauged.report.redact import redactor
from gauged.research.gauges import GAUGES


@click.command()
@options.output("json", "markdown", "html")
@options.explain
@options.selection
@options.redact
@options.demo
def report(
    output: str, explain: bool, wanted: Filter, now: datetime, redact: bool, demo: bool
) -> None:
    """One screen: the cost, where it went, and what to do.

    Covers the last seven days unless told otherwise, against the seven before. Syncs first, and
    needs no install or daemon. HTML is one self-contained file, with the charts and tables.
    """

    def question(synced: Synced) -> str:
        view = View(synced, wanted, now, demo=demo)
        if output == "html":
            from gauged.report.html import Site

            return Site(view, every_gauge(), redactor(redact)).whole()
        built = weekly.build(view, every_gauge(), redactor(redact), explain=explain)
        if output == "json":
            return json_csv.as_json(weekly.as_document(built))
        if output == "markdown":
            return weekly.as_markdown(built)
        return weekly.as_text(built, console.page(), explain=explain)

    print(ask(question, demo=demo, shows_findings=True, only_reads=True))


def every_gauge() -> dict[str, gauges.Gauge]:
    """Only the command line may add those of research."""
    return gauges.every(GAUGES)
