from gauged.gauges.reads import reads
from gauged.index.scope import Scope
from gauged.report import words
from gauged.report.table import Column, Table


def table(scope: Scope) -> Table:
    columns = [
        Column("when", lambda row: words.minute(row.at), right=True),
        Column("session", lambda row: row.session[:8]),
        Column("result", lambda row: {None: "?", True: "failed", False: "ok"}[row.failed]),
        Column("path", lambda row: words.path(row.path)),
    ]
    return Table(reads(scope), columns, "One row for each Read call.")
