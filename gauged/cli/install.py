from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from gauged.capture.sync import sync
from gauged.cli.shared import console, options
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.settings import settings_edit, settings_file
from gauged.harnesses.protocol import as_root
from gauged.index.scope import Filter
from gauged.install import setup
from gauged.report import model, text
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

    Installs into CLAUDE_CONFIG_DIR, or ~/.claude, and starts the daemon. It is safe to run again.
    """
    home, terminal = Home.locate(), console.Terminal()
    roots = _roots(folders) or [layout.current_root()]
    if dry_run:
        _show_diffs(roots, setup.adding_hooks(home))
        daemon = "" if no_daemon else " and start the daemon"
        console.tell(f"Install would also archive your history in {home.path}{daemon}.")
        return
    setup.install(home, roots, terminal, starting=not no_daemon)
    now = datetime.now(UTC)
    first = sync(home, roots, terminal, lambda synced: model.build(synced, Filter(), now))
    console.tell("")
    print(text.render(first, console.page()))


@click.command()
@options.config_dirs
@options.dry_run
@options.unasked
def uninstall(folders: Sequence[Path], dry_run: bool) -> None:
    """Remove gauged's hooks and stop its daemon. Your data stays.

    Covers every config folder that gauged is installed in, unless you name some.
    """
    home = Home.locate()
    roots = _roots(folders) or sorted({layout.current_root(), *setup.installed_roots(home)})
    if dry_run:
        _show_diffs(roots, settings_file.without_hooks)
    else:
        setup.uninstall(home, roots, console.Terminal())


def _roots(folders: Sequence[Path]) -> list[Path]:
    return list(dict.fromkeys(map(as_root, folders)))


def _show_diffs(roots: list[Path], change: settings_edit.Change) -> None:
    for path in map(layout.settings_of, roots):
        console.print_diff(
            settings_edit.preview(path, change).diff() or [f"{path} needs no change."]
        )
    console.tell("Dry run: nothing was changed.")
