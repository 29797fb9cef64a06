"""Getting at the archive even if its folder is read-only, its disk full or its config wrong."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from gauged.capture.sync import Answer
from gauged.cli.shared import console
from gauged.cli.shared.failures import explain
from gauged.cli.shared.source import ask
from gauged.core.errors import GaugedError, RefusedError
from gauged.evidence.as_found import Found, as_found, ledger_in
from gauged.evidence.ledger import Ledger
from gauged.index.stand_in import stand_in
from gauged.index.store import Synced
from gauged.system.home import Home

source_option = click.option(
    "--from",
    "source",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A backup or another data folder, which is only read.",
)


def home_at(source: Path | None) -> Home:
    if source and not Home(source).holds_evidence():
        raise GaugedError(f"{source} is no backup or data folder of gauged's: it has no archive/.")
    return Home(source) if source else Home.locate()


def if_possible(source: Path | None, work: Callable[[], Answer]) -> list[Answer]:
    """Do work that writes to the data folder, and return its answer. If it cannot, say why."""
    home = home_at(source)
    # A backup that has an index was put to use as a data folder.
    if source or (home.is_backup() and not home.index.exists()) or home.is_read_only():
        return []
    home.check_format()
    try:
        return [work()]
    except RefusedError:
        raise
    except (GaugedError, OSError, sqlite3.DatabaseError) as error:
        if home.wrong_owner(getattr(error, "filename", None)):
            raise
        console.Terminal().warning(f"Going on with what is archived already. {explain(error)}")
        return []


@contextlib.contextmanager
def found_at(source: Path | None) -> Iterator[Found]:
    with as_found(home_at(source), console.Terminal()) as found:
        warn_if_unfinished(source)
        yield found


def is_unfinished(source: Path | None) -> bool:
    return source is not None and Home(source).is_backup() and not Home(source).backup_finished()


def warn_if_unfinished(source: Path | None) -> None:
    if is_unfinished(source):
        console.Terminal().warning(f"The backup in {source} never finished, so it lacks files.")


@contextlib.contextmanager
def own_ledger_beside(source: Path | None) -> Iterator[Ledger | None]:
    """This machine's, only to be read, if there is one and `source` is another folder."""
    with contextlib.ExitStack() as held:
        ledger = ledger_in(Home.locate()) if source else None
        yield ledger and held.enter_context(contextlib.closing(ledger))


def ask_anyway(question: Callable[[Synced], Answer], source: Path | None = None) -> Answer:
    """Sync if that can be done. Otherwise `question` gets a stand-in for the index."""

    def answer_or_refusal(synced: Synced) -> Answer | GaugedError:
        try:
            return question(synced)
        except GaugedError as refusal:
            return refusal

    for answer in if_possible(source, lambda: ask(answer_or_refusal, only_reads=True)):
        if isinstance(answer, GaugedError):
            raise answer
        return answer
    return ask_as_found(question, source)


def ask_as_found(question: Callable[[Synced], Answer], source: Path | None = None) -> Answer:
    with found_at(source) as found, contextlib.closing(stand_in(found.stores)) as db:
        return question(Synced(found.stores, db, [], 0, 0, 0, 0, set()))
