"""The `gauged` command: its subcommands, and how a failure reaches the user."""

import atexit
import gc
import io
import os
import sqlite3
import sys

import click

import gauged
from gauged.cli.shared.lazy import LazyGroup
from gauged.core.errors import GaugedError
from gauged.system import processes

_GROUPS = {
    "Everyday": {
        "install": "cli.install",
        "report": "cli.report",
        "dashboard": "cli.dashboard",
        "profile": "cli.profile",
        "show": "cli.show",
        "boot": "cli.boot",
        "why": "cli.why",
        "advise": "cli.advice",
        "apply": "cli.advice",
        "undo": "cli.advice",
        "statusline": "cli.statusline",
    },
    "The archive": {"search": "cli.search", "session": "cli.session", "archive": "cli.archive"},
    "Research and teams": {
        "study": "research.studies.commands.group",
        "experiment": "research.crossover.group",
        "team": "team.commands",
    },
    "Upkeep": {
        "doctor": "cli.doctor",
        "sync": "cli.sync",
        "daemon": "cli.daemon",
        "uninstall": "cli.install",
    },
}
_COMPLETION = """\b
For Tab completion, put this in ~/.bashrc, or with zsh_source in ~/.zshrc:
  eval "$(_GAUGED_COMPLETE=bash_source gauged)"
"""
_NO_WINDOWS = (
    "Native Windows is not supported. Install gauged in WSL, where it can read your Windows "
    "history too."
)


@click.group(
    cls=LazyGroup,
    groups=_GROUPS,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_COMPLETION,
)
@click.version_option(gauged.__version__, message="gauged %(version)s")
def _gauged() -> None:
    """What your coding agent loads, what it costs and what comes back.

    Start with `gauged install`, or look first with `gauged report --demo`. Every command has its
    own --help.
    """


def main() -> None:
    if processes.is_native_windows():
        sys.exit(f"gauged: {_NO_WINDOWS}")
    os.umask(0o077)
    # A report makes many objects and next to no cycles, and need not look for any as it exits.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    _prepare_output()
    try:
        _run()
    except BrokenPipeError:
        # Python flushes both again as it exits, and would complain.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(1)


def _prepare_output() -> None:
    """A stream that was closed before gauged began is None."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.StringIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def _run() -> None:
    try:
        try:
            _gauged(prog_name="gauged")
        except RuntimeError as error:
            if "can't start new thread" in str(error):
                raise MemoryError from error
            raise
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except (GaugedError, OSError, MemoryError, sqlite3.DatabaseError) as error:
        from gauged.cli.shared import console, failures

        console.tell(f"gauged: {failures.explain(error)}")
        sys.exit(1)
