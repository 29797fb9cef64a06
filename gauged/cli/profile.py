"""`gauged profile`."""

import sys
from datetime import datetime

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.cli.show import print_gauge
from gauged.gauges.measures.ranking import GROUPINGS, stacks_by
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.report.folded import as_folded
from gauged.report.redact import redactor


@click.command()
@click.option(
    "--by",
    type=click.Choice(list(GROUPINGS), case_sensitive=False),
    default="source",
    help="What to group by: source unless given.",
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=20,
    metavar="N",
    help="The rows of text, and a session's blocks: 20 unless given, and 0 for all.",
)
@options.output("json", "csv", "folded")
@options.selection
@options.redact
@options.demo
def profile(
    by: str, limit: int, output: str, wanted: Filter, now: datetime, redact: bool, demo: bool
) -> None:
    """Rank what the requests carried, and what it cost.

    Covers the last seven days unless told otherwise, against the seven before. With --session it
    also shows how that context grew, and its costliest blocks. The folded format is for speedscope
    and other flame graph tools.
    """
    if output != "folded":
        own = {"by": by, "limit": limit or sys.maxsize}
        print_gauge("profile", own, output, wanted, now, redact=redact, demo=demo)
        return
    stacks = ask(
        lambda synced: stacks_by(View(synced, wanted, now), by), demo=demo, only_reads=True
    )
    text, negative = as_folded(redactor(redact)(stacks, ""))
    sys.stdout.write(text)
    if negative:
        console.tell(
            f"These stacks add up to {negative:,} tokens more than were carried: the format has no "
            "place for tokens that left a context unexplained."
        )
    elif not text:
        console.tell("No request with a token count is on record here. For all history, add --all.")
