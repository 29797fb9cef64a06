from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import click

from gauged import clock, disk
from gauged.cli import console, options
from gauged.cli.source import ask
from gauged.errors import GaugedError
from gauged.evidence import verify
from gauged.experiments.crossover import lifecycle
from gauged.home import Home
from gauged.index.scope import find_session
from gauged.ingest import forget as forgetting
from gauged.ingest.stores import open_stores
from gauged.ingest.sync import Synced
from gauged.report import words
from gauged.report.words import count
from gauged.text import clean, printable
from gauged.window import parse_moment

_SHOWN = 10


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--session", "more", multiple=True, hidden=True)
@click.option(
    "--project", metavar="NAME", help="By its path or whole name: its sessions and memories."
)
@click.option("--before", metavar="DATE", help=f"What ended before this day: {options.DATES}.")
@options.dry_run
@options.yes
def forget(
    sessions: Sequence[str],
    more: Sequence[str],
    project: str | None,
    before: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove sessions, a project or all before a date, for good.

    Shows what would go and asks first. No later sync brings it back. Claude Code's own files are
    not touched.
    """
    typed = [*sessions, *more]
    if not (typed or project or before) or "" in (*typed, project):
        raise GaugedError("Say what to forget: sessions by id, --project NAME or --before DATE.")
    before_ms = None if before is None else parse_moment(before, datetime.now(UTC), "--before")

    def question(synced: Synced) -> tuple[forgetting.Plan, str | None, list[int], list[str]]:
        names = [find_session(synced.db, clean(one)) for one in typed]
        found = project and forgetting.find_project(synced.db, synced.stores, clean(project))
        plan = forgetting.plan(synced.db, synced.stores, names, found, before_ms)
        strays = list(map(clean, verify.survey(synced.stores.archive).strays))
        return plan, found, lifecycle.naming(synced.stores.ledger, plan.project), strays

    plan, found_project, experiments, strays = ask(question)
    if not (plan.sessions or plan.files):
        print("Nothing fits, so there is nothing to forget.")
        return
    print("\n".join(map(printable, _preview(plan, found_project, experiments, strays))), flush=True)
    if dry_run or not (yes or console.confirm("Forget this for good?")):
        console.tell("Nothing was changed.")
        return
    home = Home.locate()
    with open_stores(home) as stores, disk.locked(home.lock("index")):
        lifecycle.forget(stores, plan.project, clock.now_ms())
        forgetting.forget(stores, plan)
    ask(lambda _: None)
    print("Forgotten.")
    if plan.project:
        console.tell(
            f"Its new sessions will be archived. To stop that, exclude it in {home.config}."
        )


def _preview(
    plan: forgetting.Plan, project: str | None, experiments: list[int], strays: list[str]
) -> Iterator[str]:
    size = words.size(sum(file.size for file in plan.files))
    yield (
        f"To forget{f' from {words.path(project)}' if project else ''}: "
        f"{count(len(plan.sessions), 'session')}, {count(len(plan.files), 'archived file')} "
        f"({size}), {count(plan.events, 'hook event')}."
    )
    yield from (f"  {name}" for name in plan.sessions[:_SHOWN])
    if plan.sessions[_SHOWN:]:
        yield f"  and {len(plan.sessions) - _SHOWN:,} more"
    yield from (f"Experiment {number} names this project, and goes too." for number in experiments)
    if plan.straddling:
        yield (
            f"Kept whole, because they went on after that day: {count(plan.straddling, 'session')}."
        )
    for heading, names in (
        ("These forks stay and hold copies. To remove the text, forget them too:", plan.forks),
        ("These memories stay, though what goes wrote or shared them:", plan.memories),
        ("These damaged copies name no session and stay. Delete them by hand:", strays),
    ):
        yield from [heading, *(f"  {name}" for name in names)] if names else ()
