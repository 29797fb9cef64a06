"""`gauged archive forget` and `gauged archive expire`."""

import functools
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

import click

from gauged.capture import forget as forgetting
from gauged.capture import retention, unwanted
from gauged.capture.sync import Answer
from gauged.capture.updating import forget_on_a_full_disk
from gauged.cli.shared import console, failures, options, rescue
from gauged.cli.shared.source import ask
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.text import clean, printable
from gauged.core.window import DAY_MS, moment_of, parse_moment
from gauged.core.words import count
from gauged.evidence import verify
from gauged.evidence.stores import Stores
from gauged.index.scope import find_session
from gauged.index.store import Synced
from gauged.research import api as research
from gauged.system.home import Home

_SHOWN = 10
_NOTHING = "Nothing fits, so there is nothing to forget."
_FORKS = "These forks stay and hold copies. To remove the text, forget them too:"
_QUOTING = "These sessions stay and hold its text. To mask a part, run `gauged archive scrub`:"
_STRAYS = "These damaged copies name no session and stay. Delete them by hand:"
_STILL_HELD = "{}'s own files still hold it. To be rid of it, delete or edit these:"


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--session", "more", multiple=True, hidden=True)
@click.option(
    "--project", metavar="NAME", help="By its path or whole name: its sessions and memories."
)
@click.option(
    "--memory",
    "--file",
    "memories",
    metavar="PATH",
    multiple=True,
    help="One memory, with all its versions.",
)
@click.option("--before", metavar="DATE", help=f"What ended before this day: {options.DATES}.")
@click.option("--excluded", is_flag=True, help="The sessions that worked in an excluded folder.")
@click.option("--foreign", is_flag=True, help="Files from a memory folder that are not memories.")
@options.harness
@options.dry_run
@options.yes
def forget(
    sessions: Sequence[str],
    more: Sequence[str],
    project: str | None,
    memories: Sequence[str],
    before: str | None,
    excluded: bool,
    foreign: bool,
    harness: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove sessions, memories, a project or all before a date, for good.

    Shows what would go and asks first. No later sync brings it back. A harness's own files are
    not touched, and those that still hold it are named.
    """
    paths = [one for one in sessions if "/" in one or one.endswith(".md")]
    typed, memories = [*(one for one in sessions if one not in paths), *more], [*memories, *paths]
    if memories and (project or before or excluded or foreign or harness):
        raise GaugedError("Give --memory alone, or with sessions.")
    if (foreign and (typed or project or before or excluded or harness)) or (excluded and typed):
        raise GaugedError("Give --foreign alone, and --excluded without sessions.")
    if foreign:
        _forget_foreign(dry_run=dry_run, yes=yes)
        return
    if not (typed or memories or project or before or excluded or harness) or "" in (
        *typed,
        *memories,
        project,
    ):
        raise GaugedError(
            "Say what to forget: sessions by id, --memory PATH, --project NAME or --before DATE."
        )
    before_ms = None if before is None else parse_moment(before, datetime.now(UTC), "--before")

    def question(synced: Synced) -> tuple[forgetting.Plan, list[str], list[str]]:
        db, stores = synced.db, synced.stores
        names = [find_session(db, clean(one)) for one in typed]
        if excluded and not (names := unwanted.excluded_sessions(db, stores)):
            return forgetting.of_files([]), [], []
        found = project and forgetting.find_project(db, stores, clean(project))
        plan = forgetting.of_memories(db, stores, memories) if memories else forgetting.of_files([])
        if names or not memories:
            others = forgetting.plan(db, stores, names, found, before_ms, harness)
            plan = others._replace(files=[*others.files, *plan.files], quoting=plan.quoting)
        experiments = research.experiments_naming(stores.ledger, plan.project)
        preview = [*_preview(plan, forgetting.memories_in(stores, plan), found, experiments)]
        preview += _listed(_STRAYS, list(map(clean, verify.strays(stores.archive))))
        held = forgetting.still_held(db, stores, plan)
        return plan, preview, [*_listed(_STILL_HELD.format(stores.trees.owners_of(held)), held)]

    def change(stores: Stores) -> None:
        research.forget_experiments(stores, plan.project, clock.now_ms())
        forgetting.forget(stores, plan)

    plan, preview, held = _look(question)
    if not (plan.sessions or plan.files):
        print(_NOTHING)
    elif _forgot([*preview, *held] if dry_run else preview, change, dry_run=dry_run, yes=yes):
        print("\n".join(map(printable, ["Forgotten.", *held])))
        if plan.project:
            stop = f"To stop that, exclude it in {Home.locate().config}."
            console.tell(f"Its new sessions will be archived. {stop}")


def _forget_foreign(*, dry_run: bool, yes: bool) -> None:
    files = _look(lambda synced: unwanted.foreign_files(synced.stores))
    paths = sorted({file.path for file in files})
    heading = f"To forget: the copies of {count(len(paths), 'file')}. The originals are untouched."
    names = [clean(p if os.path.exists(p) else f"{p} (now only in the archive)") for p in paths]
    change = functools.partial(forgetting.drop, planned=forgetting.of_files(files))
    if not files:
        print(_NOTHING)
    elif _forgot([*_listed(heading, names)], change, dry_run=dry_run, yes=yes):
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
    overdue = _look(lambda synced: retention.due(synced.db, synced.stores, now_ms))
    if overdue is None:
        print(f"Nothing is more than a day past retention_days, as {Home.locate().config} has it.")
        return
    cutoff = words.day(moment_of(now_ms - overdue.days * DAY_MS))
    today = words.day(moment_of(now_ms))
    heading = f"{overdue.described()}: those that ended before {cutoff}. Today is {today}."
    preview = [heading, *_preview(overdue.plan, overdue.memories, None, [])]
    if _forgot(preview, lambda s: retention.expire(s, overdue, now_ms), dry_run=dry_run, yes=yes):
        print("Forgotten. Routine expiry now goes on by itself.")


def _forgot(said: list[str], change: Callable[[Stores], None], *, dry_run: bool, yes: bool) -> bool:
    """Show what would go, and ask. After a yes, make the change and bring the index into line."""
    print("\n".join(map(printable, said)))
    if not console.agreed("Forget this for good?", yes=yes, dry_run=dry_run):
        return False
    try:
        ask(lambda synced: change(synced.stores))
    except (OSError, sqlite3.DatabaseError) as error:
        if not failures.is_of_full_disk(error):
            raise
        forget_on_a_full_disk(Home.locate(), change)
    return True


def _look(question: Callable[[Synced], Answer]) -> Answer:
    """Forgetting is how room is made, so a full disk must not stop it."""
    try:
        return ask(question)
    except (OSError, sqlite3.DatabaseError) as error:
        if not failures.is_of_full_disk(error):
            raise
    console.Terminal().warning("The disk is full, so this goes by what is archived already.")
    return rescue.ask_as_found(question)


def _listed(heading: str, names: list[str]) -> Iterator[str]:
    if names:
        yield heading
        yield from (f"  {name}" for name in names)


def _preview(
    plan: forgetting.Plan, memories: list[str], project: str | None, experiments: list[int]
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
        kept = count(plan.straddling, "session")
        yield f"Kept whole, because they went on after that day: {kept}."
    yield from _listed("Archived versions of these memories go:", memories)
    yield from _listed(_FORKS, plan.forks)
    yield from _listed(_QUOTING, [name for name in plan.quoting if name not in plan.sessions])
    yield from _listed("These memories stay, though what goes wrote or shared them:", plan.memories)
