"""The options that several commands share."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.core.text import clean
from gauged.core.window import Window, last_days, parse_window
from gauged.harnesses import registry
from gauged.index.scope import Filter
from gauged.report.tables import Listing

Command = Callable[..., None]
DATES = "2026-03-14, '14 Mar', yesterday, monday or 30d"
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

demo = click.option("--demo", is_flag=True, help="Use a generated history, not your own.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the change and make none.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
redact = click.option("--redact", is_flag=True, help="Replace names and paths, for sharing.")
# For commands that never ask, so that a script can pass --yes to any that changes things.
unasked = click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
config_dirs = click.option(
    "--config-dir",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A harness's config folder. Can be repeated.",
)
mode = click.option(
    "--mode",
    type=click.Choice([one.value for one in Mode], case_sensitive=False),
    help="Only sessions of this mode.",
)

machine = click.option(
    "--machine", metavar="NAME", help="Only one machine's history: `this`, or an imported one."
)

harness = click.option(
    "--harness",
    metavar="NAME",
    callback=lambda _, __, typed: None if typed is None else registry.named(typed).name,
    help=f"Only one harness's history: {' or '.join(registry.by_name())}.",
)
since = click.option("--since", metavar="DATE", help=f"From this day on: {DATES}.")
until = click.option("--until", metavar="DATE", help="Up to and including this day.")

_SELECTION = (
    since,
    until,
    click.option("--all", "everything", is_flag=True, help="All history."),
    click.option("--project", metavar="NAME", help="One project, by name or path."),
    click.option("--session", metavar="ID", help="One session, by the start of its id."),
    mode,
    machine,
    harness,
)


def warn_if_nothing_counts() -> None:
    """For the commands that count the default harness alone."""
    if (first := registry.in_use()[0]) is not registry.default():
        said = f"This does not count {first.title}'s sessions. For those, run: gauged report"
        click.echo(said, err=True)


def valued(usage: str, text: str, *name: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that takes a value, written as its help shows it: `--days N`, then the text."""
    flag, _, metavar = usage.partition(" ")
    return click.option(flag, *name, metavar=metavar or None, help=text, **settings)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda done, add: add(done), reversed(options), command)


def output(*formats: str) -> Callable[[Command], Command]:
    choice = click.Choice(["text", *formats], case_sensitive=False)
    return click.option("--format", "output", type=choice, default="text", help="How to print it.")


explain = click.option("--explain", is_flag=True, help="Also say how it was measured.")
_LISTING = (
    valued("--sort COLUMN", "Sort by this column, largest first."),
    click.option("--reverse", is_flag=True, help="Turn the order round."),
    valued(
        "--limit N",
        "Rows of text to show; 0 for all. Without it a terminal gets 40 lines, and a pipe all.",
        type=click.IntRange(0),
    ),
    explain,
)


def listing(command: Command) -> Command:
    """Add the options of a table. The command gets them as `listing`."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        asked = Listing(*(given.pop(name) for name in Listing._fields))
        command(listing=asked, **given)

    return together(*_LISTING)(gather)


def refuse_both(everything: bool, since: str | None, until: str | None) -> None:
    if everything and (since is not None or until is not None):
        raise GaugedError("--all means every date, so it cannot go with --since or --until.")


def selection(
    command: Command, *, is_weekly: Callable[[dict[str, Any]], bool] = lambda _: True
) -> Command:
    """Add the options that pick sessions. The command gets them as `wanted`, with `now`.

    `is_weekly` says, from its other arguments, whether it covers a week or all history by default.
    """

    @functools.wraps(command)
    def select(
        since: str | None,
        until: str | None,
        everything: bool,
        project: str | None,
        session: str | None,
        mode: str | None,
        machine: str | None,
        harness: str | None,
        **others: Any,
    ) -> None:
        now, dated = datetime.now(UTC), since is not None or until is not None
        refuse_both(everything, since, until)
        if dated:
            window = parse_window(since, until, now)
        else:
            window = (
                last_days(7, now) if is_weekly(others) and not (everything or session) else Window()
            )
        names = (project and clean(project), session and clean(session))
        wanted = Filter(window, *names, Mode(mode) if mode else None, machine or None, harness)
        command(wanted=wanted, now=now, **others)

    return together(*_SELECTION)(select)


selection_of_all = functools.partial(selection, is_weekly=lambda _: False)
