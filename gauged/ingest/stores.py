"""The evidence of one data folder, opened."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from gauged import settings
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
    home.prepare()
    configured = settings.load(home.config)
    with contextlib.closing(Ledger(home)) as ledger, contextlib.closing(Archive(home)) as archive:
        yield Stores(home, configured, ledger, archive)
