from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.reuse import reuse, unmatched_sessions
from gauged.gauges.why.subjects import label_of
from gauged.index.scope import Scope
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    columns = [
        Column("when", lambda row: words.short_day(row.at), right=True, moment=lambda row: row.at),
        Column("session", lambda row: row.session[:8]),
        Column(
            "item",
            lambda row: words.last_part(row.name),
            about=lambda row: label_of(row.kind, row.name, row.name),
        ),
        Column("in", lambda row: row.where),
        Column("channel", lambda row: row.channel),
        Column("words", lambda row: row.words),
    ]
    method = (
        "Passages of memories, instructions and skills in what the agent wrote: a session's first "
        "by each channel. Pull: the agent fetched it. Push: it was delivered. User: typed, pasted "
        "or mentioned, which is no return. Unexplained: no delivery is on record, in a version "
        "that could have pushed it unrecorded. A paraphrase is missed, and reuse is not benefit."
    )
    scope = asked.view.scope
    return Table(reuse(scope), columns, method, unknown_reuse(scope))


def unknown_reuse(scope: Scope) -> list[str]:
    sessions = unmatched_sessions(scope)
    said = f"! Reuse is unknown in {words.count(sessions, 'session')}. Run: gauged doctor"
    return [said] if sessions else []
