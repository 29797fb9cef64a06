from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.sessions import SessionRow, sessions
from gauged.report import costs
from gauged.report.tables import Asked


def _cost(row: SessionRow) -> str:
    return words.priced(row.dollars, row.unpriced or bool(row.not_on_record))


def table(asked: Asked) -> Table:
    columns = [
        Column("started", lambda row: words.minute(row.started_at), right=True),
        Column("id", lambda row: row.id[:8]),
        Column("project", lambda row: words.last_part(row.project)),
        Column("mode", lambda row: "no parent" if row.evidence == "subagents" else row.mode),
        Column("requests", lambda row: words.number(row.requests), right=True),
        Column("tools", lambda row: words.number(row.tool_calls), right=True),
        Column("tokens", lambda row: costs.tokens(row.tokens, row.not_on_record), right=True),
        Column("cost", _cost, right=True),
    ]
    rows = sessions(asked.view.scope, asked.view.meter.prices)
    method = (
        "Counts take in subagents and side calls, and leave out what a fork copied from its "
        "parent. Cost is at list prices. A + marks a lower bound: some requests are not wholly on "
        "record, or have no price. JSON says which."
    )
    remarks = []
    if orphans := sum(row.evidence == "subagents" for row in rows):
        remarks.append(
            f'"No parent" marks {words.count(orphans, "row")} of subagents whose session is not on '
            "record. The report counts their work, but not as a session."
        )
    return Table(rows, columns, method, remarks)
