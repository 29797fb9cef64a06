"""The team's database: reaching it, with its password in no message, and writing counts to it."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any
from uuid import UUID

from msgspec.structs import astuple

from gauged.core.errors import GaugedError
from gauged.team.counts import Counts, Day

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise GaugedError(
        "The team commands need psycopg. Install gauged again with its `team` extra, "
        "for example from a clone: pip install '.[team]'"
    ) from None

Database = psycopg.Connection[Any]

SUMS = "sum(offered), sum(used), sum(uses), sum(carried_tokens), sum(unpriced_tokens), sum(dollars)"
_USUAL = {"connect_timeout": 10, "client_encoding": "utf8"}
_SCHEMA_LOCK = 0x6761756765
# With one of these in it, the rest of a password is taken for a host or a database, and echoed.
_UNESCAPED = re.compile(r"\w+://(?:[^@]*/[^@]*|.*@.*)@")


@contextlib.contextmanager
def connected(url: str) -> Iterator[Database]:
    """All that is done within is one transaction."""
    try:
        if _UNESCAPED.match(url):
            raise ValueError
        options: dict[str, Any] = _USUAL | conninfo_to_dict(url)
        if any("password=" in str(v).lower() for key, v in options.items() if key != "password"):
            raise ValueError
    except (psycopg.Error, ValueError):
        raise GaugedError(
            "The team's database address cannot be read. Write it like "
            "postgresql://USER@HOST:5432/DATABASE, and percent-encode an @, / or % in a name or "
            "password."
        ) from None
    try:
        with psycopg.connect(**options) as db:
            yield db
    except (psycopg.Error, UnicodeError) as error:
        first_line = str(error).partition("\n")[0]
        cause = first_line.rpartition("failed: ")[2].removeprefix("FATAL: ").strip()
        where = ":".join(str(options[key]) for key in ("host", "port") if key in options)
        said = f"{where or 'this machine'}: {cause}"
        if password := options.get("password"):
            said = said.replace(str(password), "***")
        raise GaugedError(
            f"Cannot use the team's database at {said}. Nothing is lost: when it works again, run "
            "the same command."
        ) from None


def migrate(db: Database) -> None:
    """Members need the right to create tables only if there is something to do."""
    if schema_version(db) < len(_scripts()):
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
        for script in _scripts()[schema_version(db) :]:
            db.execute(script)
        db.execute("DELETE FROM gauged.version")
        db.execute("INSERT INTO gauged.version VALUES (%s)", [len(_scripts())])
        db.commit()


def schema_version(db: Database) -> int:
    """0 before the first push."""
    exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'gauged' AND tablename = 'version'"
    if not db.execute(exists).fetchall():
        return 0
    [(number,)] = db.execute("SELECT max(number) FROM gauged.version").fetchall()
    if number > len(_scripts()):
        raise GaugedError(
            f"The team's database has schema {number}, from a newer gauged. Nothing was changed. "
            "Upgrade gauged."
        )
    return int(number)


def _scripts() -> list[bytes]:
    files = resources.files("gauged.migrations.team").iterdir()
    return [f.read_bytes() for f in sorted(files, key=lambda f: f.name) if f.name.endswith(".sql")]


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
