"""Fresh starts, which are the first boots of sessions that are no forks."""

import sqlite3
from typing import NamedTuple

from gauged.core import machines
from gauged.core.costs import Cost
from gauged.core.rates import Rate, rate
from gauged.core.steps import Mode
from gauged.core.text import key_of
from gauged.core.window import Window
from gauged.index.queries.boots import BOOT_COLUMNS, Boot
from gauged.index.queries.view import View
from gauged.index.scope import Filter, within

_QUERY = f"""
SELECT cwd, tree, machine, {BOOT_COLUMNS}
FROM (SELECT * FROM sessions WHERE mode = ? AND started_ms >= ? AND started_ms < ?
        AND (machine IS NULL OR NOT ?)
      ORDER BY started_ms DESC LIMIT ?) s CROSS JOIN boots t USING (session)
WHERE number = 0 AND cause = 'session' AND first_tokens AND at_ms"""


class Start(NamedTuple):
    at_ms: int
    cwd: str | None
    tree: str | None
    bundles: frozenset[int]
    boot: Boot
    machine: str | None = None

    @property
    def place_key(self) -> str:
        """Its config folder, project and mode, as a hash that can be stored without naming them."""
        return f"{key_of(self.tree, self.boot.project, self.boot.mode):016x}"

    def is_in(self, wanted: Filter) -> bool:
        """The filter's project and session must be whole names, as a scope's are."""
        return (
            wanted.window.holds(self.at_ms)
            and wanted.project in (None, self.boot.project)
            and wanted.session in (None, self.boot.session_name)
            and wanted.mode in (None, self.boot.mode)
            and wanted.machine in (None, self.machine or machines.THIS)
        )


def starts(
    db: sqlite3.Connection, window: Window, latest: int = -1, *, only_here: bool = False
) -> list[Start]:
    """Oldest first. With `latest`, only so many sessions of each mode."""
    found = []
    for mode in Mode:
        values = (mode, window.since_ms or 0, window.end_ms, only_here, latest)
        for cwd, tree, machine, *fields in db.execute(_QUERY, values):
            boot = Boot(*fields)
            found.append(Start(boot.at_ms or 0, cwd, tree, frozenset(boot.bundles), boot, machine))
    return sorted(found, key=lambda start: (start.at_ms, start.boot.session_name))


def share_of_input(view: View, cost: Cost) -> Rate:
    query = f"SELECT total(input + cache_creation + cache_read) FROM {within('requests')}"
    sent = round(view.scope.value(query))
    return rate(min(sent, round(cost.total)), sent)
