"""The small files that `hooks/statusline.sh` prints from."""

import contextlib
import os
import re
import shutil
import sqlite3
import time

from gauged.evidence.stores import Stores
from gauged.index.cache import Cache
from gauged.index.queries import latest
from gauged.index.queries.costs import PriceList
from gauged.report.status_line import StatusLine, status_line
from gauged.system.home import Home

LEASE_S = 8
_MOST_SESSIONS = 50
_IS_A_NAME = re.compile(r"[A-Za-z0-9_-]{1,200}").fullmatch


class StatusFiles:
    def __init__(self, home: Home, *, shares_process_ids: bool) -> None:
        self._folder, self._lease = home.status, home.status / ".lease"
        self._signature = b"%d\n" % (os.getpid() if shares_process_ids else 0)
        self._written: dict[str, StatusLine] = {}
        self.clear()

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._written = {}

    def write(self, db: sqlite3.Connection, stores: Stores) -> None:
        """For the latest sessions. One that was resumed has had a hook, but has no new turn."""
        names = {
            *latest.on_a_screen(db, _MOST_SESSIONS),
            *stores.ledger.latest_sessions(_MOST_SESSIONS),
        }
        prices = PriceList(Cache(stores.home.cache), stores.settings.prices)
        found = latest.of_sessions(db, filter(_IS_A_NAME, names))
        lines = {name: status_line(one, prices) for name, one in found.items()}
        self._folder.mkdir(mode=0o700, exist_ok=True)
        there = {name for name in os.listdir(self._folder) if not name.startswith(".")}
        for name in there - lines.keys():
            (self._folder / name).unlink()
        for name, line in lines.items():
            if name not in there or line != self._written.get(name):
                self._put(name, _lines_of(line), line.until_ms / 1000)
        self._written = lines

    def are_gone(self) -> bool:
        """A forget removes them all."""
        return not self._folder.exists()

    def vouch(self) -> None:
        """Let the script print them for a few seconds more."""
        with contextlib.suppress(FileNotFoundError):
            if self._lease.exists():
                os.utime(self._lease, (time.time() + LEASE_S,) * 2)
            else:
                self._put(self._lease.name, self._signature, time.time() + LEASE_S)

    def _put(self, name: str, data: bytes, expires_s: float) -> None:
        """Atomic, but not durable: nothing here outlives the daemon."""
        draft = self._folder / ".draft"
        draft.write_bytes(data)
        os.utime(draft, (expires_s, expires_s))
        draft.replace(self._folder / name)


def _lines_of(line: StatusLine) -> bytes:
    return f"{line.warm}\n{line.cold}\n{line.model}\n{line.with_another_model}\n".encode()
