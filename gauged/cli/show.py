"""`gauged show`."""

import functools
from datetime import datetime
from typing import Any

import click
from msgspec.structs import replace

from gauged import gauges
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError
from gauged.core.output import Line, Table
from gauged.core.text import clean
from gauged.gauges.measures.selection import Selection, selection_of
from gauged.harnesses.protocol import Harness
from gauged.index.queries.view import View, each_that_can
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report.redact import redactor
from gauged.report.tables import Listing


class _TableName(click.Choice):  # type: ignore[type-arg]
    """A gauge that has a table. The others are imported only to list them."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @functools.cached_property
    def choices(self) -> list[str]:  # type: ignore[override]
        return [name for name, gauge in gauges.every().items() if gauge.measure]

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        gauge = gauges.named(value.lower())
        return value.lower() if gauge and gauge.measure else super().convert(value, param, ctx)


class _Show(click.Command):
    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        tables = {name: one for name, one in gauges.every().items() if one.measure}
        for topic in gauges.Topic:
            formatter.write_paragraph()
            formatter.write(f"{topic.question}\n")
            with formatter.indentation():
                own = [(name, one) for name, one in tables.items() if one.topic is topic]
                formatter.write_dl([(f"{name:10}", one.question) for name, one in own])


def _is_weekly(given: dict[str, Any]) -> bool:
    gauge = gauges.named(given["name"])
    return not (gauge and gauge.covers_all_history)


@click.command(cls=_Show)
@click.argument("name", metavar="TABLE", type=_TableName())
@options.output("json", "csv")
@options.listing
@functools.partial(options.selection, is_weekly=_is_weekly)
@options.redact
@options.demo
@click.option("--boot", type=int, metavar="N", help="With boot --session: only this boot.")
@click.option("--against", metavar="ID[:N]", help="With boot --session: compare with this boot.")
@click.option("--item", metavar="NAME", help="With boot: one item's versions.")
@click.option("--prompt", is_flag=True, help="With memory: print a prompt that tidies it.")
def show(
    name: str,
    output: str,
    listing: Listing,
    wanted: Filter,
    now: datetime,
    redact: bool,
    demo: bool,
    boot: int | None,
    against: str | None,
    item: str | None,
    prompt: bool,
) -> None:
    """Answer one question with a table: memory, rules, cache and more.

    Covers the last seven days unless told otherwise; memory, sections and rules cover all history.
    JSON and CSV hold more fields than text.
    """
    if name != "boot" and (against or item or boot is not None):
        raise GaugedError("--boot, --against and --item belong to: gauged show boot")
    if prompt and (name != "memory" or redact or output != "text"):
        raise GaugedError("--prompt belongs to plain text of: gauged show memory")
    own = {"boot": boot, "against": against, "item": item and clean(item)}
    selection, tables = measured(name, own, wanted, now, redact=redact, demo=demo)
    if not prompt:
        console.print_tables(
            tables, output, listing, redacted=redact, demo=demo, selection=selection
        )
    elif lines := [line for table in tables.values() for line in table.prompt]:
        console.print_blocks(map(Line, lines))
    else:
        console.tell("No memory file needs tidying.")


def measured(
    name: str, own: dict[str, Any], wanted: Filter, now: datetime, *, redact: bool, demo: bool
) -> tuple[Selection, dict[str, Table]]:
    """A gauge's table for each harness. `own` are the options that belong to this gauge."""
    gauge = gauges.named(name)
    assert gauge

    def question(synced: Synced) -> tuple[Selection, dict[Harness, Table]]:
        view = View(synced, wanted, now, demo=demo, options=own)
        selection = shown(selection_of(view), "")
        tables = each_that_can(gauge.table, gauge.views(view))
        return selection, {its.harness: shown(table, "") for its, table in tables}

    shown = redactor(redact)
    selection, tables = ask(question, demo=demo, only_reads=True)
    hint = " For all history, add --all." if selection.since or selection.until else ""
    for harness, table in tables.items():
        whose = replace(selection, harness=harness.name) if len(tables) > 1 else selection
        title = f"{table.title or gauge.title or name.capitalize()}: {whose.described()}"
        title += " (DEMO, generated data)" if demo else ""
        tables[harness] = table._replace(title=title, empty=table.empty + hint)
    return selection, {harness.name: table for harness, table in tables.items()}
