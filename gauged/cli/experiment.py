"""The `experiment` group, and `arm`, which runs before every launch and so imports little."""

import importlib
import io
import os
import sys
import time

import click

from gauged.experiments.serving import current_overlay
from gauged.harness.overlay import EMPTY_FILE, EMPTY_INLINE
from gauged.home import Home
from gauged.text import printable

# Each command's module, which is imported only if the command is run.
_MODULES = {
    "plan": "experiment_start",
    "start": "experiment_start",
    "arm": "experiment",
    "status": "experiment_status",
    "stop": "experiment_status",
    "verify": "experiment_status",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"gauged.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_Commands)
def experiment() -> None:
    """Find out whether a setting helps, by a randomised crossover.

    Each day is assigned at random to one of two settings overlays. Begin with `plan`.
    """


def clock_ms() -> int:
    return time.time_ns() // 10**6


@click.command()
def arm() -> None:
    """Print the path of today's overlay.

    \b
    Launch Claude Code as: claude --settings "$(gauged experiment arm)"

    It edits no settings. When nothing runs or anything fails, the overlay is empty.
    """
    path = None
    try:
        path = current_overlay(Home.locate(), clock_ms())
    except Exception as error:
        # Whatever it is, the launch must go on.
        print(
            f"gauged: this session gets no arm ({printable(str(error))}). "
            "To repair that, run: gauged experiment status",
            file=sys.stderr,
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The shell must get the path's own bytes, even if they are not UTF-8.
        sys.stdout.reconfigure(encoding=sys.getfilesystemencoding(), errors="surrogateescape")
    print(path or (EMPTY_FILE if os.path.isfile(EMPTY_FILE) else EMPTY_INLINE))
