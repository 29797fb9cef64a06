import sys

import click

from gauged.cli.shared import console, options
from gauged.core.text import printable
from gauged.harnesses.claude_code import layout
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
    checks = examine(Home.locate(), layout.current_root())
    healthy = all(check.status != "fail" for check in checks)
    if output == "json":
        console.print_json(ok=healthy, checks=checks)
    else:
        page = console.page()
        for check in checks:
            label = f"{check.status:<5} {check.name}".ljust(_INDENT)
            label = label if check.status == "ok" else page.bold(label)
            print(label + "\n".join(page.wrap(check.finding, _INDENT)))
            if check.fix:
                print(f"{'':{_INDENT}}Fix: {printable(check.fix)}")
    sys.exit(0 if healthy else 1)
