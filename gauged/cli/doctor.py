from typer import Exit

from gauged.cli import console, options
from gauged.cli.options import TextOrJson
from gauged.text import printable

_INDENT = 15


def doctor(output: options.Format = TextOrJson.TEXT) -> None:
    """Check the hooks, daemon, spool, archive, disk and record types. Exits 1 if a check fails."""
    from gauged.harness import layout
    from gauged.home import Home
    from gauged.install.doctor import examine
    from gauged.report.model import SCHEMA_VERSION
    from gauged.report.table import as_json

    checks = examine(Home.locate(), layout.current_root())
    healthy = all(check.status != "fail" for check in checks)
    if output is TextOrJson.JSON:
        print(as_json({"schema_version": SCHEMA_VERSION, "ok": healthy, "checks": checks}))
    else:
        page = console.page()
        for check in checks:
            label = f"{check.status:<5} {check.name}".ljust(_INDENT)
            label = label if check.status == "ok" else page.bold(label)
            print(label + "\n".join(page.wrap(check.finding, _INDENT)))
            if check.fix:
                print(f"{'':{_INDENT}}Fix: {printable(check.fix)}")
    raise Exit(0 if healthy else 1)
