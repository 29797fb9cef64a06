"""The evidence of one data folder, opened."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core import config_file
from gauged.core.errors import GaugedError
from gauged.core.settings import Settings
from gauged.evidence.archive import Archive
from gauged.evidence.ledger import Ledger
from gauged.evidence.trees import Trees
from gauged.harnesses import registry
from gauged.system import database, locks
from gauged.system.home import Home


class Stores(NamedTuple):
    home: Home
    settings: Settings
    ledger: Ledger
    archive: Archive
    trees: Trees
    config_mistakes: list[str]

    def has_left_out(self) -> bool:
        """Whether the user excluded or forgot anything."""
        return bool(self.settings.archive.exclude or self.ledger.tombstones())


@contextlib.contextmanager
def open_stores(home: Home, settings: Settings | None = None) -> Iterator[Stores]:
    """If a database proves damaged, a ledger is refused and a catalog is dropped, to be remade.

    `settings` stand in for config.toml, for work that takes nothing in.
    """
    home.prepare()
    settings, mistakes = (settings, []) if settings else config_file.load(home.config)
    for name in settings.archive.ignore_harnesses:
        if name not in (others := [one.name for one in registry.others()]):
            raise GaugedError(
                f"{home.config}: ignore_harnesses names {name!r}, and can only name "
                f"{', '.join(others)}. Nothing was archived. Fix it and run the command again."
            )
    with (
        contextlib.closing(Ledger.open(home)) as ledger,
        contextlib.closing(Archive.open(home)) as archive,
    ):
        try:
            trees = Trees(ledger, archive.catalog, settings.archive)
            yield Stores(home, settings, ledger, archive, trees, mistakes)
        except sqlite3.DatabaseError as error:
            if database.is_corruption(error):
                ledger.check()
                if not database.is_whole(archive.catalog.db):
                    with locks.locked(home.lock("archive")):
                        database.remove(home.catalog)
            raise
