from gauged.gauges.skills import skills
from gauged.index.scope import Scope
from gauged.report import words
from gauged.report.table import Column, Table


def table(scope: Scope) -> Table:
    columns = [
        Column("skill", lambda row: row.name),
        Column("offered", lambda row: words.number(row.offered), right=True),
        Column("invoked", lambda row: words.number(row.invoked), right=True),
        Column("typed", lambda row: words.number(row.typed), right=True),
    ]
    return Table(skills(scope), columns, "Offered counts the sessions whose listing is on record.")
