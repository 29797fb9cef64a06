import click

from gauged.cli import console
from gauged.daemon import control, server
from gauged.harness import layout
from gauged.home import Home


@click.command()
@click.option("--stop", is_flag=True, help="Stop the running daemon instead.")
@click.option("--detached", is_flag=True, hidden=True)
def daemon(stop: bool, detached: bool) -> None:
    """Run the daemon in the foreground.

    Once gauged is installed, each new session starts one if none is running.
    """
    home = Home.locate()
    if stop:
        console.tell("The daemon is stopped." if control.stop(home) else "No daemon was running.")
    else:
        # A hook's daemon watches the folders that the ledger names, and no other.
        server.serve(home, [] if detached else [layout.current_root()], detached=detached)
