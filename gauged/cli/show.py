import functools
from datetime import datetime

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError
from gauged.core.output import Table
from gauged.core.text import clean
from gauged.core.window import ms_of
from gauged.index.queries.view import View
from gauged.index.scope import Filter, Scope
from gauged.index.store import Synced
from gauged.report.redact import Redactor
from gauged.report.selection import Selection, selection_of
from gauged.report.tables import LIFELONG, Asked, table_named

TABLES = (
    "sessions",
    "boot",
    "skills",
    "tools",
    "memory",
    "pointers",
    "reads",
    "reuse",
    "pushes",
    "compaction",
    "tiers",
)


@click.command()
@click.argument("name", metavar="TABLE", type=click.Choice(TABLES, case_sensitive=False))
@options.output("json", "csv")
@functools.partial(options.selection, is_weekly=lambda given: given["name"] not in LIFELONG)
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

    \b
    sessions    each session, its mode, work and tokens
    boot        what contexts were given, and what that cost
    skills      each skill: offered, used and carried
    tools       the same for plugins, MCP servers, agents and tools
    memory      each memory file, and whether it came back
    pointers    how often index lines were followed, by form and model
    reads       each read, with its tier and cause
    reuse       passages that came back in what the agent wrote
    pushes      what was delivered in mid-session
    compaction  what was dropped, read again or carried for nothing
    tiers       the whole set-up on one page

    Covers the last seven days unless told otherwise, and memory all history. JSON and CSV hold
    more fields than text.
    """
    if name != "boot" and (against or item or boot is not None):
        raise GaugedError("--boot, --against and --item belong to: gauged show boot")

    def question(synced: Synced) -> tuple[Selection, Table]:
        scope = Scope.of(synced.db, wanted)
        asked = Asked(View(synced, wanted), ms_of(now), boot, against, item and clean(item))
        return selection_of(scope, now), table_named(name, asked)

    selection, table = ask(question, demo=demo)
    if redact:
        redactor = Redactor()
        selection, table = redactor(selection), redactor.table(table)
    title = f"{table.title or name.capitalize()}: {selection.described()}"
    hint = " For all history, add --all." if selection.since or selection.until else ""
    table = table._replace(title=title + " (DEMO, generated data)" * demo, empty=table.empty + hint)
    console.print_table(table, output, redacted=redact, demo=demo, selection=selection)
