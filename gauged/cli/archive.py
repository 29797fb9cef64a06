"""`gauged archive`: list, verify and restore."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.capture import unwanted
from gauged.capture.recover import files_to_restore
from gauged.cli import forget
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.output import Column, Table
from gauged.core.text import clean, printable
from gauged.core.words import count
from gauged.evidence import restore as restoring
from gauged.evidence import verify as verifying
from gauged.evidence.stores import open_stores
from gauged.gauges.archive import HeldRow, held, status
from gauged.harnesses.protocol import as_root
from gauged.index.scope import find_project, find_session
from gauged.index.store import Synced
from gauged.system import locks
from gauged.system.home import Home


@click.group()
def archive() -> None:
    """List, verify, restore, forget or expire what is archived."""


archive.add_command(forget.forget)
archive.add_command(forget.expire)


@archive.command("list")
@options.output("json", "csv")
@click.option("--only-here", is_flag=True, help="Only what Claude Code no longer has.")
@click.option("--project", metavar="NAME", help="One project, by name or path.")
def list_held(output: str, only_here: bool, project: str | None) -> None:
    """Show what is held, and what now exists only here."""

    def question(synced: Synced) -> Table:
        wanted = project and find_project(synced.db, clean(project))
        rows = [row for row in held(synced.db, synced.stores) if wanted in (None, row.project)]
        if only_here:
            rows = [row for row in rows if row.only_here]
        totals = status(synced)
        columns = [
            Column("changed", lambda row: words.minute(row.changed_at), right=True),
            Column("what", lambda row: row.id[:8] if row.kind == "session" else row.kind),
            Column("title", lambda row: words.clipped(row.title, 32)),
            Column("project", _project),
            Column("files", lambda row: words.number(row.files), right=True),
            Column("size", lambda row: words.size(row.source_bytes), right=True),
            Column("only here", _only_here),
        ]
        remark = (
            f"In all: {count(totals.files, 'file')}, {words.size(totals.source_bytes)} kept in "
            f"{words.size(totals.stored_bytes)}; {totals.only_here:,} now exist only here."
        )
        method = "To bring a session back, run: gauged archive restore ID"
        title = f"Archive: {words.path(totals.folder)}"
        return Table(rows, columns, method, [remark], {"archive": totals}, title)

    console.print_table(ask(question, only_reads=True), output)


def _project(row: HeldRow) -> str:
    """A memory folder that no session claims goes by the folder that holds it."""
    if not row.project and (name := words.agent_memory_name(f"{row.id}/any")):
        return os.path.dirname(name)
    folder = "" if row.kind == "session" else row.id.removesuffix("/memory")
    return words.last_part(row.project or folder)


def _only_here(row: HeldRow) -> str:
    if row.only_here == row.files:
        return "yes"
    return f"{row.only_here} of them" if row.only_here else ""


@archive.command()
@options.output("json")
@click.option("--no-repair", is_flag=True, help="Only name what is damaged.")
def verify(output: str, no_repair: bool) -> None:
    """Check every byte against its hash.

    Repairs from source files that still hold the same bytes. Exits 1 if damage remains.
    """
    with open_stores(Home.locate()) as stores, locks.locked(stores.home.lock("index")):
        stores.ledger.check()
        total = len(stores.archive.catalog.sizes())
        with console.Terminal().progress("Verifying", total) as advance:
            found = verifying.verify(stores.archive, advance, repair=not no_repair)
    left = sum(not damage.repaired for damage in found.damage)
    if output == "json":
        console.print_json(ok=not left, **asdict(found))
    else:
        for damage in found.damage:
            state = "Repaired" if damage.repaired else "DAMAGED"
            print(printable(f"{state}: {damage.path} ({damage.problem})"))
        verdict = f"Damage remains in {count(left, 'segment')}." if left else "All is whole."
        print(f"Checked {count(found.files, 'file')}, {words.size(found.source_bytes)}. {verdict}")
    sys.exit(1 if left else 0)


@archive.command()
@click.argument("sessions", metavar="[SESSION]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every session, and the memories.")
@click.option("--file", "files", metavar="PATH", multiple=True, help="The file that lay here.")
@click.option(
    "--to",
    metavar="CONFIG_DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Into this config folder, not the one that they came from.",
)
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
    generation: int | None,
    output: str,
) -> None:
    """Bring sessions back, byte for byte, ready for `claude --resume`.

    Nothing that is already there is overwritten. Exits 1 if a file could not be restored.
    """
    if everything == bool(sessions or files):
        problem = "Name the sessions to restore, or give --all or --file."
        raise GaugedError(f"{problem} To see them: gauged archive list")
    paths = {os.path.abspath(os.path.expanduser(path)) for path in files}

    def question(synced: Synced) -> tuple[str | None, list[tuple[str, str]], int]:
        db, stores = synced.db, synced.stores
        names = [find_session(db, clean(typed)) for typed in sessions]
        chosen = files_to_restore(db, stores, names, generation, into_one=bool(to), paths=paths)
        if everything and (foreign := {file.path for file in unwanted.foreign_files(stores)}):
            console.tell(
                f"Left out: {count(len(foreign), 'file')} from a memory folder, but no memory, "
                f"such as {clean(min(foreign))}. To restore one, name it with --file."
            )
        outcomes, trees = [], stores.trees
        with console.Terminal().progress("Restoring", len(chosen)) as advance:
            for file in chosen:
                tree = trees.place_in(as_root(to), file.tree) if to else file.tree
                outcomes.append(restoring.restore(stores.archive, file, tree))
                advance(1)
        rewritten = (trees.is_rewritten_transcript(file) for file in chosen)
        commands = (trees.harness_in(file.tree).resume_command for file in chosen)
        resume = next(commands, None) if len(names) == 1 else None
        return resume and f"{resume} {names[0]}", outcomes, sum(rewritten)

    resume, outcomes, rewritten = ask(question)
    results = [result for _, result in outcomes]
    done, there = results.count(restoring.RESTORED), results.count(restoring.ALREADY_THERE)
    complete = done + there == len(results)
    if output == "json":
        console.print_json(ok=complete, rows=[{"path": clean(p), "result": r} for p, r in outcomes])
    else:
        for path, result in outcomes:
            if result not in (restoring.RESTORED, restoring.ALREADY_THERE):
                console.tell(f"Not restored: {path}: {result}.")
        already = f"; {there:,} already there" if there else ""
        print(f"Restored {count(done, 'file')}{already}.")
    if rewritten:
        console.tell(
            f"{count(rewritten, 'transcript')} had been rewritten, and may lack earlier turns. "
            "For the first text, add: --generation 1 --to FOLDER"
        )
    if complete and resume:
        console.tell(f"To go on with it, run in its project's folder: {resume}")
    sys.exit(0 if complete else 1)
