"""The evidence of one data folder, opened."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from gauged import config_file, database, disk
from gauged.evidence.archive import Archive
from gauged.evidence.ledger import Ledger
from gauged.home import Home
from gauged.ingest.trees import Trees
from gauged.settings import Settings


class Stores(NamedTuple):
    home: Home
    settings: Settings
    ledger: Ledger
    archive: Archive
    trees: Trees
    config_mistakes: list[str]


@contextlib.contextmanager
def open_stores(home: Home) -> Iterator[Stores]:
    """If a database proves damaged, a ledger is refused and a catalog is dropped, to be remade."""
    home.prepare()
    settings, mistakes = config_file.load(home.config)
    with contextlib.closing(Ledger(home)) as ledger, contextlib.closing(Archive(home)) as archive:
        try:
            yield Stores(home, settings, ledger, archive, Trees(ledger, archive.catalog), mistakes)
        except sqlite3.DatabaseError as error:
            if database.is_corruption(error):
                ledger.check()
                if not database.is_whole(archive.catalog.db):
                    with disk.locked(home.lock("archive")):
                        database.remove(home.catalog)
            raise
