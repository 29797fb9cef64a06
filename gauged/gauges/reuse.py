"""Where did the words of a memory, an instruction or a skill come back in what the agent wrote?"""

from datetime import datetime

from msgspec import Struct

from gauged.core import words
from gauged.core.output import SESSION_COLUMNS, figure
from gauged.core.window import moment_of
from gauged.gauges import Column, Gauge, Own, Table, Topic
from gauged.gauges.why.subjects import label_of
from gauged.index import tables
from gauged.index.queries.sessions import unmatched_sessions
from gauged.index.scope import Scope


class ReuseRow(Struct):
    at: datetime | None
    session: str
    title: str | None
    mode: Own
    kind: Own
    name: str
    where: Own
    channel: Own
    via: str | None
    """The tool, file or hook that delivered the passage."""
    words: str


def reuse(scope: Scope) -> list[ReuseRow]:
    return [
        ReuseRow(
            at=moment_of(reuse.at_ms),
            session=scope.sessions[key].name,
            title=scope.sessions[key].title,
            mode=scope.sessions[key].mode,
            kind=reuse.kind,
            name=reuse.name,
            where="tool input" if reuse.in_tool_input else "reply",
            channel=reuse.channel,
            via=reuse.via,
            words=reuse.words,
        )
        for key, reuse in scope.facts(tables.Reuse)
    ]


def unknown_reuse(scope: Scope) -> list[str]:
    sessions = unmatched_sessions(scope)
    said = f"! Reuse is unknown in {words.count(sessions, 'session')}. Run: gauged doctor"
    return [said] if sessions else []


GAUGE = Gauge(
    title="Words that came back",
    topic=Topic.MEMORY,
    question="words of a memory or instruction that the agent wrote again",
    position=170,
    order="when",
    measure=lambda view: Table(reuse(view.scope), remarks=unknown_reuse(view.scope)),
    columns=[
        figure("when", lambda row: row.at, words.short_day),
        SESSION_COLUMNS[0],
        Column(
            "item",
            lambda row: words.last_part(row.name),
            about=lambda row: label_of(row.kind, row.name, row.name),
        ),
        Column("in", lambda row: row.where, is_spare=True),
        Column("how", lambda row: words.channel(row.channel)),
        Column("words", lambda row: row.words),
    ],
    method=(
        "Passages of memories, instructions and skills in what the agent wrote: a session's first "
        "by each way in. Read: the agent fetched it. Loaded: it was delivered. From you: typed, "
        "pasted or mentioned, which is no return. Unexplained: no delivery is on record, in a "
        "version that could have loaded it unrecorded. A paraphrase is missed, and reuse is not "
        "benefit."
    ),
    is_log=True,
    is_in_html_report=False,
)
