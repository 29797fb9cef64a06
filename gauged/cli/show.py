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
from gauged.core.output import Table
from gauged.core.text import clean
from gauged.gauges.measures.selection import Selection, selection_of
from gauged.harnesses.protocol import Harness
from gauged.index.queries.view import View, each_that_can
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report.redact import redactor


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
        with formatter.section("Tables"):
            formatter.write_dl(
                [(n, one.question) for n, one in gauges.every().items() if one.measure]
            )


def _is_weekly(given: dict[str, Any]) -> bool:
    gauge = gauges.named(given["name"])
    return not (gauge and gauge.covers_all_history)


@click.command(cls=_Show)
@click.argument("name", metavar="TABLE", type=_TableName())
@options.output("json", "csv")
@functools.partial(options.selection, is_weekly=_is_weekly)
@options.redact
@options.demo
@click.option("--boot", type=int, metavar="N", help="With boot --session: only this boot.")
@click.option("--against", metavar="ID[:N]", help="With boot --session: compare with this boot.")
@click.option("--item", metavar="NAME", help="With boot: one item's versions.")
def show(
    name: str,
    output: str,
    wanted: Filter,
    now: datetime,
    redact: bool,
    demo: bool,
    boot: int | None,
    against: str | None,
    item: str | None,
) -> None:
    """Print one of the tables behind the report.

    Covers the last seven days unless told otherwise, and memory all history. JSON and CSV hold
    more fields than text.
    """
    if name != "boot" and (against or item or boot is not None):
        raise GaugedError("--boot, --against and --item belong to: gauged show boot")
    own = {"boot": boot, "against": against, "item": item and clean(item)}
    print_gauge(name, own, output, wanted, now, redact=redact, demo=demo)


def print_gauge(
    name: str,
    own: dict[str, Any],
    output: str,
    wanted: Filter,
    now: datetime,
    *,
    redact: bool,
    demo: bool,
) -> None:
    """`own` are the options that belong to this gauge."""

    def question(synced: Synced) -> tuple[Selection, dict[Harness, Table]]:
        view, gauge = View(synced, wanted, now, demo=demo, options=own), gauges.named(name)
        assert gauge
        selection = shown(selection_of(view), "")
        tables = each_that_can(gauge.table, gauge.views(view))
        return selection, {its.harness: shown(table, "") for its, table in tables}

    shown = redactor(redact)
    selection, tables = ask(question, demo=demo, only_reads=True)
    hint = " For all history, add --all." if selection.since or selection.until else ""
    for harness, table in tables.items():
        whose = replace(selection, harness=harness.name) if len(tables) > 1 else selection
        title = f"{table.title or name.capitalize()}: {whose.described()}"
        title += " (DEMO, generated data)" if demo else ""
        tables[harness] = table._replace(title=title, empty=table.empty + hint)
    by_name = {harness.name: table for harness, table in tables.items()}
    console.print_tables(by_name, output, redacted=redact, demo=demo, selection=selection)
