import os
from typing import Annotated

from typer import Option

from gauged.cli import console


def sync(
    rebuild: Annotated[
        bool, Option("--rebuild", help="Throw the index away and make it again from the evidence.")
    ] = False,
    background: Annotated[bool, Option("--background", hidden=True)] = False,
) -> None:
    """Archive and index what is new. Reports and the daemon do this by themselves."""
    from gauged.harness import layout
    from gauged.home import Home
    from gauged.ingest import sync as ingest
    from gauged.report.words import count

    if background:
        os.nice(10)

    def summary(synced: ingest.Synced) -> str:
        return (
            f"Looked in {', '.join(map(str, synced.roots))}: "
            f"{count(synced.checked_files, 'new or changed file')}, "
            f"{count(synced.new_events, 'hook event')}, "
            f"{count(synced.read_sessions, 'session')} indexed, "
            f"{synced.matched_sessions:,} matched for reuse."
        )

    roots = [] if background else [layout.current_root()]
    console.tell(ingest.sync(Home.locate(), roots, console.Terminal(), summary, rebuild=rebuild))
