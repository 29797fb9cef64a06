"""`gauged archive backup` and `gauged archive import`."""

import os
import shlex
import sqlite3
import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.capture import incoming
from gauged.capture.backup import back_up
from gauged.capture.importing import Imported, Importer
from gauged.capture.merging import Merged
from gauged.cli.shared import console, options, rescue
from gauged.cli.shared.source import ask
from gauged.core import machines, words
from gauged.core.errors import GaugedError
from gauged.core.text import clean, printable
from gauged.core.words import count
from gauged.evidence import repositories
from gauged.evidence.stores import open_stores
from gauged.index.store import Synced
from gauged.system import locks
from gauged.system.home import Home


def _note_repositories(synced: Synced) -> None:
    repositories.note(synced.stores.ledger)


@click.command()
@click.argument("folder", type=options.FOLDER)
@options.output("json")
@options.unasked
def backup(folder: Path, output: str) -> None:
    """Keep a verified copy of the archive and the ledger in FOLDER.

    Run it as often as you like, with the daemon up. It copies only what is new, checks every byte
    of the copy, and carries over what you scrubbed or forgot. Exits 1 if the copy is not whole.
    """
    target = Home(Path(os.path.abspath(folder.expanduser())))
    rescue.if_possible(None, lambda: ask(_note_repositories))
    is_new = not target.is_backup()
    with rescue.found_at(None) as found:
        try:
            merged, removed, scrubbed, checked = back_up(found.stores, target, console.Terminal())
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise GaugedError(
                f"The backup to {target.path} did not finish: {cause}. It keeps what it had, and "
                "the next run completes it."
            ) from error
    left = {one.path for one in checked.damage if not one.repaired}
    short = sorted({*merged.damaged, *map(clean, found.strays), *left})
    repaired = sum(one.repaired for one in checked.damage)
    if output == "json":
        totals = {"files": checked.files, "source_bytes": checked.source_bytes}
        done = asdict(merged) | {"removed_files": removed, "repaired": repaired, "damaged": short}
        console.print_json(ok=not short, folder=clean(str(target.path)), **totals, **done)
    else:
        changes = [_added(merged)]
        changes += [f"removed {count(removed, 'forgotten file')}"] if removed else []
        changes += [f"repaired {count(repaired, 'damaged segment')}"] if repaired else []
        changes += ["masked what was scrubbed"] if scrubbed else []
        lead = "Began a new backup in" if is_new else "Backed up to"
        print(printable(f"{lead} {target.path}: {'; '.join(changes)}."))
        verdict = f"Not whole: {count(len(short), 'file')}." if short else "All is whole."
        print(
            f"Checked {count(checked.files, 'file')}, {words.size(checked.source_bytes)}. {verdict}"
        )
    _fail_if_damaged(short, "To repair the archive, run: gauged archive verify")


@click.command("import")
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)
@click.option("--name", "--machine", metavar="NAME", help="What to call that machine, or `this`.")
@options.output("json")
@options.unasked
def import_(folder: Path, name: str | None, output: str) -> None:
    """Take in another machine's backup, data folder, or Claude Code or Codex folder.

    It only adds, so run it as often as you like, and in both directions. FOLDER is not changed.
    Exits 1 if a part of it could not be read.
    """
    if name is not None and not machines.NAME.fullmatch(name):
        raise GaugedError("A machine's name is letters, digits, dots and dashes, such as laptop.")
    home, terminal = Home.locate(), console.Terminal()
    ask(_note_repositories)
    with open_stores(home) as stores, locks.locked(home.lock("index")):
        if folder == home.path.resolve():
            raise GaugedError(f"{folder} is this machine's own data folder.")
        with incoming.opened(folder, stores, terminal) as offered:
            if offered.folder in stores.ledger.roots():
                raise GaugedError(f"{offered.folder} is this machine's, and is archived already.")
            rescue.warn_if_unfinished(folder)
            done = Importer(stores, offered, name).run(terminal)
    # The first sync finds the projects of a folder that had no ledger, and the second joins them.
    ask(_note_repositories)
    ask(lambda _: None)
    if output == "json":
        fields = asdict(done)
        console.print_json(ok=not done.files.damaged, **asdict(fields.pop("files")), **fields)
    else:
        print("\n".join(map(printable, _said_of(done))))
    _fail_if_damaged(done.files.damaged, "All that was whole was imported.")


def _added(merged: Merged) -> str:
    new, grown = count(merged.new_files, "new file"), count(merged.grown_files, "longer file")
    files = " and ".join([new] * bool(merged.new_files) + [grown] * bool(merged.grown_files))
    return f"{files}, {words.size(merged.new_bytes)}" if files else "nothing new"


def _said_of(done: Imported) -> list[str]:
    is_own = done.machine == machines.THIS
    parts = [count(done.sessions, "new session")] if done.sessions else []
    parts += [_added(done.files), *([count(done.events, "hook event")] if done.events else [])]
    said = [f"Imported from {'this machine' if is_own else done.machine}: {'; '.join(parts)}."]
    if held := done.files.already_held:
        said.append(f"Held already: {count(held, 'file')}.")
    if done.repaired:
        said.append(f"Repaired from it: {count(done.repaired, 'damaged or missing segment')}.")
    for number, why in ((done.forgotten, "forgotten"), (done.excluded, "excluded")):
        said += [f"Left out, as {why}: {count(number, 'session')}."] if number else []
    if done.forgotten_there:
        said.append("Forgotten there, and still held here. An import removes nothing, so run:")
        said.append(f"  gauged archive forget {shlex.join(done.forgotten_there)}")
    if not is_own:
        said.append(f"Reports now cover it too. For it alone, add: --machine {done.machine}")
    return said


def _fail_if_damaged(paths: list[str], then: str) -> None:
    for path in paths:
        console.tell(f"Damaged or unreadable: {path}")
    if paths:
        console.tell(then)
        sys.exit(1)
