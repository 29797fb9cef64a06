"""The evidence of one data folder, opened."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from gauged import database, disk, settings
from gauged.evidence.archive import Archive
from gauged.evidence.ledger import Ledger
from gauged.home import Home
from gauged.settings import Settings


class Stores(NamedTuple):
    home: Home
    settings: Settings
    ledger: Ledger
    archive: Archive


@contextlib.contextmanager
def open_stores(home: Home) -> Iterator[Stores]:
    """If a database proves damaged, a ledger is refused and a catalog is dropped, to be remade."""
    home.prepare()
    configured = settings.load(home.config)
    with contextlib.closing(Ledger(home)) as ledger, contextlib.closing(Archive(home)) as archive:
        try:
            yield Stores(home, configured, ledger, archive)
        except sqlite3.DatabaseError as error:
            if database.is_corruption(error):
                ledger.check()
                if not database.is_whole(archive.catalog.db):
                    with disk.locked(home.lock("archive")):
                        database.remove(home.catalog)
            raise
