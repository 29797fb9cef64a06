from typing import Annotated

from typer import Option

from gauged.cli import console


def daemon(
    stop: Annotated[bool, Option("--stop", help="Stop the running daemon instead.")] = False,
    detached: Annotated[bool, Option("--detached", hidden=True)] = False,
) -> None:
    """Run the daemon in the foreground. Once gauged is installed, sessions start it themselves."""
    from gauged.daemon import control, server
    from gauged.harness import layout
    from gauged.home import Home

    home = Home.locate()
    if stop:
        console.tell("The daemon is stopped." if control.stop(home) else "No daemon was running.")
    else:
        # A hook's daemon watches the folders that the ledger names, and no other.
        server.serve(home, [] if detached else [layout.current_root()], detached=detached)
