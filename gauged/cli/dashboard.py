"""`gauged dashboard`."""

import contextlib
import functools
import threading

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import history
from gauged.system import processes, sockets


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port. Without it, any that is free.",
)
@click.option("--no-open", "--no-browser", is_flag=True, help="Only print the address.")
@options.harness
@options.demo
def dashboard(port: int, no_open: bool, harness: str | None, demo: bool) -> None:
    """Open the report as local pages, with charts and tables.

    The pages are read-only, on 127.0.0.1, and need the token in the printed address. Ctrl-C stops
    it.
    """
    from gauged.cli.report import every_gauge
    from gauged.daemon.dashboard import Dashboard

    # uvicorn raises the signal again once it has stopped, which must not skip the clean-up.
    processes.treat_kill_as_ctrl_c()
    with (
        contextlib.suppress(KeyboardInterrupt),
        sockets.listen(port) as listener,
        history(demo=demo, only_reads=True) as ask,
    ):
        ask(lambda _: None)
        served = Dashboard(listener, ask, every_gauge(), demo=demo)
        chosen = f"&harness={harness}" if harness else ""
        print(served.url + chosen, flush=True)
        console.tell("The dashboard is at that address. Ctrl-C stops it.")
        if not no_open and processes.has_screen():
            import webbrowser

            opening = functools.partial(webbrowser.open, served.url_for_one_use() + chosen)
            threading.Thread(target=opening, daemon=True).start()
        served.serve()
