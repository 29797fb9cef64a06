"""`gauged team`: join, push, report and withdraw."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import click

from gauged.cli.shared import console, options
from gauged.cli.shared.options import valued
from gauged.cli.shared.source import ask_as_registered
from gauged.core import config_file, items, words
from gauged.core.errors import GaugedError
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.core.text import clean, printable
from gauged.core.window import day_of, parse_window
from gauged.core.words import count
from gauged.index.queries.view import View
from gauged.index.scope import Filter, all_projects, choose, find_project
from gauged.index.store import Synced
from gauged.report.tables import Listing
from gauged.system.home import Home
from gauged.system.projects import project_of
from gauged.team import counts, membership, repository

_KINDS = (Kind.SKILL, Kind.AGENT, SERVER, PLUGIN, Kind.TOOL)
_DEFAULT_DAYS = 90
_ITEM_HELP = f"Also share this one, which is not checked in: {', '.join(_KINDS)}. Can be repeated."
_url = valued(
    "--url URL",
    "The PostgreSQL database. Otherwise GAUGED_TEAM_URL, or url under [team] in config.toml.",
    envvar="GAUGED_TEAM_URL",
)


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An address in the wrong place would be echoed in the error, password and all."""
        for before, argument in zip(["", *args], args, strict=False):
            is_address = re.search(r"://|password=|:\S*@", argument)
            if is_address and before != "--url" and not argument.startswith("--url="):
                raise click.UsageError("Give the database's address with --url.", ctx)
        return super().parse_args(ctx, args)


@click.group(cls=_Group)
def team() -> None:
    """Share daily counts with a team, through its own PostgreSQL.

    Nothing leaves this machine until you join a project and push.
    """
    options.warn_if_nothing_counts()


@team.command()
@click.argument("project", default=".")
@valued("--item KIND:NAME", _ITEM_HELP, "items", multiple=True)
@valued("--name NAME", "Know the repository by this name, not by git.")
@options.unasked
def join(project: str, items: Sequence[str], name: str | None) -> None:
    """Opt a project in: this folder's, unless you name one.

    It sends nothing. Joining again replaces the --item and --name that were given before.
    """
    listed = list(map(_item, items))
    if os.path.isdir(project):
        folder = project_of(clean(os.path.realpath(project)))
    else:
        folder = ask_as_registered(lambda synced: find_project(synced.db, clean(project)))
    checked_in = repository.checked_in(folder)
    if checked_in is None:
        raise GaugedError(f"{folder} is not a git repository with a commit, or git is missing.")
    marks, label = repository.identity(folder, name and clean(name))
    with membership.editing(Home.locate()) as member:
        clone = member.projects.setdefault(folder, membership.Clone(marks, label, listed))
        clone.marks, clone.name, clone.listed, clone.is_shared = marks, label, listed, True
    shared = count(len(checked_in.items | set(listed)), "item")
    print(printable(f"Joined {words.path(folder)}: its instruction files and {shared}."))
    console.tell("Nothing has been sent. To see what would be, run: gauged team push --dry-run")


@team.command()
@_url
@click.option("--dry-run", is_flag=True, help="Print exactly what would leave, and send nothing.")
@options.output("json")
@options.unasked
def push(url: str | None, dry_run: bool, output: str) -> None:
    """Send the daily counts of the projects that you joined.

    It sends the days that the database lacks, so it is safe to repeat and catches up by itself.
    """
    member = membership.load(Home.locate())
    if not any(clone.is_shared for clone in member.projects.values()):
        raise GaugedError("No project is shared. In a project's folder, run: gauged team join")
    address = "" if dry_run else _address(url)
    found = ask_as_registered(lambda synced: _counts(synced, member))
    if not found:
        raise GaugedError("git can read none of the joined projects, so nothing was sent.")
    if dry_run:
        console.print_json(projects=list(found.values()))
        console.tell("Nothing was sent. A push sends those of these days that the database lacks.")
        return
    from gauged.team import database

    with database.connected(address) as db:
        sent = {project: database.push(db, counted) for project, counted in found.items()}
        # Before the commit, so that no counts can be there without this machine knowing.
        with membership.editing(Home.locate()) as stored:
            for project in found.keys() & stored.projects.keys():
                stored.projects[project].was_pushed = True
    if output == "json":
        held = {project: len({day.day for day in one.days}) for project, one in found.items()}
        console.print_json(rows=[{"project": p, "days": held[p], "sent": sent[p]} for p in sent])
        return
    for project, days in sent.items():
        said = f"sent {count(days, 'day')}" if days else "already up to date"
        print(printable(f"{words.path(project)}: {said}."))


