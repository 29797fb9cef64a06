from datetime import datetime

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report import markdown, model, table, text
from gauged.report.redact import Redactor


@click.command()
@options.output("json", "markdown", "html")
@options.selection
@options.redact
@options.demo
def report(output: str, wanted: Filter, now: datetime, redact: bool, demo: bool) -> None:
    """Say what was loaded, what it cost and what came back.

    Covers the last seven days unless told otherwise, against the seven before. Syncs first, and
    needs no install or daemon. HTML is one self-contained file, with the charts and tables.
    """

    def question(synced: Synced) -> str:
        if output == "html":
            from gauged.report.html import Site

            return Site(synced, wanted, now, demo=demo, redact=redact).whole()
        built = model.build(synced, wanted, now, demo=demo)
        built = Redactor()(built) if redact else built
        if output == "text":
            return text.render(built, console.page())
        return table.as_json(built) if output == "json" else markdown.render(built)

    print(ask(question, demo=demo, shows_findings=True))
