"""`gauged statusline`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import clock
from gauged.core.errors import GaugedError
from gauged.core.text import clean, decode
from gauged.harnesses.hooks import hooks_of
from gauged.index.cache import Cache
from gauged.index.queries import latest
from gauged.index.queries.costs import PriceList
from gauged.index.store import Synced
from gauged.parsing.config_files import object_in, value_at
from gauged.report.status_line import status_line
from gauged.system.home import Home

_NO_SESSION = (
    'Give Claude Code\'s status line JSON on stdin, such as {"session_id": "..."}. '
    "To show the line in Claude Code, run: gauged statusline --install"
)


@click.command()
@click.option("--install", is_flag=True, help="Show it in Claude Code, unless you have your own.")
@click.option("--uninstall", is_flag=True, help="Take it out again, and keep the hooks.")
@options.config_dirs
@options.dry_run
def statusline(install: bool, uninstall: bool, folders: Sequence[Path], dry_run: bool) -> None:
    """Show the context's size and the cache's expiry as you work.

    It gives the context's size, until when the cache is warm, what a cold start costs, and the
    largest block. The session is the session_id of the JSON on stdin. It prints nothing for a
    session that has made no request.
    """
    if install and uninstall:
        raise click.UsageError("Give --install or --uninstall, not both.")
    if install or uninstall:
        _change_settings(folders, adding=install, dry_run=dry_run)
    elif folders or dry_run:
        raise click.UsageError("--config-dir and --dry-run go with --install or --uninstall.")
    else:
        _print_line()


def _print_line() -> None:
    is_piped = sys.stdin and not sys.stdin.isatty()
    given = object_in(decode(sys.stdin.buffer.read())) if is_piped else {}
    name, model = given.get("session_id"), str(value_at(given, ("model", "id")))
    if not (name and isinstance(name, str)):
        raise GaugedError(_NO_SESSION)

    def question(synced: Synced) -> list[str]:
        prices = PriceList(Cache(synced.stores.home.cache), synced.stores.settings.prices)
        found = latest.of_sessions(synced.db, [clean(name)]).values()
        return [status_line(one, prices).at(clock.now_ms(), model) for one in found]

    for line in ask(question, only_reads=True):
        print(line)


def _change_settings(folders: Sequence[Path], *, adding: bool, dry_run: bool) -> None:
    from gauged.install import setup
    from gauged.install import status_line as setting

    home, terminal = Home.locate(), console.Terminal()
    roots = setup.named_or_installed(home, folders)
    if not (every := hooks_of(roots)):
        raise GaugedError(
            f"{next(iter(roots.values())).title} has no status line that gauged can set."
        )
    if dry_run:
        edits = (
            setting.additions(home, every, terminal) if adding else setting.removals(home, every)
        )
        console.print_dry_run(edit.diff() for edit in edits)
    elif adding:
        setting.add(home, every, terminal)
    elif edits := setting.removals(home, every):
        setting.remove(home, [edit.checked() for edit in edits], terminal)
    else:
        console.tell("gauged's status line was not in the settings.")
