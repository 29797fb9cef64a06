"""`gauged profile`."""

import sys
from datetime import datetime

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.cli.show import measured
from gauged.gauges.measures.ranking import GROUPINGS, stacks_by
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.report.folded import as_folded
from gauged.report.redact import redactor
from gauged.report.tables import Listing

_BLOCKS = 20


@click.command()
@click.option(
    "--by",
    type=click.Choice(list(GROUPINGS), case_sensitive=False),
    default="source",
    help="What to group by: source unless given.",
)
@options.output("json", "csv", "folded")
@options.listing
@options.selection
@options.redact
@options.demo
def profile(
    by: str, output: str, listing: Listing, wanted: Filter, now: datetime, redact: bool, demo: bool
) -> None:
    """Rank what cost most: by tool, file, session and more.

    Covers the last seven days unless told otherwise, against the seven before. With --session it
    also shows how that context grew, and its costliest blocks. The folded format is for speedscope
    and other flame graph tools.
    """
    if output != "folded":
        blocks = _BLOCKS if listing.limit is None else listing.limit or sys.maxsize
        own = {"by": by, "blocks": blocks}
        selection, tables = measured("profile", own, wanted, now, redact=redact, demo=demo)
        console.print_tables(
            tables, output, listing, redacted=redact, demo=demo, selection=selection
        )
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
