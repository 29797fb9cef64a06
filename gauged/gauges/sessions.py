"""Which sessions were there, and what did each do in the window?"""

from datetime import datetime

from msgspec import Struct

from gauged.core.window import moment_of
from gauged.index.queries import shortfall, spend
from gauged.index.queries.corpus import SUBAGENTS, Tokens
from gauged.index.queries.costs import PriceList
from gauged.index.queries.shortfall import Shortfall
from gauged.index.scope import Scope, within


class SessionRow(Struct):
    id: str
    project: str | None
    mode: str
    mode_evidence: str | None
    evidence: str
    """`transcript`, `hooks`, or `subagents` where only those are left of the session."""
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
    dollars: float | None
    unpriced: int
    """The tokens that `dollars` leaves out."""
    not_on_record: Shortfall


def sessions(scope: Scope, prices: PriceList) -> list[SessionRow]:
    def counts(source: str) -> dict[int, int]:
        return dict(scope.rows(f"SELECT session, count(*) FROM {source} GROUP BY session"))

    subagents = counts(SUBAGENTS)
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
    spent, missing, rows = spend.by_session(scope, prices), shortfall.by_session(scope), []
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
        " ended_ms FROM scope ORDER BY started_ms, name"
    ):
        if not (evidence or session in subagents or session in usage or session in calls):
            continue
        requests, *tokens = usage.get(session, [None if evidence == "hooks" else 0] * 5)
        rows.append(
            SessionRow(
                *(name, project, mode, mode_evidence, evidence or "subagents", version),
                started_at=moment_of(started),
                ended_at=moment_of(ended),
                forked=session in inherited,
                subagents=subagents.get(session, 0),
                tool_calls=calls.get(session, 0),
                reads=reads.get(session, 0),
                compactions=compactions.get(session, 0),
                requests=requests,
                tokens=Tokens(*tokens),
                dollars=0.0 if requests == 0 else spent[session].dollars,
                unpriced=spent[session].unpriced,
                not_on_record=missing[session],
            )
        )
    return rows
