"""`gauged why`."""

from datetime import datetime

import click
from msgspec.structs import asdict

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError
from gauged.core.output import Heading, spaced
from gauged.core.text import clean
from gauged.gauges.why import inquiry
from gauged.gauges.why import wording as answers
from gauged.harnesses.protocol import Harness
from gauged.index.queries.view import View, each_that_can
from gauged.index.scope import Filter
from gauged.index.store import Synced


@click.command()
@click.argument("item")
@options.output("json")
@click.option(
    "--lines",
    type=click.IntRange(0, 1_000_000),
    default=3,
    metavar="N",
    help="Transcript lines to show for each figure: 3 unless given.",
)
@options.explain
@options.selection_of_all
@options.demo
def why(
    item: str, output: str, lines: int, explain: bool, wanted: Filter, now: datetime, demo: bool
) -> None:
    """Show the transcript lines behind the figures of one item.

    ITEM is a skill, agent, tool, MCP server, plugin, memory, file or shell command, by its name or
    a part of it, or the number of a piece of advice. Covers all history unless told otherwise.
    """
    if not item.strip():
        raise GaugedError("Name an item. To list them, run: gauged show boot")

    typed = clean(item.strip())

    def question(synced: Synced) -> dict[Harness, inquiry.Why]:
        views = View(synced, wanted, now).by_harness
        found = each_that_can(lambda view: inquiry.ask(view, typed, lines), views)
        return {view.harness: answer for view, answer in found}

    found = ask(question, demo=demo, only_reads=True)
    (lead, first), *others = found.items()
    if output == "json":
        each = {"by_harness": {one.name: why for one, why in found.items()}} if others else {}
        console.print_json(demo=demo, **asdict(first), harness=lead.name, **each)
    elif others:
        each_said = (
            [Heading(f"In {one.title}"), *answers.blocks(why, explain=explain)]
            for one, why in found.items()
        )
        console.print_blocks(spaced(*each_said), demo=demo)
    else:
        console.print_blocks(answers.blocks(first, explain=explain), demo=demo)
