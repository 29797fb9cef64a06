"""The `gauged` command: its subcommands, and how a failure reaches the user."""

import errno
import io
import os
import sqlite3
import sys
from typing import Annotated

import typer

import gauged
from gauged.cli import console, daemon, doctor, install, report, show, sync
from gauged.errors import GaugedError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    install.install,
    report.report,
    show.show,
    sync.sync,
    doctor.doctor,
    daemon.daemon,
    install.uninstall,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gauged {gauged.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """What Claude Code loads, what it costs and what comes back.

    Start with `gauged install`, or look first with `gauged report --demo`.
    """


def main() -> None:
    os.umask(0o077)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="gauged")
    except (GaugedError, OSError, sqlite3.OperationalError) as error:
        console.tell(f"gauged: {explain(error)}")
        sys.exit(1)


def explain(error: Exception) -> str:
    if isinstance(error, GaugedError):
        return str(error)
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    if is_full or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return "The disk is full. What was archived is safe. Free some space, then run: gauged sync"
    if isinstance(error, OSError):
        where = (
            f": {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes) else ""
        )
        return f"{error.strerror or error}{where}. For more, run: gauged doctor"
    return f"SQLite says: {error}. For more, run: gauged doctor"
