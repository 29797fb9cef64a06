from gauged.gauges.sessions import sessions
from gauged.report import words
from gauged.report.table import Column, Table
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    columns = [
        Column("started", lambda row: words.minute(row.started_at), right=True),
        Column("id", lambda row: row.id[:8]),
        Column("project", lambda row: words.last_part(row.project)),
        Column("mode", lambda row: "no parent" if row.evidence == "subagents" else row.mode),
        Column("requests", lambda row: words.number(row.requests), right=True),
        Column("tools", lambda row: words.number(row.tool_calls), right=True),
        Column("tokens", lambda row: words.short(row.tokens.total), right=True),
        Column("cost", lambda row: words.priced(row.dollars, row.unpriced), right=True),
    ]
    rows = sessions(asked.holdings.scope, asked.holdings.meter.prices)
    method = (
        "Counts take in subagents and side calls, and leave out what a fork copied from its "
        "parent. Cost is at list prices; with + it leaves out tokens that have none."
    )
    remarks = []
    if orphans := sum(row.evidence == "subagents" for row in rows):
        remarks.append(
            f'"No parent" marks {words.count(orphans, "row")} of subagents whose session is not on '
            "record. The report counts their work, but not as a session."
        )
    return Table(rows, columns, method, remarks)
