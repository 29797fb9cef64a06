"""The options that several commands share."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from gauged.errors import GaugedError
from gauged.facts import Mode
from gauged.index.scope import Filter
from gauged.text import clean
from gauged.window import Window, last_days, parse_window

_DATES = "2026-03-14, '14 Mar', yesterday, monday or 30d"

Since = Annotated[str | None, Option(metavar="DATE", help=f"From this day on: {_DATES}.")]
Until = Annotated[str | None, Option(metavar="DATE", help="Up to and including this day.")]
All = Annotated[bool, Option("--all", help="All history, not the last seven days.")]
Project = Annotated[str | None, Option(metavar="NAME", help="One project, by name or path.")]
Session = Annotated[str | None, Option(metavar="ID", help="One session, by the start of its id.")]
OneMode = Annotated[Mode | None, Option(case_sensitive=False, help="Only sessions of this mode.")]
Demo = Annotated[bool, Option("--demo", help="Use a generated history, not your own.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the change and make none.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Unasked = Annotated[bool, Option("--yes", "-y", hidden=True)]
"""For commands that never ask, so that a script can pass --yes to any that changes things."""
ConfigDirs = Annotated[
    list[Path] | None,
    Option("--config-dir", metavar="FOLDER", help="A Claude Code config folder. Can be repeated."),
]


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


Format = Annotated[TextOrJson, Option("--format", case_sensitive=False, help="How to print it.")]


def filter_of(
    since: str | None,
    until: str | None,
    everything: bool,
    project: str | None,
    session: str | None,
    mode: Mode | None,
    now: datetime,
) -> Filter:
    dated = since is not None or until is not None
    if everything and dated:
        raise GaugedError("--all means every date, so it cannot go with --since or --until.")
    if dated:
        window = parse_window(since, until, now)
    else:
        window = Window() if everything or session else last_days(7, now)
    return Filter(window, project and clean(project), session and clean(session), mode)
