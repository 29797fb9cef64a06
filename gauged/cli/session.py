"""`gauged session`."""

import click
from msgspec.structs import asdict

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError
from gauged.core.text import clean
from gauged.index.queries.conversation import conversation
from gauged.report import conversation as layouts


@click.command()
@click.argument("name", metavar="ID")
@click.option("--full", is_flag=True, help="Show each tool's whole input and result.")
@options.output("markdown", "json")
@options.harness
@options.demo
def session(name: str, full: bool, output: str, harness: str | None, demo: bool) -> None:
    """Print a conversation, and how to resume it.

    ID is the start of a session's id. Each tool call takes one line, each compaction's summary
    stands with the prompts that it replaced, and subagents follow at the end.
    """
    if not name:
        raise GaugedError("Name a session. To find one, run: gauged search WORDS")
    found = ask(
        lambda synced: conversation(synced, clean(name), harness), demo=demo, only_reads=True
    )
    if output == "json":
        console.print_json(demo=demo, **asdict(found), resume=layouts.resume_commands(found))
        return
    if output == "markdown":
        lines = layouts.as_markdown(found, full=full)
    else:
        lines = layouts.as_text(found, console.page(), full=full)
    print(console.DEMO * demo + "\n".join(lines))
