"""The command `doctor`."""

import sys

import click

from gauged.cli.shared import console, options
from gauged.core.output import Labelled, Line
from gauged.install.doctor import examine
from gauged.system.home import Home

_INDENT = 15


@click.command()
@options.output("json")
def doctor(output: str) -> None:
    """Check that everything is being recorded.

    Looks at the hooks, daemon, spool, archive, disk space and record types, and gives the fix for
    each fault. Exits 1 if a check fails.
    """
    checks = examine(Home.locate())
    healthy = all(check.status != "fail" for check in checks)
    if output == "json":
        console.print_json(ok=healthy, checks=checks)
    else:
        for check in checks:
            label, is_ok = f"{check.status:<5} {check.name}", check.status == "ok"
            finding = Labelled(label, check.finding, _INDENT, None if is_ok else "bold")
            fix = Line(f"{'':{_INDENT}}Fix: {check.fix}") if check.fix else ""
            console.print_blocks([finding, fix])
    sys.exit(0 if healthy else 1)
