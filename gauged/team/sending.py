"""Putting a machine's counts into the team's database, and taking them out."""

from collections.abc import Sequence
from uuid import UUID

from msgspec.structs import astuple

from gauged.team.connection import Database, migrate, schema_version
from gauged.team.counts import Counts, Day

SUMS = "sum(offered), sum(used), sum(uses), sum(carried_tokens), sum(unpriced_tokens), sum(dollars)"


def push(db: Database, counts: Counts) -> int:
    """Replace the days that the database lacks or has with other counts, and return how many.

    The database is asked what it has, so a push after any failure or restore catches up.
    """
    migrate(db)
    clone = counts.clone
    # This also locks the row, so that two pushes from one machine take turns.
    db.execute(
        "INSERT INTO gauged.clones VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (id) DO UPDATE SET marks = excluded.marks, name = excluded.name",
        [clone, counts.machine, counts.marks, counts.name],
    )
    query = "SELECT day, mode, digest FROM gauged.days WHERE clone = %s"
    held = set(db.execute(query, [clone]).fetchall())
    ours = {(day.day, day.mode, day.digest) for day in counts.days}
    # A day that is no longer here stays there: it has only passed this machine's retention.
    changed = {day for day, *_ in held ^ ours} & {day.day for day in counts.days}
    if changed:
        _replace_days(db, clone, [day for day in counts.days if day.day in changed])
    return len(changed)


def withdraw(db: Database, clones: Sequence[UUID]) -> set[UUID]:
    """Delete these clones' counts, and return the clones that the database held."""
    query = "DELETE FROM gauged.clones WHERE id = ANY(%s) RETURNING id"
    deleted = db.execute(query, [list(clones)]) if schema_version(db) else ()
    return {clone for (clone,) in deleted}


def _replace_days(db: Database, clone: UUID, days: list[Day]) -> None:
    values = {"clone": clone, "days": [d.day for d in days], "first": days[0].day.replace(day=1)}
    own = "item IN (SELECT id FROM gauged.items WHERE clone = %(clone)s)"
    db.execute("DELETE FROM gauged.days WHERE clone = %(clone)s AND day = ANY(%(days)s)", values)
    db.execute(f"DELETE FROM gauged.item_days WHERE {own} AND day = ANY(%(days)s)", values)
    db.execute(f"DELETE FROM gauged.item_months WHERE {own} AND day >= %(first)s", values)
    ids = _item_ids(db, clone, {(d.mode, item.kind, item.name) for d in days for item in d.items})
    with db.cursor().copy("COPY gauged.days FROM STDIN") as copy:
        for d in days:
            copy.write_row((clone, d.day, d.mode, d.digest, d.sessions, d.requests, d.tokens))
    with db.cursor().copy("COPY gauged.item_days FROM STDIN") as copy:
        for day in days:
            for item in day.items:
                kind, name, *figures = astuple(item)
                copy.write_row((ids[day.mode, kind, name], day.day, *figures))
    db.execute(
        f"INSERT INTO gauged.item_months SELECT item, date_trunc('month', day::timestamp), {SUMS}"
        f" FROM gauged.item_days WHERE {own} AND day >= %(first)s GROUP BY 1, 2",
        values,
    )
    db.execute(
        "DELETE FROM gauged.items WHERE clone = %(clone)s"
        " AND NOT EXISTS (SELECT FROM gauged.item_months WHERE item = id)",
        values,
    )


def _item_ids(db: Database, clone: UUID, items: set[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    db.cursor().executemany(
        "INSERT INTO gauged.items (clone, mode, kind, name) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [(clone, *item) for item in sorted(items)],
    )
    rows = db.execute("SELECT mode, kind, name, id FROM gauged.items WHERE clone = %s", [clone])
    return {(mode, kind, name): number for mode, kind, name, number in rows}
