from datetime import datetime

import click

from gauged.cli import console, options
from gauged.cli.source import ask
from gauged.index.scope import Filter
from gauged.report import model, table, text


@click.command()
@options.output("json")
@options.selection
@options.demo
def report(output: str, wanted: Filter, now: datetime, demo: bool) -> None:
    """Say what was loaded, what it cost and what came back.

    Covers the last seven days unless told otherwise. Syncs first, and needs no install or daemon.
    """
    built = ask(lambda synced: model.build(synced, wanted, now, demo=demo), demo=demo)
    print(table.as_json(built) if output == "json" else text.render(built, console.page()))
