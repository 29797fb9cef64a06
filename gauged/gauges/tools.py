"""Which plugins, MCP servers, agents and tools were offered, and which were used?"""

from gauged.core.output import figure
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.gauges import Column, Gauge, Table, Topic, View, skills
from gauged.index.queries.use import Use, UseRow

_KINDS = {
    PLUGIN: "plugin",
    SERVER: "server",
    Kind.MCP_TOOL: "MCP tool",
    Kind.AGENT: "agent",
    Kind.TOOL: "tool",
}


def _measure(view: View) -> Table:
    found = view.once(Use).rows
    rows = [row for kind in _KINDS for row in found if row.kind == kind]
    return skills.use_table(view, rows, "agents and tools")


def _kind(row: UseRow) -> str:
    guessed = "?" if row.kind == PLUGIN and not row.origin else ""
    return _KINDS[row.kind] + guessed + ("*" if row.form == "name_only" else "")


def _uses(row: UseRow) -> int | None:
    """An agent can be on record without the call that started it."""
    return row.invoked + (row.typed or 0) + row.read or (None if row.used else 0)


GAUGE = Gauge(
    title="Plugins, servers and tools",
    topic=Topic.STARTUP,
    question="each plugin, MCP server, agent and tool: offered and used",
    position=130,
    order="carried",
    measure=_measure,
    columns=skills.use_columns(
        names=[
            Column("kind", _kind),
            Column("name", lambda row: row.name, about=skills.subject),
        ],
        routes=[figure("uses", _uses)],
    ),
    method=skills.use_method(
        "A server or plugin is the sum of its parts; `plugin?` is known only by its prefix. A tool "
        "marked * is deferred, and costs its name only."
    ),
)
