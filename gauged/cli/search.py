"""`gauged search`."""

from collections.abc import Sequence
from datetime import datetime

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError
from gauged.core.output import Table
from gauged.core.privacy import Fields
from gauged.core.text import clean
from gauged.index.scope import Filter
from gauged.report import search_results, tables
from gauged.report.search_results import EXACT, REGEX, WORDS

_LIMITS = {"text": 10, "json": 100, "csv": 100}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--exact", is_flag=True, help="Scan everything, tool results too, for this very text."
)
@click.option("--regex", is_flag=True, help="The same, for a Python regular expression.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="How many sessions and memories to show: 10 at most, or 100 in JSON and CSV.",
)
@options.output("json", "csv")
@options.explain
@options.selection_of_all
@options.demo
def search(
    text: Sequence[str],
    exact: bool,
    regex: bool,
    limit: int | None,
    output: str,
    explain: bool,
    wanted: Filter,
    now: datetime,
    demo: bool,
) -> None:
    """Find sessions and memories by words or a phrase.

    Looks in titles, prompts, replies, tool inputs and memories, of all time. Every word must match,
    and the words as one phrase rank first. Shows up to three matches for each session, or all of
    them with --session. No sign is syntax, but words between double quotes must stand together.
    """
    if exact and regex:
        raise GaugedError("Give either --exact or --regex.")
    typed, how = clean(" ".join(text)), EXACT if exact else REGEX if regex else WORDS
    results = ask(
        lambda synced: search_results.results(synced, wanted, typed, how, limit or _LIMITS[output]),
        demo=demo,
        only_reads=True,
    )
    if output == "text":
        page = console.page()

        def laid_out(groups: int) -> str:
            lines = search_results.as_text(results.first(groups), page, explain=explain)
            return console.DEMO * demo + "\n".join(lines)

        is_cut = page.width and not limit
        print(laid_out(tables.most_that_fit(laid_out, page) if is_cut else len(results.groups())))
        return
    found = results.found
    totals = Fields(sessions=found.sessions, files=found.files, out_of=found.out_of)
    extra = {"query": typed, "how": results.how, "found": totals, "unreadable": found.unreadable}
    console.print_table(Table(found.rows, (), results.method, (), extra), output, demo=demo)
    if len(results.groups()) < found.sessions + found.files:
        console.tell(f"{results.summary()} For more, add --limit N.")
