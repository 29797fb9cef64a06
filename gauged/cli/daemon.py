"""`gauged daemon`."""

import click

from gauged.cli.shared import console
from gauged.core.errors import GaugedError
from gauged.daemon import control, server
from gauged.harnesses import registry
from gauged.system import sockets
from gauged.system.home import Home


@click.command()
@click.option("--stop", is_flag=True, help="Stop the running daemon instead.")
@click.option("--check", is_flag=True, help="Only exit 0 if a daemon answers and can work.")
@click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Also serve Prometheus metrics, at /metrics on this port.",
)
@click.option(
    "--metrics-host",
    default=sockets.LOOPBACK,
    metavar="ADDRESS",
    help="For the metrics, in place of 127.0.0.1. Meant for a container.",
)
@click.option("--detached", is_flag=True, hidden=True)
def daemon(
    stop: bool, check: bool, metrics_port: int | None, metrics_host: str, detached: bool
) -> None:
    """Run the daemon in the foreground.

    Once gauged is installed, each new session starts one if none is running.
    """
    home = Home.locate()
    if stop:
        console.tell("The daemon is stopped." if control.stop(home) else "No daemon was running.")
    elif check:
        health = control.health(home)
        if health is None or health["error"]:
            raise GaugedError(
                f"The daemon cannot work: {health['error']}" if health else "No daemon answers."
            )
    else:
        # A hook's daemon watches the folders that the ledger names, and no other.
        roots = [] if detached else registry.current_roots()
        server.serve(home, roots, server.Options(detached, metrics_port, metrics_host))
