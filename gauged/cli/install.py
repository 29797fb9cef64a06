"""The commands `install` and `uninstall`."""

from collections.abc import Sequence
from pathlib import Path

import click

from gauged.capture.sync import sync
from gauged.cli.report import every_gauge
from gauged.cli.shared import console, options
from gauged.core.listener import Listener
from gauged.harnesses.hooks import hooks_of
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.install import setup, status_line
from gauged.report import weekly
from gauged.research import api as research
from gauged.system.home import Home


@click.command()
@options.config_dirs
@click.option(
    "--no-daemon", is_flag=True, help="Start none, now or later: yours is in a container."
)
@options.dry_run
@options.unasked
def install(folders: Sequence[Path], no_daemon: bool, dry_run: bool) -> None:
    """Archive your history, add the hooks and print a first report.

    Hooks go into CLAUDE_CONFIG_DIR, or ~/.claude. Codex needs none, and is found by itself. It
    starts the daemon, and is safe to run again.
    """
    home, terminal = Home.locate(), console.Terminal()
    roots = setup.roots_at(folders or setup.usual_roots())
    if dry_run:
        console.print_dry_run(hooks.adding(home.hook).diff() for hooks in hooks_of(roots))
        daemon = "" if no_daemon else " and start the daemon"
        console.tell(f"Install would also archive your history in {home.path}{daemon}.")
        return
    setup.install(home, [*roots], terminal, research.register_studies, starting=not no_daemon)
    # All that a sync has to say has been said, and a wait for the new daemon is not worth a line.
    first = sync(
        home, [*roots], Listener(), lambda s: weekly.build(View(s, Filter()), every_gauge())
    )
    console.tell("")
    print(weekly.as_text(first, console.page()))


@click.command()
@options.config_dirs
@options.dry_run
@options.unasked
def uninstall(folders: Sequence[Path], dry_run: bool) -> None:
    """Remove gauged's hooks and status line, and stop its daemon. Your data stays.

    Covers every config folder that gauged is installed in, unless you name some.
    """
    home = Home.locate()
    roots = setup.named_or_installed(home, folders)
    if dry_run:
        edits = [hooks.removing(home.hook) for hooks in hooks_of(roots)]
        edits += status_line.removals(home, hooks_of(roots))
        console.print_dry_run(edit.diff() for edit in edits)
    else:
        setup.uninstall(home, roots, console.Terminal())