@team.command()
@_url
@options.output("json", "csv")
@options.listing
@options.since
@options.until
@click.option("--all", "everything", is_flag=True, help="Every day, not the last 90.")
@valued("--repository NAME", "One repository.", "wanted")
@options.mode
def report(
    url: str | None,
    output: str,
    listing: Listing,
    wanted: str | None,
    mode: str | None,
    **days: Any,
) -> None:
    """Show who was offered each shared item, who used it, and its cost."""
    since, until, everything = days["since"], days["until"], days["everything"]
    options.refuse_both(everything, since, until)
    since = since if everything or since or until else f"{_DEFAULT_DAYS - 1}d"
    window = parse_window(since, until, datetime.now(UTC))
    first, end = (None if at_ms is None else day_of(at_ms) for at_ms in window)
    address = _address(url)
    from gauged.team import database, totals

    with database.connected(address) as db:
        rows, repositories = totals.totals(db, first, end, mode)
    if wanted:
        names = [one.repository for one in repositories]
        alike = [name for name in names if wanted.casefold() in name.casefold()]
        tiers = [[name for name in names if name == wanted], alike]
        name = choose("repository name", wanted, tiers, "gauged team report --all")
        rows = [row for row in rows if row.repository == name]
        repositories = [one for one in repositories if one.repository == name]
    last = end and end - timedelta(1)
    span = f"{first or 'the start'} to {last or 'now'}" + (f", {mode} only" if mode else "")
    table = totals.table(rows, repositories, span)
    console.print_table(table, output, listing, since=first, until=last, mode=mode)


@team.command()
@click.argument("project", required=False)
@_url
@options.yes
def withdraw(project: str | None, url: str | None, yes: bool) -> None:
    """Stop sharing, and delete this machine's counts from the database.

    Covers every project that you joined, unless you name one.
    """
    home = Home.locate()
    folders = list(membership.load(home).projects)
    if not folders:
        raise GaugedError("No project has been joined, so there is nothing to withdraw.")
    if project:
        path = project_of(os.path.realpath(project))
        tiers = [[f for f in folders if f == path], [f for f in folders if project in f]]
        folders = [choose("joined project", project, tiers, "gauged team withdraw")]
    print(printable(f"To withdraw: {', '.join(map(words.path, folders))}"))
    if not console.agreed("Delete this machine's counts of it?", yes=yes):
        return
    # Sharing stops at once, even if the database cannot be reached.
    with membership.editing(home) as member:
        for folder in folders:
            member.projects[folder].is_shared = False
            if not member.projects[folder].was_pushed:
                del member.projects[folder]
    if pushed := {member.projects[f].id: f for f in folders if f in member.projects}:
        _delete_counts(home, _address(url), pushed)
    print("Withdrawn.")


def _delete_counts(home: Home, address: str, pushed: dict[UUID, str]) -> None:
    """An id is dropped only once its counts are gone: nothing else could find them again."""
    from gauged.team import database

    with membership.editing(home) as member, database.connected(address) as db:
        for clone in database.withdraw(db, list(pushed)):
            del member.projects[pushed.pop(clone)]
    if pushed:
        raise GaugedError(
            f"This database holds no counts of {', '.join(map(words.path, pushed.values()))}. "
            "Sharing has stopped. If they went to another, run this again with that one's --url."
        )


def _item(typed: str) -> tuple[str, str]:
    kind, _, name = clean(typed).partition(":")
    if kind not in _KINDS or not name:
        raise GaugedError(
            f"--item {typed}: write KIND:NAME, such as skill:deploy. Kinds: {', '.join(_KINDS)}."
        )
    return kind, items.server_id(name) if kind == SERVER else name


def _address(url: str | None) -> str:
    home = Home.locate()
    if address := url or config_file.load(home.config).settings.team.url:
        return address.strip()
    raise GaugedError(
        "No team database is named. Set GAUGED_TEAM_URL to postgresql://USER@HOST/DATABASE, or put "
        f"that as url under [team] in {home.config}."
    )


def _counts(synced: Synced, member: membership.Membership) -> dict[str, counts.Counts]:
    known = all_projects(synced.db)
    found = {}
    for project, clone in member.projects.items():
        if not clone.is_shared:
            continue
        checked_in = repository.checked_in(project)
        if checked_in is None:
            console.Terminal().warning(f"git cannot read {project}, so it is left out.")
            continue
        days = []
        if project in known:
            view = View(synced, Filter(project=project))
            days = counts.days(view, checked_in, set(clone.listed))
        found[project] = counts.Counts(member.machine, clone.id, clone.marks, clone.name, days)
    return found
