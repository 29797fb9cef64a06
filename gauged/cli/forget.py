"""`gauged archive forget` and `gauged archive expire`."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import click

from gauged.capture import forget as forgetting
from gauged.capture import retention, unwanted
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.text import clean, printable
from gauged.core.window import DAY_MS, moment_of, parse_moment
from gauged.core.words import count
from gauged.evidence import verify
from gauged.evidence.stores import open_stores
from gauged.index.scope import find_session
from gauged.index.store import Synced
from gauged.research import api as research
from gauged.system import locks
from gauged.system.home import Home

_SHOWN = 10
_NOTHING = "Nothing fits, so there is nothing to forget."
_STILL_HELD = "Claude Code's own files still hold it. To be rid of it, delete or edit these:"


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--session", "more", multiple=True, hidden=True)
@click.option(
    "--project", metavar="NAME", help="By its path or whole name: its sessions and memories."
)
@click.option("--before", metavar="DATE", help=f"What ended before this day: {options.DATES}.")
@click.option("--excluded", is_flag=True, help="The sessions that worked in an excluded folder.")
@click.option("--foreign", is_flag=True, help="Files from a memory folder that are not memories.")
@options.dry_run
@options.yes
def forget(
    sessions: Sequence[str],
    more: Sequence[str],
    project: str | None,
    before: str | None,
    excluded: bool,
    foreign: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove sessions, a project or all before a date, for good.

    Shows what would go and asks first. No later sync brings it back. Claude Code's own files are
    not touched, and those that still hold it are named.
    """
    typed = [*sessions, *more]
    if (foreign and (typed or project or before or excluded)) or (excluded and typed):
        raise GaugedError("Give --foreign alone, and --excluded without sessions.")
    if foreign:
        _forget_foreign(dry_run=dry_run, yes=yes)
        return
    if not (typed or project or before or excluded) or "" in (*typed, project):
        raise GaugedError("Say what to forget: sessions by id, --project NAME or --before DATE.")
    before_ms = None if before is None else parse_moment(before, datetime.now(UTC), "--before")

    def question(synced: Synced) -> tuple[forgetting.Plan, list[str], list[str]]:
        names = [find_session(synced.db, clean(one)) for one in typed]
        if excluded and not (names := unwanted.excluded_sessions(synced.db, synced.stores)):
            return forgetting.of_files([]), [], []
        found = project and forgetting.find_project(synced.db, synced.stores, clean(project))
        plan = forgetting.plan(synced.db, synced.stores, names, found, before_ms)
        strays = list(map(clean, verify.survey(synced.stores.archive).strays))
        experiments = research.experiments_naming(synced.stores.ledger, plan.project)
        held = forgetting.still_held(synced.db, synced.stores, plan)
        memories = forgetting.memories_in(synced.stores, plan)
        return plan, [*_preview(plan, memories, found, experiments, strays)], held

    plan, preview, held = ask(question)
    if not (plan.sessions or plan.files):
        print(_NOTHING)
        return
    still = [*_listed(_STILL_HELD, held)]
    if not _agreed([*preview, *still] if dry_run else preview, dry_run=dry_run, yes=yes):
        return
    home = Home.locate()
    with open_stores(home) as stores, locks.locked(home.lock("index")):
        research.forget_experiments(stores, plan.project, clock.now_ms())
        forgetting.forget(stores, plan)
    ask(lambda _: None)
    print("\n".join(map(printable, ["Forgotten.", *still])))
    if plan.project:
        console.tell(
            f"Its new sessions will be archived. To stop that, exclude it in {home.config}."
        )


def _forget_foreign(*, dry_run: bool, yes: bool) -> None:
    files = ask(lambda synced: unwanted.foreign_files(synced.stores))
    paths = sorted({file.path for file in files})
    heading = f"To forget: the copies of {count(len(paths), 'file')}. The originals are untouched."
    names = [
        clean(p) if os.path.exists(p) else f"{clean(p)} (now only in the archive)" for p in paths
    ]
    if not files:
        print(_NOTHING)
    elif _agreed([*_listed(heading, names)], dry_run=dry_run, yes=yes):
        home = Home.locate()
        with open_stores(home) as stores, locks.locked(home.lock("index")):
            forgetting.drop(stores, forgetting.of_files(files))
        ask(lambda _: None)
        print("Forgotten.")


@click.command()
@options.dry_run
@options.yes
def expire(dry_run: bool, yes: bool) -> None:
    """Forget what is past your retention, which waits for this yes.

    That is the first expiry, and any after a shorter retention, after a jump of the clock, or of
    unusually many sessions or memories. The others follow by themselves.
    """
    now_ms = clock.now_ms()
    overdue = ask(lambda synced: retention.due(synced.db, synced.stores, now_ms))
    home = Home.locate()
    if overdue is None:
        print(f"Nothing is more than a day past retention_days, as {home.config} has it.")
        return
    cutoff = words.day(moment_of(now_ms - overdue.days * DAY_MS))
    today = words.day(moment_of(now_ms))
    heading = f"{overdue.described()}: those that ended before {cutoff}. Today is {today}."
    preview = _preview(overdue.plan, overdue.memories, None, [], [])
    if _agreed([heading, *preview], dry_run=dry_run, yes=yes):
        with open_stores(home) as stores, locks.locked(home.lock("index")):
            retention.expire(stores, overdue, now_ms)
        ask(lambda _: None)
        print("Forgotten. Routine expiry now goes on by itself.")


def _agreed(preview: list[str], *, dry_run: bool, yes: bool) -> bool:
    print("\n".join(map(printable, preview)), flush=True)
    return console.agreed("Forget this for good?", yes=yes, dry_run=dry_run)


def _listed(heading: str, names: list[str]) -> Iterator[str]:
    if names:
        yield heading
        yield from (f"  {name}" for name in names)


def _preview(
    plan: forgetting.Plan,
    memories: list[str],
    project: str | None,
    experiments: list[int],
    strays: list[str],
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
        ("These memories lose some or all of their archived versions:", memories),
        ("These forks stay and hold copies. To remove the text, forget them too:", plan.forks),
        ("These memories stay, though what goes wrote or shared them:", plan.memories),
        ("These damaged copies name no session and stay. Delete them by hand:", strays),
    ):
        yield from _listed(heading, names)
