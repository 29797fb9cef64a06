import importlib
import sys
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gauged.cli import console, options
from gauged.errors import GaugedError
from gauged.text import clean

if TYPE_CHECKING:
    from gauged.ingest.sync import Synced
    from gauged.report.model import Selection
    from gauged.report.table import Table


class Name(StrEnum):
    SESSIONS = "sessions"
    BOOT = "boot"
    SKILLS = "skills"
    TOOLS = "tools"
    MEMORY = "memory"
    READS = "reads"
    REUSE = "reuse"
    PUSHES = "pushes"
    COMPACTION = "compaction"
    TIERS = "tiers"


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def show(
    name: Annotated[Name, Argument(metavar="TABLE", case_sensitive=False, help=", ".join(Name))],
    output: Annotated[
        Output, Option("--format", case_sensitive=False, help="JSON and CSV hold more fields.")
    ] = Output.TEXT,
    since: options.Since = None,
    until: options.Until = None,
    everything: options.All = False,
    project: options.Project = None,
    session: options.Session = None,
    mode: options.OneMode = None,
    demo: options.Demo = False,
    boot: Annotated[
        int | None, Option(metavar="N", help="With boot --session: only this boot.")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="ID[:N]", help="With boot --session: compare with this boot.")
    ] = None,
    item: Annotated[
        str | None, Option(metavar="NAME", help="With boot: one item's versions.")
    ] = None,
) -> None:
    """Print one of the tables behind the report.

    Covers the last seven days unless told otherwise. The memory table lists every file, and
    counts reads and reuse within those days. Syncs first, and needs no install or daemon.
    """
    from gauged.cli.source import ask
    from gauged.gauges.holdings import Holdings
    from gauged.index.scope import Scope
    from gauged.report import model
    from gauged.report.table import as_csv, as_json
    from gauged.report.tables import Asked

    if name is not Name.BOOT and (against or item or boot is not None):
        raise GaugedError("--boot, --against and --item belong to: gauged show boot")
    now = datetime.now(UTC)
    wanted = options.filter_of(since, until, everything, project, session, mode, now)

    def question(synced: "Synced") -> "tuple[Selection, Table]":
        scope = Scope(synced.db, wanted)
        module = importlib.import_module(f"gauged.report.tables.{name}")
        holdings = Holdings(scope, synced.stores.settings)
        asked = Asked(
            holdings,
            synced.stores.archive.catalog,
            round(now.timestamp() * 1000),
            boot,
            against,
            item and clean(item),
        )
        return model.selection(scope, now), module.table(asked)

    selection, table = ask(question, now, demo=demo)
    if output is Output.JSON:
        head = {"schema_version": model.SCHEMA_VERSION, "demo": demo, "selection": selection}
        print(as_json({**head, "method": table.method, "rows": table.rows, **(table.extra or {})}))
    elif output is Output.CSV:
        sys.stdout.write(as_csv(table))
    else:
        _print(name, selection, table, demo)


def _print(name: Name, selection: "Selection", table: "Table", demo: bool) -> None:
    from gauged.report.table import as_text
    from gauged.report.text import describe

    page = console.page()
    title = f"{table.title or name.capitalize()}: {describe(selection)}"
    lines = [*page.wrap(title + " (DEMO, generated data)" * demo), "", *as_text(table, page)]
    if not table.rows:
        windowed = selection.since or selection.until
        lines.append("Nothing here." + (" For all history, add --all." if windowed else ""))
    lines.append("")
    for remark in table.remarks:
        lines += page.wrap(remark, 2) or [""]
    print("\n".join([*lines, *map(page.dim, page.wrap(table.method))]))
