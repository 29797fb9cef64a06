from gauged.gauges.reads import reads
from gauged.report import words
from gauged.report.table import Column, Table
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    columns = [
        Column("when", lambda row: words.minute(row.at), right=True),
        Column("session", lambda row: row.session[:8]),
        Column("result", lambda row: {None: "?", True: "failed", False: "ok"}[row.failed]),
        Column("path", lambda row: words.path(row.path)),
    ]
    return Table(reads(asked.holdings.scope), columns, "One row for each Read call.")
