"""`gauged boot`."""

import os
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.cli.shared import console, options
from gauged.cli.shared.source import peek
from gauged.core.errors import GaugedError
from gauged.core.text import clean
from gauged.gauges.startup import built_in, forecast, wording
from gauged.harnesses import registry
from gauged.report import markdown
from gauged.report.tables import Listing, as_asked, in_order
from gauged.system.projects import checkout_of, project_of


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@options.valued("--against GIT_REF", "Show what the work tree changes against this commit.")
@options.valued("--max-tokens N", "Exit 1 if the total is over this.", type=click.IntRange(0))
@click.option(
    "--project-only",
    is_flag=True,
    help="Count only the repository's files, so that every clone gives the same answer.",
)
@options.harness
@options.output("json", "csv", "markdown")
@options.listing
def boot(
    folder: Path,
    against: str | None,
    max_tokens: int | None,
    project_only: bool,
    harness: str | None,
    output: str,
    listing: Listing,
) -> None:
    """Show what a new session in FOLDER would load before you type.

    Reads the disk, and needs no history or install. The total covers instruction files, the memory
    index, skills and agents. The harness's built-in parts are shown apart, and are not in it.
    """
    # What this machine has must not change the count of a repository.
    usual = registry.default() if project_only else registry.in_use()[0]
    chosen, cwd = registry.named(harness) if harness else usual, os.path.realpath(folder)
    found, startup = forecast.of(chosen, cwd, against, project_only=project_only)
    tree = chosen.tree_of(chosen.current_root())
    observed = peek(lambda contents: built_in.latest(contents, tree, project_of(cwd), startup))
    found.built_in, found.max_tokens = observed or found.built_in, max_tokens
    said = wording.Wording(found, clean(checkout_of(cwd) or cwd), is_public=output == "markdown")
    table = said.table()
    if output == "json":
        rows = {"rows" if found.changes is None else "changes": as_asked([table], listing)[0].rows}
        console.print_json(**asdict(found) | rows, ok=not found.is_over, method=wording.METHOD)
    elif output == "markdown":
        print(markdown.layout(in_order([table], listing)[0].blocks()))
    else:
        console.print_table(table, output, listing)
    if output == "text":
        for other in (one for one in registry.in_use() if not (harness or one is chosen)):
            console.tell(
                f"That is for {chosen.title}. For {other.title}, add: --harness {other.name}"
            )
    if found.is_over:
        raise GaugedError(wording.verdict(found))
