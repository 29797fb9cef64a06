"""The `experiment` group, and `arm`, which runs before every launch and so imports little."""

import io
import os
import sys

import click

from gauged.cli.shared.lazy import LazyGroup
from gauged.core import clock
from gauged.core.text import printable
from gauged.harnesses.claude_code.overlay import EMPTY_FILE, EMPTY_INLINE
from gauged.research.crossover.launch import current_overlay
from gauged.system.home import Home

_MODULES = {
    name: "research.crossover.group" if name == "arm" else "research.crossover.commands"
    for name in ("plan", "start", "arm", "status", "stop", "verify")
}


@click.group(cls=LazyGroup, groups={"Commands": _MODULES})
def experiment() -> None:
    """Find out whether a setting helps, by a randomised crossover.

    Each day is assigned at random to one of two settings overlays. Begin with `plan`.
    """
    # `arm` runs before every session, and must stay quick.
    if click.get_current_context().invoked_subcommand != "arm":
        from gauged.cli.shared import options

        options.warn_if_nothing_counts()


@click.command()
def arm() -> None:
    """Print the path of today's overlay.

    \b
    Launch Claude Code as: claude --settings "$(gauged experiment arm)"

    It edits no settings. When nothing runs or anything fails, the overlay is empty.
    """
    path = None
    try:
        path = current_overlay(Home.locate(), clock.now_ms())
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
