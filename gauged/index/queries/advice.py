"""What advice asks of the index, beside boots and uses."""

import sqlite3
from collections.abc import Sequence

from gauged.core.items import Key
from gauged.core.steps import Kind
from gauged.core.window import Window
from gauged.index.queries.contents import Entry
from gauged.index.queries.ever_used import Names
from gauged.index.queries.starts import Start, starts


def recent_starts(db: sqlite3.Connection, days: int, most: int) -> list[Start]:
    """This machine's, of the `days` up to the last session, and at `most` so many of each mode."""
    (last_ms,) = db.execute("SELECT max(started_ms) FROM sessions WHERE machine IS NULL").fetchone()
    return starts(db, Window(last_ms).widened(days), most, only_here=True)


def refused(
    db: sqlite3.Connection, names: Names, since_ms: int = 0, project: str | None = None
) -> set[Key]:
    """The items that a refused call was, or may have been, meant for."""
    query = """SELECT DISTINCT r.kind, r.name FROM refusals r CROSS JOIN sessions USING (session)
    WHERE ifnull(at_ms, 0) >= :since AND (:project IS NULL OR project = :project)"""
    calls = db.execute(query, {"since": since_ms, "project": project})
    return {key for call in calls for keys in names.meaning(*call) for key in keys}


def trees_of_project(db: sqlite3.Connection, project: str) -> list[str]:
    query = (
        "SELECT DISTINCT tree FROM sessions WHERE project = ? AND tree NOT NULL AND machine IS NULL"
    )
    return [tree for (tree,) in db.execute(query, (project,))]


def working_folders(db: sqlite3.Connection, tree: str) -> set[tuple[str | None, str | None]]:
    """Each folder in which a tree's sessions began, with its project."""
    return set(db.execute("SELECT DISTINCT cwd, project FROM sessions WHERE tree = ?", (tree,)))


def server_instructions(db: sqlite3.Connection, server: str) -> list[int]:
    """The hash of each version's text."""
    query = "SELECT DISTINCT text FROM items WHERE kind = ? AND owner = ? AND text NOT NULL"
    return [text for (text,) in db.execute(query, (Kind.MCP_INSTRUCTIONS, server))]


def loaded_after_boot(
    db: sqlite3.Connection, tree: str, first: Start, kinds: Sequence[str]
) -> list[Entry]:
    """The last version of each such item, in the sessions from the `first` on."""
    query = f"""SELECT kind, name, path, form, origin, owner, text, max(last_ms) FROM (
        SELECT bundle, max(at_ms) AS last_ms FROM sessions CROSS JOIN loads USING (session)
        WHERE tree = ? AND started_ms >= (SELECT started_ms FROM sessions WHERE name = ?)
          AND NOT at_boot GROUP BY bundle
    ) CROSS JOIN items USING (bundle)
    WHERE kind IN ({", ".join("?" * len(kinds))}) AND text NOT NULL GROUP BY kind, name, path"""
    rows = db.execute(query, (tree, first.boot.session_name, *kinds))
    return [Entry(*entry) for *entry, _ in rows]
