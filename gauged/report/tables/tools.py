from gauged.facts import PLUGIN, SERVER, Kind
from gauged.gauges.use import Use
from gauged.report import words
from gauged.report.table import Column, Table
from gauged.report.tables import Asked
from gauged.report.tables.skills import subject, use_table

_KINDS = {
    PLUGIN: "plugin",
    SERVER: "server",
    Kind.MCP_TOOL: "MCP tool",
    Kind.AGENT: "agent",
    Kind.TOOL: "tool",
}


def table(asked: Asked) -> Table:
    found = Use(asked.holdings).rows()
    rows = [row for kind in _KINDS for row in found if row.kind == kind]
    names = [
        Column(
            "kind", lambda row: _KINDS[row.kind] + "?" * (row.kind == PLUGIN and not row.origin)
        ),
        Column(
            "name", lambda row: row.name + " (deferred)" * (row.form == "name_only"), about=subject
        ),
    ]
    calls = Column("uses", lambda row: words.number(row.invoked + row.typed + row.read), right=True)
    method = (
        "A server or plugin is the sum of its parts; `plugin?` is known only by its "
        "prefix. A deferred tool costs its name only."
    )
    return use_table(asked, rows, names, [calls], method)
