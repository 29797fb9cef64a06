"""The part of the index that a question is about."""

import functools
import os
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple, TypeVar

from gauged.core import machines
from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.core.text import key_of
from gauged.core.window import Window
from gauged.index import tables
from gauged.index.queries.rows import Row, select
from gauged.system import paths
from gauged.system.projects import project_of

IN_WINDOW = "ifnull(at_ms, -1) BETWEEN :since AND :until"
"""A condition on a row's time. What has no time falls only in a window with no start."""
SELECTED = f"({IN_WINDOW} AND session IN (SELECT session FROM scope))"
"""Whether a timed row lies in the scope."""
_SHOWN_CHOICES = 8
_LISTER = "gauged show sessions --all"
ON_MACHINE = f"(:machine IS NULL OR ifnull(machine, '{machines.THIS}') = :machine)"
# A session resumed after a month spans the weeks between without being active in them.
_SESSIONS = f"""SELECT * FROM sessions s
WHERE ifnull(ended_ms, -1) >= :since AND ifnull(started_ms, -1) <= :until
  AND (:project IS NULL OR project = :project) AND (:name IS NULL OR name = :name)
  AND (:mode IS NULL OR mode = :mode) AND {ON_MACHINE}
  AND (:harness IS NULL OR harness = :harness)
  AND (ifnull(started_ms, -1) >= :since OR ended_ms <= :until
       OR EXISTS (SELECT 1 FROM requests WHERE session = s.session AND {IN_WINDOW})
       OR EXISTS (SELECT 1 FROM calls WHERE session = s.session AND {IN_WINDOW}))"""
Fact = TypeVar("Fact", bound=tables.SessionRow)


class Filter(NamedTuple):
    window: Window = Window()
    project: str | None = None
    session: str | None = None
    mode: Mode | None = None
    machine: str | None = None
    """An imported one's name, or `machines.THIS`."""
    harness: str | None = None


@dataclass(frozen=True)
class Scope:
    """The sessions that a filter lets through. In its queries they are the table `scope`."""

    db: sqlite3.Connection
    filter: Filter
    """With the whole names of its project and session."""
    end_ms: int

    @classmethod
    def of(cls, db: sqlite3.Connection, wanted: Filter) -> "Scope":
        named = wanted._replace(
            project=wanted.project and find_project(db, wanted.project),
            session=wanted.session and find_session(db, wanted.session),
        )
        return cls(db, named, wanted.window.end_ms)

    @functools.cached_property
    def sessions(self) -> dict[int, tables.Session]:
        """By id, oldest first."""
        return dict(self._facts(tables.Session, "scope t ORDER BY started_ms, name"))

    def holds(self, at_ms: int | None) -> bool:
        """Like `IN_WINDOW`."""
        since_ms = self.filter.window.since_ms
        return (
            (-1 if since_ms is None else since_ms) <= (-1 if at_ms is None else at_ms) < self.end_ms
        )

    def facts(self, table: type[Fact], **equal: object) -> list[tuple[int, Fact]]:
        """A timed table's rows that have these values, oldest first, each with its session's id."""
        conditions = "".join(f" AND t.{name} = :is_{name}" for name in equal)
        source = f"{within(table.table)}{conditions} ORDER BY at_ms, s.name, 2"
        return self._facts(table, source, **{f"is_{name}": value for name, value in equal.items()})

    def select(self, row: Callable[..., Row], query: str, **values: object) -> list[Row]:
        """The query's columns are the fields of `row`, in order."""
        return list(starmap(row, self._execute(query, values)))

    def pairs(self, query: str, **values: object) -> dict[Any, Any]:
        """A query's second column, by its first."""
        return dict(self._execute(query, values))

    def column(self, query: str, **values: object) -> list[Any]:
        return [value for (value,) in self._execute(query, values)]

    def value(self, query: str, **values: object) -> Any:
        """None if the query gives no row."""
        return next(iter(self.column(query, **values)), None)

    def rows(self, query: str, **values: object) -> list[Any]:
        """For a query that takes its rows apart itself."""
        return self._execute(query, values).fetchall()

    def row(self, query: str, **values: object) -> Any:
        return self.rows(query, **values)[0]

    def count(self, table: str, condition: str = "1") -> int:
        """How many of a table's rows fall in the scope."""
        return int(self.value(f"SELECT count(*) FROM {within(table)} AND {condition}"))

    def _facts(self, table: type[Fact], source: str, **values: object) -> list[tuple[int, Fact]]:
        rows = self._execute(f"SELECT t.* FROM {source}", values)
        return [(session, table(*fields)) for session, *fields in rows]

    def _execute(self, query: str, values: dict[str, object]) -> sqlite3.Cursor:
        scope = f"WITH scope AS (SELECT * FROM temp.{self._table})"
        return self.db.execute(f"{scope} {query}", self._values | values)

    @functools.cached_property
    def _values(self) -> dict[str, object]:
        window, project, session, mode, machine, harness = self.filter
        since = -1 if window.since_ms is None else window.since_ms
        until = self.end_ms - 1
        names = {"project": project, "name": session, "mode": mode, "machine": machine}
        return {"since": since, "until": until, "harness": harness, **names}

    @functools.cached_property
    def _table(self) -> str:
        """A temporary copy of its sessions, which equal scopes share."""
        name = f"scope_{key_of(self._values):x}"
        self.db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {name} AS {_SESSIONS}", self._values)
        self.db.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS temp.by_{name} ON {name} (session)")
        return name


