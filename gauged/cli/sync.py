"""`gauged sync`."""

import click

from gauged.capture import health
from gauged.capture import sync as ingest
from gauged.cli.shared import console
from gauged.core import clock, words
from gauged.core.words import count
from gauged.evidence import repositories
from gauged.harnesses import registry
from gauged.index import store
from gauged.system import processes
from gauged.system.home import Home


@click.command()
@click.option("--rebuild", is_flag=True, help="Make the index again from the evidence.")
@click.option("--background", is_flag=True, hidden=True)
def sync(rebuild: bool, background: bool) -> None:
    """Archive and index what is new.

    Reports and the daemon do this by themselves. This and the daemon also forget what is past your
    retention, where that is routine.
    """
    if background:
        processes.lower_priority()
    roots = [] if background else registry.current_roots()
    done = ingest.sync(
        Home.locate(),
        roots,
        console.Terminal(),
        _finish,
        rebuild=rebuild,
        discovering=True,
        expiring=True,
    )
    console.tell(done)


def _finish(synced: store.Synced) -> str:
    repositories.note(synced.stores.ledger)
    if synced.stores.home.metrics.exists():
        from gauged.report import metrics

        metrics.write(synced)
    found = (
        *health.of_config(synced.stores),
        *health.of_expiry(synced.db, synced.stores, clock.now_ms()),
    )
    for finding in found:
        console.Terminal().warning(words.finding(finding))
    return (
        f"Looked in {', '.join(synced.stores.trees.places(synced.roots))}: "
        f"{count(synced.checked_files, 'file')} checked, {count(synced.new_events, 'hook event')}, "
        f"{count(synced.read_sessions, 'session')} indexed, "
        f"{synced.matched_sessions:,} matched for reuse."
    )
