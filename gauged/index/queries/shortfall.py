"""Which requests were made that the record lacks, in whole or in part?"""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import astuple

from gauged.index.scope import Scope, within


class Shortfall(Struct):
    """If any of these is not zero, tokens and dollars are lower bounds."""

    sessions: int = 0
    """They left no transcript."""
    subagents: int = 0
    """They were started, and no record of their requests is left."""
    summaries: int = 0
    """Compactions for which the request that wrote the summary is not on record."""
    without_usage: int = 0
    unfinished: int = 0
    """Replies with usage and no recorded end, whose output is a lower bound."""

    def __bool__(self) -> bool:
        return any(astuple(self))


# Some versions keep a compaction's request as a side call, and some as a subagent.
_SUMMARY_IS_KEPT = """
EXISTS (SELECT 1 FROM requests WHERE session = s.session AND side_call = 'compact')
OR EXISTS (SELECT 1 FROM subagents WHERE session = s.session AND name LIKE 'acompact-%')"""
_SOURCES = {
    "sessions": "scope WHERE evidence = 'hooks'",
    "subagents": "scope CROSS JOIN subagents t USING (session) WHERE NOT has_transcript"
    " AND evidence IS NOT 'hooks' AND ifnull(t.started_ms, -1) BETWEEN :since AND :until",
    "summaries": f"{within('compactions')} AND place > 0 AND NOT ({_SUMMARY_IS_KEPT})",
    "without_usage": f"{within('requests')} AND input IS NULL",
    "unfinished": f"{within('requests')} AND input NOT NULL AND NOT finished",
}


def by_session(scope: Scope) -> dict[int, Shortfall]:
    found: dict[int, Shortfall] = defaultdict(Shortfall)
    for name, source in _SOURCES.items():
        for session, count in scope.rows(f"SELECT session, count(*) FROM {source} GROUP BY 1"):
            setattr(found[session], name, count)
    return found


def shortfall(scope: Scope) -> Shortfall:
    return Shortfall(*map(sum, zip(*map(astuple, by_session(scope).values()), strict=True)))
