"""Which sessions were there, and what did each do in the window?"""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core import words
from gauged.core.output import figure
from gauged.core.privacy import Version
from gauged.core.window import moment_of
from gauged.gauges import Column, Gauge, Own, Table, Topic, View
from gauged.index.queries import corpus, sessions, spend
from gauged.index.queries.corpus import Shortfall, Tokens

_COSTLIEST = 3


class SessionRow(Struct):
    id: str
    title: str | None
    project: str | None
    mode: Own
    mode_evidence: Own | None
    evidence: Own
    """`transcript`, `hooks`, or `subagents` where only those are left of the session."""
    version: Version | None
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
    machine: str | None
    """The one that it was imported from."""
    harness: Own
    long_requests: int | None
    """Those whose context was over 200k tokens."""


def _rows(view: View) -> Iterator[SessionRow]:
    scope = view.scope
    done, used = sessions.work(scope), sessions.usage(scope)
    spent, missing = spend.by_session(scope, view.meter.prices), corpus.by_session(scope)
    long = spend.beyond_by_session(scope, spend.LONG_CONTEXT_TOKENS)
    for key, session in scope.sessions.items():
        if not (session.evidence or key in done.subagents or key in used or key in done.calls):
            continue
        nothing = None if session.evidence == "hooks" else 0
        requests, tokens = used.get(key, (nothing, Tokens(nothing, nothing, nothing, nothing)))
        yield SessionRow(
            id=session.name,
            title=session.title,
            project=session.project,
            mode=session.mode,
            mode_evidence=session.mode_evidence,
            evidence=session.evidence or "subagents",
            version=session.version,
            started_at=moment_of(session.started_ms),
            ended_at=moment_of(session.ended_ms),
            forked=key in done.inherited,
            subagents=done.subagents[key],
            tool_calls=done.calls[key],
            reads=done.reads[key],
            compactions=done.compactions[key],
            requests=requests,
            tokens=tokens,
            dollars=0.0 if requests == 0 else spent[key].dollars,
            unpriced=spent[key].unpriced,
            not_on_record=missing[key],
            machine=session.machine,
            harness=session.harness,
            long_requests=long.get(key, nothing),
        )


_MODE = Column(
    "mode", lambda row: "no parent" if row.evidence == "subagents" else row.mode, is_spare=True
)


def _cost(row: SessionRow) -> str:
    return words.priced(row.dollars, row.unpriced or bool(row.not_on_record))


def _measure(view: View) -> Table:
    rows, remarks = list(_rows(view)), []
    if orphans := sum(row.evidence == "subagents" for row in rows):
        remarks.append(
            f'"No parent" marks {words.count(orphans, "row")} of subagents whose session is not on '
            "record. The report counts their work, but not as a session."
        )
    columns = list(GAUGE.columns)
    if len({_MODE.cell(row) for row in rows}) > 1:
        columns.insert(4, _MODE)
    if len({row.harness for row in rows}) > 1:
        columns.insert(4, Column("harness", lambda row: row.harness, is_spare=True))
    if any(row.unpriced or row.not_on_record for row in rows):
        remarks.append("+ At least this much: some requests are not on record, or have no price.")
    return Table(rows, columns, lead=list(_lead(rows)), remarks=remarks)


def _lead(rows: list[SessionRow]) -> Iterator[str]:
    costs = sorted((row.dollars for row in rows if row.dollars), reverse=True)
    if costs[_COSTLIEST:]:
        share = words.percent(sum(costs[:_COSTLIEST]) / sum(costs))
        yield (
            f"The {_COSTLIEST} costliest sessions took {share} of "
            f"{words.dollars(sum(costs))}. For why, run: gauged profile --session ID"
        )


GAUGE = Gauge(
    title="Sessions",
    topic=Topic.SESSIONS,
    question="each session, with its tokens and cost",
    position=175,
    order="cost",
    is_pooled=True,
    measure=_measure,
    columns=[
        figure("started", lambda row: row.started_at, words.short_day),
        Column("id", lambda row: words.session_id(row.id), session=lambda row: row.id),
        Column("title", lambda row: words.clipped(row.title, 50)),
        Column("project", lambda row: words.last_part(row.project), is_spare=True),
        figure("requests", lambda row: row.requests, is_spare=True),
        figure(">200k", lambda row: row.long_requests, is_spare=True),
        Column(
            "tokens",
            lambda row: row.tokens.described(row.not_on_record),
            right=True,
            value=lambda row: row.tokens.total,
        ),
        Column("cost", _cost, right=True, value=lambda row: row.dollars),
    ],
    method=(
        "Counts take in subagents and side calls, and leave out what a fork copied from its "
        "parent. >200k counts the requests with over 200k tokens of context. "
        "Cost is at list prices. A + marks a lower bound: some requests are not wholly on "
        "record, or have no price. JSON says which."
    ),
    is_log=True,
)
