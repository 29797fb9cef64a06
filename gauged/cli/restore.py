"""`gauged archive restore`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from gauged.capture import sync, unwanted
from gauged.capture.recover import Job, Recovery
from gauged.cli.shared import console, options, rescue
from gauged.core.errors import GaugedError
from gauged.core.text import clean, printable
from gauged.core.words import count, listing
from gauged.evidence import machine_records, partial_restores
from gauged.evidence.as_found import Found
from gauged.evidence.restore import ALREADY_THERE, RESTORED, Outcome
from gauged.evidence.stores import open_stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import as_root
from gauged.system.home import Home

_COUNTED_HERE = (
    "That folder is another machine's, but what was restored from it counts as this one's. To keep "
    "them apart, first run `gauged archive import FOLDER`, and restore without --from."
)


@click.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every session, and the memories.")
@click.option("--file", "files", metavar="PATH", multiple=True, help="The file that lay here.")
@click.option("--to", metavar="CONFIG_DIR", type=options.FOLDER, help="Into this config folder.")
@rescue.source_option
@options.machine
@options.harness
@click.option(
    "--generation", type=click.IntRange(1), metavar="N", help="A rewritten file's Nth text."
)
@options.output("json")
@options.unasked
def restore(
    sessions: Sequence[str],
    everything: bool,
    files: Sequence[str],
    to: Path | None,
    source: Path | None,
    machine: str | None,
    harness: str | None,
    generation: int | None,
    output: str,
) -> None:
    """Bring sessions back, byte for byte, ready to be resumed.

    They go into this machine's config folder, and nothing that is there is overwritten. Of a
    damaged file, all that is whole comes back. Exits 1 if anything is missing.
    """
    if everything == bool(sessions or files):
        problem = "Name the sessions to restore, or give --all or --file."
        raise GaugedError(f"{problem} To see them: gauged archive list")
    paths = sorted({os.path.abspath(os.path.expanduser(path)) for path in files})
    terminal, root = console.Terminal(), as_root(to) if to else None
    rescue.if_possible(
        source, lambda: sync.archive_only(Home.locate(), registry.current_roots(), terminal)
    )
    with rescue.found_at(source) as found, rescue.own_ledger_beside(source) as own:
        stores = found.stores
        machine = machine and machine_records.find(stores.ledger, machine)
        recovery = Recovery(stores, own, root, generation, machine, harness)
        names = [recovery.session(clean(typed)) for typed in sessions]
        jobs = recovery.of_everything() if everything else recovery.of(names, paths)
        outcomes = []
        with terminal.progress("Restoring", len(jobs)) as advance:
            for job in jobs:
                outcomes.append((job, recovery.run(job)))
                advance(1)
        strays = [one for one in found.strays if everything or any(map(one.__contains__, names))]
        has_all = not (everything and rescue.is_unfinished(source))
        is_complete = _report(found, outcomes, strays, output, has_all=has_all)
        if partial := [job.target for job, one in outcomes if one.missing]:
            rescue.if_possible(None, lambda: _remember(partial))
        remarks = _remarks(found, jobs, everything=everything)
        for name, is_held in recovery.bases.items():
            remarks.append(
                f"A fork needs the session that it goes on from, so {name} is included."
                if is_held
                else f"It goes on from {name}, which is not in the archive. It may not resume."
            )
        if recovery.forgotten:
            remarks.append(f"Left out, as forgotten: {count(len(recovery.forgotten), 'session')}.")
        if recovery.is_anothers and not root:
            remarks.append(_COUNTED_HERE)
        for remark in remarks:
            console.tell(remark)
        is_there = any(one.is_written or one.result == ALREADY_THERE for _, one in outcomes)
        if is_there and len(names) == 1 and (command := recovery.command_to_resume(names[0], jobs)):
            console.tell(f"To go on with it, run in its project's folder: {command}")
    sys.exit(0 if is_complete else 1)


def _remember(partial: list[str]) -> None:
    with open_stores(Home.locate()) as stores:
        partial_restores.remember(stores.ledger, partial)


def _report(
    found: Found,
    outcomes: list[tuple[Job, Outcome]],
    strays: list[str],
    output: str,
    *,
    has_all: bool,
) -> bool:
    """Return whether all came back."""
    results = [outcome.result for _, outcome in outcomes]
    is_complete = has_all and not strays and set(results) <= {RESTORED, ALREADY_THERE}
    folders = sorted({clean(_top_of(found, job)) for job, _ in outcomes})
    for stray in strays:
        console.tell(f"Not restored: {clean(stray)}: its label is unreadable.")
    if output == "json":
        rows = [
            {"path": clean(job.target), "result": one.result, "missing": one.missing}
            for job, one in outcomes
        ]
        console.print_json(ok=is_complete, folders=folders, rows=rows)
        return is_complete
    for job, outcome in outcomes:
        if outcome.result not in (RESTORED, ALREADY_THERE):
            lead = "Not whole" if outcome.is_written else "Not restored"
            console.tell(f"{lead}: {job.target}: {outcome.result}.")
    written, there = sum(one.is_written for _, one in outcomes), results.count(ALREADY_THERE)
    in_part = f", {written - results.count(RESTORED):,} of them not whole" * (
        written > results.count(RESTORED)
    )
    already = f"; {there:,} already there" if there else ""
    print(f"Restored {count(written, 'file')}{in_part}{already}.")
    if folders:
        print(printable(f"In: {listing(folders, 5)}"))
    return is_complete


def _top_of(found: Found, job: Job) -> str:
    """The config folder that a file went to, or its tree if that is no usual part of one."""
    is_usual = os.path.basename(job.tree) == os.path.basename(job.file.tree)
    is_in_root = is_usual and not found.stores.trees.is_users_own(job.file.tree)
    return os.path.dirname(job.tree) if is_in_root else job.tree


def _remarks(found: Found, jobs: list[Job], *, everything: bool) -> list[str]:
    stores, remarks = found.stores, []
    if everything and (foreign := {file.path for file in unwanted.foreign_files(stores)}):
        remarks.append(
            f"Left out: {count(len(foreign), 'file')} from a memory folder, but no memory, "
            f"such as {clean(min(foreign))}. To restore one, name it with --file."
        )
    if rewritten := sum(stores.trees.is_rewritten_transcript(job.file) for job in jobs):
        remarks.append(
            f"{count(rewritten, 'transcript')} had been rewritten, and may lack earlier turns. "
            "For the first text, add: --generation 1 --to FOLDER"
        )
    return remarks
