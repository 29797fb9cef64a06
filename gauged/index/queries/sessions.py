"""What each session did: its work, its requests and its compactions."""

import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

from gauged.index import tables
from gauged.index.queries.corpus import SUBAGENTS, Tokens, is_by_read_tool
from gauged.index.scope import Scope, within
from gauged.index.store import session_id


class Work(NamedTuple):
    """Each field is by session."""

    subagents: Counter[int]
    inherited: Counter[int]
    """The steps that a fork copied from its parent."""
    calls: Counter[int]
    reads: Counter[int]
    compactions: Counter[int]


class Usage(NamedTuple):
    requests: int
    tokens: Tokens


def work(scope: Scope) -> Work:
    sources = (
        SUBAGENTS,
        "scope s WHERE parent NOT NULL"
        " OR EXISTS (SELECT 1 FROM held_records WHERE session = s.session AND inherited)",
        within("calls"),
        f"{within('reads')} AND {is_by_read_tool()}",
        within("compactions"),
    )
    query = "SELECT session, count(*) FROM {} GROUP BY 1"
    return Work(*(Counter(scope.pairs(query.format(source))) for source in sources))


def usage(scope: Scope) -> dict[int, Usage]:
    """By session, for those that made a request."""
    rows = scope.rows(
        "SELECT session, count(*), sum(input), sum(cache_creation), sum(cache_read), sum(output)"
        f" FROM {within('requests')} GROUP BY 1"
    )
    return {session: Usage(requests, Tokens(*tokens)) for session, requests, *tokens in rows}


def title_of(db: sqlite3.Connection, name: str) -> str | None:
    query = "SELECT max(title) FROM sessions WHERE session = ?"
    title: str | None = db.execute(query, (session_id(name),)).fetchone()[0]
    return title


def parent_of(db: sqlite3.Connection, session: int) -> str | None:
    """For a fork: the one that it names, or else the latest of those whose records it copied."""
    query = """SELECT name FROM held_records copy
        JOIN held_records original ON original.key = copy.key AND NOT original.inherited
        JOIN sessions s ON s.session = original.session
        WHERE copy.session = ? AND copy.inherited ORDER BY started_ms DESC, name LIMIT 1"""
    named = db.execute("SELECT parent FROM sessions WHERE session = ?", (session,))
    return next((name for (name,) in (*named, *db.execute(query, (session,))) if name), None)


def subagent_names(scope: Scope) -> dict[tuple[int, int], str]:
    """By session and context."""
    query = "SELECT session, context, t.name FROM scope CROSS JOIN subagents t USING (session)"
    return {(session, context): name for session, context, name in scope.rows(query)}


def unmatched_sessions(scope: Scope) -> int:
    """How many sessions' reuse is unknown, because matching them failed."""
    query = "SELECT count(*) FROM scope CROSS JOIN notes USING (session) WHERE kind = 'failed'"
    return int(scope.value(query))


def tools_called(scope: Scope) -> dict[int, set[str]]:
    """By session, in its whole life."""
    called = defaultdict(set)
    query = "SELECT session, t.name FROM scope CROSS JOIN last_uses t USING (session)"
    for session, tool in scope.rows(f"{query} WHERE kind = 'tool'"):
        called[session].add(tool)
    return called


class Sides(NamedTuple):
    has_earlier_boot: bool
    model: str | None
    tokens_before: int | None
    tokens_after: int | None
    dropped_chars: dict[str, int]
    """The files that the context held, largest first."""
    read_again_chars: dict[str, int]
    """The files that were then read again with the very same result."""


def sides_of(scope: Scope, session: int, compaction: tables.Compaction) -> Sides:
    here = {"id": session, "place": compaction.place, "context": compaction.context}
    boots = "FROM boots WHERE session = :id AND context = :context AND place"
    before = f"SELECT last_tokens, model {boots} < :place ORDER BY place DESC LIMIT 1"
    earlier = scope.rows(before, **here)
    tokens_before, model = earlier[0] if earlier else (None, None)
    dropped = "SELECT path, chars FROM dropped WHERE session = :id AND place = :place"
    again = "SELECT path, total(chars) FROM reads WHERE session = :id AND again_after = :place"
    return Sides(
        bool(earlier),
        model,
        tokens_before or compaction.tokens_before,
        scope.value(f"SELECT first_tokens {boots} = :place", **here),
        scope.pairs(f"{dropped} ORDER BY 2 DESC, 1", **here),
        scope.pairs(f"{again} GROUP BY 1 ORDER BY 2 DESC, 1", **here),
    )
