"""The team's report, as a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gauged.core import words
from gauged.core.output import Column, Table
from gauged.core.words import count

if TYPE_CHECKING:
    from gauged.team.totals import ItemRow, RepositoryRow

_METHOD = (
    "Machines and sessions: those that used it, of those that were offered it. For a rule with "
    "paths, use is a path matching; obeying an instruction leaves no trace, so that shows as ?. "
    "Carried is estimated tokens times the requests that carried them, and cost is that at list "
    "prices. A session counts on the UTC day that it began. Only machines that push are counted."
)


def table(rows: Sequence["ItemRow"], repositories: Sequence["RepositoryRow"], span: str) -> Table:
    columns = [
        *[Column("repository", lambda row: row.repository)] * (len(repositories) > 1),
        Column("kind", lambda row: row.kind.replace("mcp_", "")),
        Column("item", lambda row: row.name),
        Column("machines", lambda row: _of(row.machines_used, row.machines_offered), right=True),
        Column("sessions", lambda row: _of(row.used, row.offered), right=True),
        Column("carried", lambda row: words.short(row.carried_tokens), right=True),
        Column("cost", lambda row: words.priced(row.dollars, row.unpriced_tokens), right=True),
    ]
    remarks = [
        f"{one.repository}: {count(one.machines, 'machine')}, {count(one.sessions, 'session')}, "
        f"{words.short(one.tokens)} tokens, last on {one.last_day}. Items that no machine used: "
        f"{sum(r.repository == one.repository and r.machines_used == 0 for r in rows):,}."
        for one in repositories
    ]
    empty = "No shared item has counts here. Members send theirs with: gauged team push"
    extra = {"repositories": repositories}
    return Table(rows, columns, _METHOD, remarks, extra, f"Team: {span}", empty=empty)


def _of(used: int | None, offered: int | None) -> str:
    return f"{words.number(used)} of {words.number(offered)}"
