"""Do gauged's tokens and dollars equal Claude Code's own count of the same sessions?"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core.findings import Finding
from gauged.core.window import NEVER_MS
from gauged.index.queries.costs import TARIFF, PriceList
from gauged.index.queries.spend import BILLED, keyed
from gauged.index.scope import Scope

TOLERANCE = 0.01
_LEAST_DOLLARS = 0.0001
_TOKENS = "total(input + cache_creation + cache_read + output)"
# A fork goes on with its parent's count, and nothing says from which figure.
_COUNTED = """SELECT * FROM (
    SELECT c.*, name, row_number() OVER
        (PARTITION BY ifnull(since_ms, name) ORDER BY started_ms, name) AS heir
    FROM own_counts c CROSS JOIN sessions USING (session)) c
WHERE heir = 1
    AND NOT EXISTS (SELECT 1 FROM held_records WHERE session = c.session AND inherited)"""
_REQUESTS = f"""({_COUNTED}) c CROSS JOIN requests t USING (session)
WHERE ifnull(at_ms, since_ms) >= ifnull(since_ms, 0) AND at_ms < ifnull(until_ms, {NEVER_MS})"""


class Compared(NamedTuple):
    name: str
    tokens: int
    dollars: float | None
    has_long_context: bool
    own_tokens: int
    own_dollars: float | None
    """Like `own_tokens`, as the harness counted."""

    @property
    def agrees(self) -> bool:
        if abs(self.tokens - self.own_tokens) > TOLERANCE * self.own_tokens:
            return False
        if self.dollars is None or self.own_dollars is None:
            return True
        allowed = max(TOLERANCE * self.own_dollars, _LEAST_DOLLARS)
        return abs(self.dollars - self.own_dollars) <= allowed


def compared(db: sqlite3.Connection) -> list[Compared]:
    """At list prices, whatever prices the user has set: Claude Code does not know those."""
    rows = db.execute(f"SELECT session, {BILLED} FROM {_REQUESTS} GROUP BY 1, {TARIFF}").fetchall()
    spent = keyed(rows, PriceList(None, {}))
    tokens = dict(db.execute(f"SELECT session, {_TOKENS} FROM {_REQUESTS} GROUP BY 1"))
    found, own_counts = [], f"SELECT session, name, tokens, dollars FROM ({_COUNTED})"
    for session, name, *own in db.execute(own_counts):
        dollars = None if spent[session].unpriced else spent[session].dollars or 0
        is_long = "long_context" in spent[session].requests_at_other_rates
        found.append(Compared(name, round(tokens.get(session, 0)), dollars, is_long, *own))
    return found


def not_compared(db: sqlite3.Connection) -> int:
    """The forks that have a count."""
    query = f"SELECT (SELECT count(*) FROM own_counts) - count(*) FROM ({_COUNTED})"
    return int(db.execute(query).fetchone()[0])


def findings(scope: Scope) -> Iterator[Finding]:
    total = f"SELECT {_TOKENS} FROM requests"
    short = scope.column(
        f"SELECT tokens - ({total} WHERE session = c.session) AS missing FROM ({_COUNTED}) c"
        f" WHERE session IN (SELECT session FROM scope) AND missing > {TOLERANCE} * tokens"
    )
    if short:
        yield Finding(
            "uncounted",
            f"Claude Code counted {sum(short):,.0f} more tokens than are on record, "
            f"in {len(short):,} of these sessions, so the totals are too low",
            "gauged doctor",
        )
