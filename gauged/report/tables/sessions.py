from gauged.gauges.sessions import sessions
from gauged.report import words
from gauged.report.table import Column, Table
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    columns = [
        Column("started", lambda row: words.minute(row.started_at), right=True),
        Column("id", lambda row: row.id[:8]),
        Column("project", lambda row: words.last_part(row.project)),
        Column("mode", lambda row: row.mode),
        Column("requests", lambda row: words.number(row.requests), right=True),
        Column("tools", lambda row: words.number(row.tool_calls), right=True),
        Column("tokens", lambda row: words.short(row.tokens.total), right=True),
    ]
    method = "Counts take in subagents, and leave out what a fork copied from its parent."
    return Table(sessions(asked.holdings.scope), columns, method)
