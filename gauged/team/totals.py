"""The team's report: for each shared item, who was offered it, who used it, and its cost."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple
from uuid import UUID

from msgspec import Struct
from psycopg.rows import args_row

from gauged.core import words
from gauged.core.output import Column, Table, figure
from gauged.core.words import count
from gauged.team.database import SUMS, Database, schema_version

_REPOSITORIES = "unnest(%(clones)s::uuid[], %(labels)s::text[]) AS r(clone, repository)"
_OF_MODE = "(%(mode)s::text IS NULL OR mode = %(mode)s)"
# Whole months come from their sums, and only the days at either end from the days.
_ITEMS = f"""
WITH sums(item, offered, used, uses, carried_tokens, unpriced_tokens, dollars) AS (
    SELECT item, {SUMS} FROM (
        SELECT * FROM gauged.item_months WHERE day >= %(whole_from)s AND day < %(whole_to)s
        UNION ALL
        SELECT * FROM gauged.item_days WHERE day >= %(since)s AND day < %(whole_from)s
        UNION ALL
        SELECT * FROM gauged.item_days WHERE day >= %(whole_to)s AND day < %(until)s
    ) parts GROUP BY 1
)
SELECT repository, kind, i.name, count(DISTINCT machine) FILTER (WHERE offered > 0),
       count(DISTINCT machine) FILTER (WHERE used > 0), {SUMS}
FROM sums JOIN gauged.items i ON i.id = item JOIN gauged.clones c ON c.id = i.clone
     JOIN {_REPOSITORIES} USING (clone)
WHERE {_OF_MODE} GROUP BY 1, 2, 3 ORDER BY 1, 9 DESC NULLS LAST, 2, 3"""
_WORK = f"""
SELECT repository, count(DISTINCT machine), sum(sessions)::bigint, sum(requests)::bigint,
       sum(tokens)::bigint, max(last)
FROM (SELECT clone, sum(sessions) AS sessions, sum(requests) AS requests, sum(tokens) AS tokens,
             max(day) AS last
      FROM gauged.days WHERE day >= %(since)s AND day < %(until)s
                         AND {_OF_MODE} GROUP BY 1) d
     JOIN gauged.clones c ON c.id = clone JOIN {_REPOSITORIES} USING (clone)
GROUP BY 1 ORDER BY 1"""
_CLONES = """SELECT marks, array_agg(id), array_remove(array_agg(name), NULL)
    FROM gauged.clones GROUP BY 1"""
_METHOD = (
    "Machines and sessions: those that used it, of those that were offered it. For a rule with "
    "paths, use is a path matching; obeying an instruction leaves no trace, so that shows as ?. "
    "Carried is estimated tokens times the requests that carried them, and cost is that at list "
    "prices. A session counts on the UTC day that it began. Only machines that push are counted."
)


class ItemRow(Struct):
    repository: str
    kind: str
    name: str
    machines_offered: int | None
    machines_used: int | None
    offered: int | None
    used: int | None
    """This and `offered` count sessions."""
    uses: int | None
    carried_tokens: int | None
    unpriced_tokens: int
    dollars: float | None

    def __post_init__(self) -> None:
        """PostgreSQL gives sums as decimals, and counts 0 machines where nothing is known."""
        sums = self.offered, self.used, self.uses, self.carried_tokens
        self.offered, self.used, self.uses, self.carried_tokens = map(_whole, sums)
        self.unpriced_tokens = round(self.unpriced_tokens or 0)
        self.dollars = None if self.dollars is None else round(self.dollars, 6)
        self.machines_offered = None if self.offered is None else self.machines_offered
        self.machines_used = None if self.used is None else self.machines_used


class RepositoryRow(Struct):
    repository: str
    machines: int
    sessions: int
    requests: int | None
    tokens: int | None
    last_day: date


class _Repository(NamedTuple):
    marks: set[str]
    clones: list[UUID]
    names: list[str]


def totals(
    db: Database, since: date | None, until: date | None, mode: str | None
) -> tuple[list[ItemRow], list[RepositoryRow]]:
    """From `since` up to, but without, `until`."""
    if not schema_version(db):
        return [], []
    since, until = since or date.min, until or date.max
    next_month = (min(since, date(9999, 1, 1)).replace(day=28) + timedelta(4)).replace(day=1)
    whole_from = min(until, since if since.day == 1 else max(since, next_month))
    labels = _labels(db)
    whole_to = max(whole_from, until.replace(day=1))
    days = {"since": since, "whole_from": whole_from, "whole_to": whole_to, "until": until}
    values = {**days, "mode": mode, "clones": list(labels), "labels": list(labels.values())}
    # Compiling costs more than it saves, and the planner takes the sums for a few hundred rows.
    db.execute("SET LOCAL jit = off; SET LOCAL enable_nestloop = off; SET LOCAL work_mem = '64MB'")
    items = db.cursor(row_factory=args_row(ItemRow)).execute(_ITEMS, values).fetchall()
    work = db.cursor(row_factory=args_row(RepositoryRow)).execute(_WORK, values).fetchall()
    return items, work


def _labels(db: Database) -> dict[UUID, str]:
    """Clones that share a mark, directly or through another clone, get one label."""
    found: list[_Repository] = []
    for marks, clones, names in db.execute(_CLONES):
        joined = _Repository(set(marks), clones, names)
        for other in [one for one in found if one.marks & joined.marks]:
            found.remove(other)
            joined.marks.update(other.marks)
            joined.clones.extend(other.clones)
            joined.names.extend(other.names)
        found.append(joined)
    common = [max(sorted(set(one.names)), key=one.names.count, default="") for one in found]
    labels: dict[UUID, str] = {}
    for one, name in zip(found, common, strict=True):
        is_clear = name and common.count(name) == 1
        label = name if is_clear else f"{name or 'repository'}-{min(one.marks)[:6]}"
        labels |= dict.fromkeys(one.clones, label)
    return labels


def _whole(value: float | None) -> int | None:
    return None if value is None else round(value)


def table(rows: Sequence[ItemRow], repositories: Sequence[RepositoryRow], span: str) -> Table:
    columns = [
        Column("kind", lambda row: row.kind.replace("mcp_", "")),
        Column("item", lambda row: row.name),
        Column(
            "machines",
            lambda row: _of(row.machines_used, row.machines_offered),
            right=True,
            value=lambda row: row.machines_used,
        ),
        Column(
            "sessions",
            lambda row: _of(row.used, row.offered),
            right=True,
            value=lambda row: row.used,
        ),
        figure("carried", lambda row: row.carried_tokens, words.short),
        Column(
            "cost",
            lambda row: words.priced(row.dollars, row.unpriced_tokens),
            right=True,
            value=lambda row: row.dollars,
        ),
    ]
    if len(repositories) > 1:
        columns.insert(0, Column("repository", lambda row: row.repository))
    remarks = [
        f"{one.repository}: {count(one.machines, 'machine')}, {count(one.sessions, 'session')}, "
        f"{words.short(one.tokens)} tokens, last on {one.last_day}. Items that no machine used: "
        f"{sum(r.repository == one.repository and r.machines_used == 0 for r in rows):,}."
        for one in repositories
    ]
    empty = "No shared item has counts here. Members send theirs with: gauged team push"
    extra = {"repositories": repositories}
    return Table(
        rows, columns, _METHOD, (), extra, f"Team: {span}", empty=empty, lead=remarks, order="cost"
    )


def _of(used: int | None, offered: int | None) -> str:
    return f"{words.number(used)} of {words.number(offered)}"
