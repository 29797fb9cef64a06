"""The agent's reads of files, and the one rule for which of them count."""

import json
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from gauged.index import tables
from gauged.index.queries.view import View
from gauged.index.scope import SELECTED, Scope
from gauged.system.paths import ends_with


class Outcome(StrEnum):
    READ = "read"
    """It counts: the file's text came back to a session that wanted to know it."""
    EDIT = "edit"
    """It only prepared a change to the file."""
    WRITER = "writer"
    """It was by a session that also wrote to that memory."""
    FAILED = "failed"
    """No text came back, or no result is on record."""


class MemoryRead(NamedTuple):
    session: int
    mode: str
    project: str | None
    is_selected: bool
    read: tables.Read


def outcome(read: tables.Read, *, by_writer: bool = False) -> Outcome:
    if read.failed or read.failed is None:
        return Outcome.FAILED
    if read.prepares_edit:
        return Outcome.EDIT
    return Outcome.WRITER if by_writer else Outcome.READ


def succeeded(read: tables.Read) -> bool:
    return outcome(read) is not Outcome.FAILED


def reads(view: View) -> list[tuple[int, tables.Read]]:
    """Every read in the selection, oldest first, with its session's id."""
    return view.scope.facts(tables.Read)


def memory_reads(view: View) -> list[MemoryRead]:
    """Every read of a memory file, in all history."""
    rows = view.scope.rows(
        f"SELECT mode, project, {SELECTED}, r.* FROM reads r CROSS JOIN sessions USING (session)"
        " WHERE r.memory_folder NOT NULL"
    )
    return [
        MemoryRead(session, mode, project, is_selected, tables.Read(*fields))
        for mode, project, is_selected, session, *fields in rows
    ]


def markdown_reads(scope: Scope, session: int) -> list[tables.Read]:
    """The Markdown files that a session tried to read. Its subagents' reads are left out."""
    query = "SELECT * FROM reads WHERE session = :id AND context = 0 AND path LIKE '%.md'"
    return [tables.Read(*fields) for _, *fields in scope.rows(query, id=session)]


def last_read_ms(scope: Scope, paths: Collection[str]) -> dict[str, int]:
    """When each of these files was last read with success, in all history."""
    query = "SELECT * FROM reads WHERE path IN (SELECT value FROM json_each(:paths)) ORDER BY at_ms"
    found = (tables.Read(*fields) for _, *fields in scope.rows(query, paths=json.dumps([*paths])))
    return {read.path or "": read.at_ms or 0 for read in found if succeeded(read)}


def was_read_since(scope: Scope, session: int, ending: str, since_ms: int) -> bool:
    query = "SELECT path FROM reads WHERE session = :id AND at_ms > :at AND NOT failed"
    return any(
        ends_with(path or "", ending) for path in scope.column(query, id=session, at=since_ms)
    )


def paths_ever_read(scope: Scope) -> list[str]:
    return scope.column("SELECT DISTINCT path FROM reads WHERE path NOT NULL")
