"""How much happened in a selection, in every mode, and which requests the record lacks."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple

from gauged.core import machines, words
from gauged.core.privacy import Own
from gauged.core.steps import Mode
from gauged.core.window import moment_of
from gauged.harnesses import registry
from gauged.index.queries.view import View
from gauged.index.scope import Scope, within


class Shortfall(Struct):
    """If any of these is not zero, tokens and dollars are lower bounds."""

    sessions: int = 0
    """Sessions that left no transcript."""
    subagents: int = 0
    """Subagents that were started, and whose requests are not on record."""
    summaries: int = 0
    """Compactions for which the request that wrote the summary is not on record."""
    without_usage: int = 0
    unfinished: int = 0
    """Replies with usage and no recorded end, whose output is a lower bound."""
    interrupted: int = 0
    """Replies that ended before the API gave any usage. They are not among the requests."""
    background: int = 0
    """Sessions that made requests which their harness never records, as for a title."""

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
    "interrupted": within("cut_offs"),
    "background": "scope WHERE has_unrecorded_requests",
}


def by_session(scope: Scope) -> dict[int, Shortfall]:
    found: dict[int, Shortfall] = defaultdict(Shortfall)
    for name, source in _SOURCES.items():
        for session, count in scope.rows(f"SELECT session, count(*) FROM {source} GROUP BY 1"):
            setattr(found[session], name, count)
    return found


def shortfall(scope: Scope) -> Shortfall:
    return Shortfall(*map(sum, zip(*map(astuple, by_session(scope).values()), strict=True)))


SUBAGENTS = (
    "scope CROSS JOIN subagents t USING (session) WHERE has_transcript"
    " AND ifnull(t.ended_ms, -1) >= :since AND ifnull(t.started_ms, -1) <= :until"
)
"""A FROM clause for those that were at work in the window."""


class Tokens(Struct):
    input: int | None
    cache_creation: int | None
    cache_read: int | None
    output: int | None

    @property
    def total(self) -> int | None:
        parts = (self.input, self.cache_creation, self.cache_read, self.output)
        return None if self.input is None else sum(filter(None, parts))

    def described(self, missing: Shortfall) -> str:
        """The total, with a + if it is a lower bound."""
        return words.short(self.total) + ("+" if missing and self.total else "")


class Corpus(Struct):
    sessions: int
    sessions_by_mode: dict[Own, int]
    sessions_from_hooks_only: int
    """Sessions with no transcript. Their requests and tokens are in no total."""
    projects: int
    subagents: int
    tool_calls: int
    reads: int
    requests: int | None
    side_calls: int
    """The requests that were no turn of a conversation."""
    requests_without_usage: int
    requests_unfinished: int
    """No record of these says that the reply ended, so their output is a lower bound."""
    compactions: int
    unparsed_lines: int
    tokens: Tokens
    not_on_record: Shortfall
    sessions_by_machine: dict[str, int]
    """Under `this`, and the name of each machine that was imported."""
    sessions_by_harness: dict[Own, int]
    first_at: datetime | None
    """When the earliest of the sessions began."""


def is_by_read_tool() -> str:
    """A condition on a read `t` of a session `s`. For some harnesses, the shell is that tool."""
    names = ", ".join(f"'{one.name}'" for one in registry.every() if not one.has_read_tool)
    return f"(NOT by_shell OR harness IN ({names}))"


def corpus(view: View) -> Corpus:
    scope = view.scope
    by_mode = scope.pairs("SELECT mode, count(*) FROM scope WHERE evidence NOT NULL GROUP BY 1")
    hooks_only, projects = scope.row(
        "SELECT total(evidence = 'hooks'), count(DISTINCT project) FROM scope"
        " WHERE evidence NOT NULL"
    )
    requests, side_calls, with_usage, finished, *tokens = scope.row(
        "SELECT count(*), count(side_call), count(input), total(finished), sum(input),"
        f" sum(cache_creation), sum(cache_read), sum(output) FROM {within('requests')}"
    )
    by_machine = (
        "SELECT ifnull(machine, :this), count(*) FROM scope WHERE evidence NOT NULL GROUP BY 1"
    )
    unknown = hooks_only > 0 and not requests
    subagents = scope.value(f"SELECT count(*) FROM {SUBAGENTS}")
    unparsed = scope.value(
        "SELECT total(count) FROM scope CROSS JOIN notes USING (session) WHERE kind = 'unparsed'"
    )
    return Corpus(
        sessions=sum(by_mode.values()),
        sessions_by_mode={mode.value: by_mode.get(mode, 0) for mode in Mode},
        sessions_from_hooks_only=int(hooks_only),
        projects=projects,
        subagents=subagents,
        tool_calls=scope.count("calls"),
        reads=scope.count("reads", is_by_read_tool()),
        requests=None if unknown else requests,
        side_calls=side_calls,
        requests_without_usage=requests - with_usage,
        requests_unfinished=requests - int(finished),
        compactions=scope.count("compactions"),
        unparsed_lines=int(unparsed),
        tokens=Tokens(*(tokens if requests or unknown else [0] * 4)),
        not_on_record=shortfall(scope),
        sessions_by_machine=scope.pairs(by_machine, this=machines.THIS),
        sessions_by_harness=scope.pairs(
            "SELECT harness, count(*) FROM scope WHERE evidence NOT NULL GROUP BY 1"
        ),
        first_at=moment_of(scope.value("SELECT min(started_ms) FROM scope")),
    )
