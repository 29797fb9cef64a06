import time
from pathlib import Path

import click
import msgspec

from gauged.cli import console, options
from gauged.home import Home
from gauged.ingest.stores import open_stores
from gauged.report.c34 import as_text
from gauged.report.table import SCHEMA_VERSION
from gauged.studies import c34_records, c34_share, drift
from gauged.studies.c34 import judge


@click.command()
@click.option("--records", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--exploratory", is_flag=True, help="Give the figures and no verdict.")
@click.option(
    "--assert-json", "saved", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@options.output("json")
def c34(records: Path, exploratory: bool, saved: Path | None, output: str) -> None:
    """Search against an authored index."""
    result = judge(c34_records.load(records), exploratory=exploratory)
    with open_stores(Home.locate()) as stores:
        c34_share.record(stores.ledger, round(time.time() * 1000), result)
    fields = msgspec.structs.asdict(result)
    if output == "json":
        console.print_json(**fields)
    else:
        print(as_text(result, console.page()))
    if saved:
        drift.assert_same({"schema_version": SCHEMA_VERSION, **fields}, saved)
