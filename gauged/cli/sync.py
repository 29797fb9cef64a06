import os

import click

from gauged.cli import console
from gauged.harness import layout
from gauged.home import Home
from gauged.ingest import sync as ingest
from gauged.report.words import count


@click.command()
@click.option("--rebuild", is_flag=True, help="Make the index again from the evidence.")
@click.option("--background", is_flag=True, hidden=True)
def sync(rebuild: bool, background: bool) -> None:
    """Archive and index what is new.

    Reports and the daemon do this by themselves.
    """
    if background:
        os.nice(10)
    roots = [] if background else [layout.current_root()]
    console.tell(ingest.sync(Home.locate(), roots, console.Terminal(), _finish, rebuild=rebuild))


def _finish(synced: ingest.Synced) -> str:
    if synced.stores.home.metrics.exists():
        from gauged.report import readings

        readings.write(synced)
    return (
        f"Looked in {', '.join(map(str, synced.roots))}: "
        f"{count(synced.checked_files, 'file')} checked, {count(synced.new_events, 'hook event')}, "
        f"{count(synced.read_sessions, 'session')} indexed, "
        f"{synced.matched_sessions:,} matched for reuse."
    )
