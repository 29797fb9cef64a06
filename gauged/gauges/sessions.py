"""Which sessions were there, and what did each do in the window?"""

from datetime import datetime

from msgspec import Struct

from gauged.gauges.corpus import Tokens
from gauged.index.scope import Scope, within
from gauged.window import moment_of


class SessionRow(Struct):
    id: str
    project: str | None
    mode: str
    mode_evidence: str | None
    evidence: str
    version: str | None
    started_at: datetime | None
    ended_at: datetime | None
    forked: bool
    subagents: int
    tool_calls: int
    reads: int
    compactions: int
    requests: int | None
    tokens: Tokens


def sessions(scope: Scope) -> list[SessionRow]:
    def counts(source: str) -> dict[int, int]:
        return dict(scope.rows(f"SELECT session, count(*) FROM {source} GROUP BY session"))

    subagents = counts("scope CROSS JOIN subagents USING (session) WHERE has_transcript")
    inherited = counts("scope CROSS JOIN claims USING (session) WHERE inherited")
    calls, compactions = counts(within("calls")), counts(within("compactions"))
    reads = counts(f"{within('reads')} AND NOT by_shell")
    usage = {
        session: rest
        for session, *rest in scope.rows(
            "SELECT session, count(*), sum(input), sum(cache_creation), sum(cache_read),"
            f" sum(output) FROM {within('requests')} GROUP BY session"
        )
    }
    rows = []
    for (
        session,
        name,
        project,
        mode,
        mode_evidence,
        evidence,
        version,
        started,
        ended,
    ) in scope.rows(
        "SELECT session, name, project, mode, mode_evidence, evidence, version, started_ms,"
        " ended_ms FROM scope WHERE evidence NOT NULL ORDER BY started_ms, name"
    ):
        requests, *tokens = usage.get(session, [None if evidence == "hooks" else 0] * 5)
        rows.append(
            SessionRow(
                *(name, project, mode, mode_evidence, evidence, version),
                started_at=moment_of(started),
                ended_at=moment_of(ended),
                forked=session in inherited,
                subagents=subagents.get(session, 0),
                tool_calls=calls.get(session, 0),
                reads=reads.get(session, 0),
                compactions=compactions.get(session, 0),
                requests=requests,
                tokens=Tokens(*tokens),
            )
        )
    return rows
