"""Which skills were offered, which were used, and what did their listing cost?"""

from gauged.core import words
from gauged.core.output import Column
from gauged.core.steps import Kind
from gauged.gauges import Gauge, Summary
from gauged.gauges.measures import use_table
from gauged.index.queries.use import Use, UseRow
from gauged.index.queries.view import View

_TOP = 3


def _rows(view: View) -> list[UseRow]:
    return [row for row in view.once(Use).rows() if row.kind == Kind.SKILL]


def _name(row: UseRow) -> str:
    return f"{row.name}*" if row.form == "name_only" else row.name


GAUGE = Gauge(
    question="each skill: offered, used and carried",
    position=120,
    measure=lambda view: use_table.table(view, _rows(view)),
    columns=use_table.columns(
        names=[Column("skill", _name, about=use_table.subject)],
        routes=[
            Column("model", lambda row: words.number(row.invoked), right=True),
            Column("typed", lambda row: words.number(row.typed), right=True),
            Column("read", lambda row: words.number(row.read), right=True),
        ],
    ),
    method=use_table.method(
        "Model, typed and read count uses by each route: a Skill call (in subagents too), a typed "
        "command, and a direct read of the skill's file. A skill marked * is listed by name only."
    ),
    summary=Summary("top_skills", lambda view: [row for row in _rows(view) if row.used][:_TOP]),
)
