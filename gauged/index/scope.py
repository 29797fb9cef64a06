"""The part of the index that a question is about."""

import os
import re
import sqlite3
from typing import Any, NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.core.window import Window
from gauged.system import paths
from gauged.system.projects import project_of

IN_WINDOW = "ifnull(at_ms, -1) BETWEEN :since AND :until"
"""A condition on a row's time. What has no time falls only in a window with no start."""
_SHOWN_CHOICES = 8


class Filter(NamedTuple):
    window: Window = Window()
    project: str | None = None
    session: str | None = None
    mode: Mode | None = None


class Scope:
    """Queries can join the table `scope`: the rows of `sessions` that the filter lets through."""

    def __init__(self, db: sqlite3.Connection, wanted: Filter) -> None:
        self.db = db
        self.filter = wanted._replace(
            project=wanted.project and find_project(db, wanted.project),
            session=wanted.session and find_session(db, wanted.session),
        )
        since_ms = wanted.window.since_ms
        self._values = {
            "since": -1 if since_ms is None else since_ms,
            "until": wanted.window.end_ms - 1,
            "project": self.filter.project,
            "name": self.filter.session,
            "mode": wanted.mode,
        }
        db.execute("DROP TABLE IF EXISTS temp.scope")
        # A session resumed after a month spans the weeks between without being active in them.
        self.rows(
            f"""CREATE TEMP TABLE scope AS SELECT * FROM sessions s
            WHERE ifnull(ended_ms, -1) >= :since AND ifnull(started_ms, -1) <= :until
              AND (:project IS NULL OR project = :project) AND (:name IS NULL OR name = :name)
              AND (:mode IS NULL OR mode = :mode)
              AND (ifnull(started_ms, -1) >= :since OR ended_ms <= :until
                   OR EXISTS (SELECT 1 FROM requests WHERE session = s.session AND {IN_WINDOW})
                   OR EXISTS (SELECT 1 FROM calls WHERE session = s.session AND {IN_WINDOW}))"""
        )
        db.execute("CREATE UNIQUE INDEX temp.scope_by_session ON scope (session)")

    def rows(self, query: str, **values: object) -> list[Any]:
        return self.db.execute(query, self._values | values).fetchall()

    def row(self, query: str, **values: object) -> Any:
        return self.rows(query, **values)[0]

    def count(self, table: str, condition: str = "1") -> int:
        """How many of a table's rows fall in the scope."""
        return int(self.row(f"SELECT count(*) FROM {within(table)} AND {condition}")[0])


def within(table: str) -> str:
    """A FROM clause for the rows `t` of a timed table, with their session `s`. It ends in WHERE."""
    return f"scope s CROSS JOIN {table} t USING (session) WHERE {IN_WINDOW}"


def find_session(db: sqlite3.Connection, typed: str) -> str:
    names = [name for (name,) in db.execute("SELECT name FROM sessions")]
    return choose(
        "session",
        typed,
        [[n for n in names if n == typed], [n for n in names if n.startswith(typed)]],
    )


def find_project(db: sqlite3.Connection, typed: str) -> str:
    return choose("project", typed, [*exact_projects(db, typed), partly_named(db, typed)])


def partly_named(db: sqlite3.Connection, typed: str) -> list[str]:
    rows = db.execute("SELECT DISTINCT project FROM sessions WHERE project NOT NULL ORDER BY 1")
    return [project for (project,) in rows if _folded(typed) in _folded(project)]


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


def choose(
    what: str, typed: str, tiers: list[list[str]], lister: str = "gauged show sessions --all"
) -> str:
    """The one match in the first tier that has any."""
    for matches in filter(None, tiers):
        if len(matches) == 1:
            return matches[0]
        shown = "".join(f"\n  {match}" for match in matches[:_SHOWN_CHOICES])
        raise GaugedError(f"{typed!r} fits {len(matches)} {what}s. Type more of one:{shown}")
    raise GaugedError(f"No {what} fits {typed!r}. To list them, run: {lister}")