def within(table: str) -> str:
    """A FROM clause for the rows `t` of a timed table, with their session `s`. It ends in WHERE."""
    return f"scope s CROSS JOIN {table} t USING (session) WHERE {IN_WINDOW}"


def find_session(db: sqlite3.Connection, typed: str) -> str:
    names = [name for (name,) in db.execute("SELECT name FROM sessions")]
    if not any(name.startswith((typed, typed.lower())) for name in names):
        query = "SELECT s.name FROM subagents t JOIN sessions s USING (session) WHERE t.name = ?"
        for (parent,) in db.execute(query, (typed,)):
            raise GaugedError(f"{typed!r} is a subagent. Name its session: {parent}")
    return session_among(names, typed)


def session_among(names: list[str], typed: str, lister: str = _LISTER) -> str:
    tiers = [[n for n in names if n == typed], [n for n in names if n.startswith(typed)]]
    tiers.append([n for n in names if n.startswith(typed.lower())])
    return choose("session", typed, tiers, lister)


def find_project(db: sqlite3.Connection, typed: str) -> str:
    return choose("project", typed, [*exact_projects(db, typed), partly_named(db, typed)])


def all_projects(db: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT project FROM sessions WHERE project NOT NULL ORDER BY 1"
    return select(db, str, query)


def partly_named(db: sqlite3.Connection, typed: str) -> list[str]:
    return [project for project in all_projects(db) if _folded(typed) in _folded(project)]


def exact_projects(db: sqlite3.Connection, typed: str) -> list[list[str]]:
    """Tiers for `choose`: by path, by a folder of its repository, or by its whole name."""
    rows = db.execute(
        "SELECT DISTINCT project, cwd FROM sessions WHERE project NOT NULL"
    ).fetchall()
    projects = sorted({project for project, _ in rows})
    path = os.path.abspath(os.path.expanduser(typed))
    is_folder = typed.startswith((".", "/", "~")) and os.path.isdir(path)
    repository = project_of(path) if is_folder else None
    # Git Bash and WSL have their own names for a Windows folder.
    on_windows = paths.identity(paths.absolute(re.sub(r"^/mnt(?=/.(/|$))", "", typed), "C:/"))
    is_whole = paths.is_windows(typed) or typed.startswith("/")
    return [
        [p for p in projects if p in (typed, path)],
        sorted({project for project, cwd in rows if cwd in (typed, path)}),
        [p for p in projects if p == repository],
        [p for p in projects if is_whole and paths.identity(p) == on_windows],
        sorted({p for p, cwd in rows if is_whole and paths.identity(cwd) == on_windows}),
        [p for p in projects if _folded(p).endswith(f"/{_folded(typed)}")],
    ]


def _folded(path: str) -> str:
    return path.casefold().replace("\\", "/").rstrip("/")


def choose(what: str, typed: str, tiers: list[list[str]], lister: str = _LISTER) -> str:
    """The one match in the first tier that has any."""
    for matches in filter(None, tiers):
        if len(matches) == 1:
            return matches[0]
        shown = "".join(f"\n  {match}" for match in matches[:_SHOWN_CHOICES])
        raise GaugedError(f"{typed!r} fits {len(matches)} {what}s. Type more of one:{shown}")
    raise GaugedError(f"No {what} fits {typed!r}. To list them, run: {lister}")
