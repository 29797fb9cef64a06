"""`gauged archive`, with `list` and `verify`."""

import os
import shlex
import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.cli import backup, forget, restore, scrub
from gauged.cli.shared import console, options, rescue
from gauged.core import machines, words
from gauged.core.output import Column, Table, figure
from gauged.core.settings import Settings
from gauged.core.text import clean, printable
from gauged.core.words import count
from gauged.evidence import machine_records
from gauged.evidence import verify as verifying
from gauged.evidence.masks import Masks
from gauged.evidence.stores import open_stores
from gauged.gauges.archive import HeldRow, held, status
from gauged.index.scope import find_project
from gauged.index.store import Synced
from gauged.report.tables import Listing
from gauged.system import locks
from gauged.system.home import Home

_METHOD = (
    "A row is a session with its subagents and side files, or a folder. Size is that of the "
    "originals. Only here: the harness has deleted or rewritten its own copy."
)


@click.group()
def archive() -> None:
    """List, restore, back up, verify or forget what is archived."""


for _command in (
    restore.restore,
    backup.backup,
    backup.import_,
    scrub.scrub,
    forget.forget,
    forget.expire,
):
    archive.add_command(_command)


@archive.command("list")
@options.output("json", "csv")
@options.listing
@click.option("--only-here", is_flag=True, help="Only what the harness no longer has.")
@click.option("--project", metavar="NAME", help="One project, by name or path.")
@options.machine
@options.harness
@rescue.source_option
def list_held(
    output: str,
    listing: Listing,
    only_here: bool,
    project: str | None,
    machine: str | None,
    harness: str | None,
    source: Path | None,
) -> None:
    """Show what is held, and what now exists only here."""

    def question(synced: Synced) -> Table:
        wanted = project and find_project(synced.db, clean(project))
        rows = [row for row in held(synced.db, synced.stores) if wanted in (None, row.project)]
        if only_here:
            rows = [row for row in rows if row.only_here]
        if machine:
            name = machine_records.find(synced.stores.ledger, machine)
            rows = [row for row in rows if name == (row.machine or machines.THIS)]
        rows = [row for row in rows if harness in (None, row.harness)]
        totals = status(synced)
        columns = [
            figure("changed", lambda row: row.changed_at, words.short_day),
            Column(
                "what", lambda row: words.session_id(row.id) if row.kind == "session" else row.kind
            ),
            Column("title", lambda row: words.clipped(row.title, 32)),
            Column("project", _project),
            figure("files", lambda row: row.files, is_spare=True),
            figure("size", lambda row: row.source_bytes, words.size),
            Column("only here", _only_here),
        ]
        if any(row.machine for row in rows):
            columns.insert(4, Column("machine", lambda row: row.machine or ""))
        remark = (
            f"In all: {count(totals.files, 'file')}, {words.size(totals.source_bytes)} kept in "
            f"{words.size(totals.stored_bytes)}; only here: {totals.only_here:,}."
        )
        restoring = "To bring a session back, run: gauged archive restore ID"
        restoring += f" --from {shlex.quote(clean(str(source)))}" if source else ""
        title = f"Archive: {words.path(totals.folder)}"
        return Table(
            rows,
            columns,
            _METHOD,
            [restoring],
            {"archive": totals},
            title,
            lead=[remark],
            order="size",
        )

    console.print_table(rescue.ask_anyway(question, source), output, listing)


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
@rescue.source_option
def verify(output: str, no_repair: bool, source: Path | None) -> None:
    """Check every byte against its hash.

    Repairs from source files that still hold the same bytes. Exits 1 if damage remains.
    """
    [found] = rescue.if_possible(source, lambda: _verify(repair=not no_repair)) or [_check(source)]
    left = sum(not damage.repaired for damage in found.damage)
    if output == "json":
        console.print_json(ok=not left, **asdict(found))
    else:
        for damage in found.damage:
            state = "Repaired" if damage.repaired else "DAMAGED"
            print(printable(f"{state}: {damage.path} ({damage.problem})"))
        verdict = f"Damage remains in {count(left, 'place')}." if left else "All is whole."
        print(f"Checked {count(found.files, 'file')}, {words.size(found.source_bytes)}. {verdict}")
    sys.exit(1 if left else 0)


def _verify(*, repair: bool) -> verifying.Verified:
    home = Home.locate()
    with open_stores(home, Settings()) as stores, locks.locked(home.lock("index")):
        stores.ledger.check()
        originals = verifying.sources_of(stores.archive, Masks.of(stores.ledger))
        with console.Terminal().progress(
            "Verifying", len(stores.archive.catalog.sizes())
        ) as advance:
            return verifying.verify(stores.archive, advance, originals if repair else None)


def _check(source: Path | None) -> verifying.Verified:
    """With no repair, and so with nothing written."""
    with rescue.found_at(source) as (stores, strays, has_ledger, has_catalog):
        home = stores.home
        if not stores.archive.catalog.is_bare() and not has_catalog:
            console.Terminal().warning("Its catalog is gone, so a missing file goes unnoticed.")
        with console.Terminal().progress(
            "Verifying", len(stores.archive.catalog.sizes())
        ) as advance:
            found = verifying.verify_as_found(stores.archive, strays, advance)
    if not has_ledger and home.ledger.exists():
        found.damage.append(verifying.Damage(clean(str(home.ledger)), "it cannot be read"))
    if home.is_backup() and (finished := home.backup_finished()):
        console.tell(f"This backup was last completed at {finished}.")
    elif home.is_backup():
        found.damage.append(verifying.Damage(clean(str(home.path)), "no run of it finished"))
    return found
