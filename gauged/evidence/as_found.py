"""A data folder or a backup, read without writing to it. Segments' labels have the last word."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.core import config_file
from gauged.core.errors import GaugedError, RefusedError
from gauged.core.listener import Listener
from gauged.core.settings import Settings
from gauged.evidence.archive import Archive
from gauged.evidence.catalog import Catalog
from gauged.evidence.ledger import Ledger
from gauged.evidence.stocktaking import take_stock
from gauged.evidence.stores import Stores
from gauged.evidence.trees import Trees
from gauged.system import database, locks
from gauged.system.home import Home


class Found(NamedTuple):
    stores: Stores
    strays: list[str]
    """Segments of which nothing says whose they are."""
    has_ledger: bool
    has_catalog: bool


@contextlib.contextmanager
def as_found(home: Home, listener: Listener) -> Iterator[Found]:
    """The ledger is as it was at one moment, and nothing is merged or forgotten meanwhile."""
    home.check_format()
    settings = Settings()
    with contextlib.suppress(GaugedError, OSError):
        settings = config_file.load(home.config).settings
    with locks.shared_if_there(home.lock("reading")), contextlib.ExitStack() as held:
        catalog = _catalog(home.catalog)
        held.callback(catalog.db.close)
        has_catalog = not catalog.is_bare()
        strays = take_stock(catalog, str(home.archive)).strays
        # After the segments, so that it knows the folder of each.
        ledger = ledger_in(home)
        if not (has_ledger := ledger is not None) and not catalog.is_bare():
            listener.warning(f"{home.ledger} cannot be read. Going on with the archive alone.")
        ledger = held.enter_context(contextlib.closing(ledger or _in_memory(home.ledger, None)))
        trees = Trees(ledger, catalog, settings.archive)
        stores = Stores(home, settings, ledger, Archive(home, catalog), trees, [])
        yield Found(stores, strays, has_ledger, has_catalog)


@contextlib.contextmanager
def empty_stores(home: Home, settings: Settings) -> Iterator[Stores]:
    """In memory only."""
    catalog = Catalog(sqlite3.connect(":memory:"))
    catalog.create_if_new()
    with (
        contextlib.closing(catalog.db),
        contextlib.closing(_in_memory(home.ledger, None)) as ledger,
    ):
        trees = Trees(ledger, catalog, settings.archive)
        yield Stores(home, settings, ledger, Archive(home, catalog), trees, [])


def _connections(path: Path) -> Iterator[sqlite3.Connection]:
    """A database that was copied while in use may not fit its log."""
    for with_log in (True, False):
        with contextlib.suppress(sqlite3.Error):
            db = database.connect_to_read(path, with_log=with_log)
            db.execute("BEGIN")
            if db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                yield db


def _catalog(path: Path) -> Catalog:
    """The stored one adds what is missing from the disk, and which files still had a source."""
    copy = sqlite3.connect(":memory:")
    if stored := next(_connections(path), None):
        with contextlib.closing(stored):
            copy = database.copy_in_memory(stored)
    catalog = Catalog(copy)
    catalog.create_if_new()
    return catalog


def ledger_in(home: Home) -> Ledger | None:
    """None if it is missing or damaged. An older one is migrated in memory."""
    for db in _connections(path := home.ledger):
        try:
            ledger = Ledger(path, db)
            return ledger if ledger.is_current() else _in_memory(path, db)
        except RefusedError:
            raise
        except GaugedError:
            db.close()
    return None


def _in_memory(path: Path, older: sqlite3.Connection | None) -> Ledger:
    from gauged.evidence import orm

    with contextlib.closing(older or sqlite3.connect(":memory:")) as db:
        copy = database.copy_in_memory(db)
    orm.migrate_in_memory(copy)
    return Ledger(path, copy)
