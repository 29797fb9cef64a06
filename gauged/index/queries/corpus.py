"""How much happened? These counts take in every mode."""

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own
from gauged.core.steps import Mode
from gauged.index.queries.shortfall import Shortfall, shortfall
from gauged.index.queries.view import View
from gauged.index.scope import within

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
    """They left no transcript, so their requests and tokens are in no total."""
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
        reads=scope.count("reads", "NOT by_shell"),
        requests=None if unknown else requests,
        side_calls=side_calls,
        requests_without_usage=requests - with_usage,
        requests_unfinished=requests - int(finished),
        compactions=scope.count("compactions"),
        unparsed_lines=int(unparsed),
        tokens=Tokens(*(tokens if requests or unknown else [0] * 4)),
        not_on_record=shortfall(scope),
    )
