"""How much each session did."""

from collections import Counter, defaultdict
from typing import NamedTuple

from gauged.index.queries.corpus import SUBAGENTS, Tokens
from gauged.index.scope import Scope, within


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
        "scope CROSS JOIN claims USING (session) WHERE inherited",
        within("calls"),
        f"{within('reads')} AND NOT by_shell",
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
