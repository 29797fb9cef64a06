from gauged.core import words
from gauged.core.output import Column, Table
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.gauges.use import Use, UseRow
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
    found = Use(asked.view).rows()
    rows = [row for kind in _KINDS for row in found if row.kind == kind]
    names = [Column("kind", _kind), Column("name", lambda row: row.name, about=subject)]
    calls = Column(
        "uses", lambda row: words.number(row.invoked + (row.typed or 0) + row.read), right=True
    )
    method = (
        "A server or plugin is the sum of its parts; `plugin?` is known only by its "
        "prefix. A tool marked * is deferred, and costs its name only."
    )
    return use_table(asked, rows, names, [calls], method)


def _kind(row: UseRow) -> str:
    is_guessed = row.kind == PLUGIN and not row.origin
    return _KINDS[row.kind] + "?" * is_guessed + "*" * (row.form == "name_only")
