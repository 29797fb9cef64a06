"""Reaching the team's database, with its schema up to date and its password in no message."""

import contextlib
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

from gauged.core.errors import GaugedError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise GaugedError(
        "The team commands need psycopg. Install gauged again with its `team` extra, "
        "for example from a clone: pip install '.[team]'"
    ) from None

Database = psycopg.Connection[Any]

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
