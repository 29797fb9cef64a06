from gauged.core import words
from gauged.core.costs import Cost
from gauged.core.output import Column, Table
from gauged.core.steps import Kind
from gauged.gauges.use import Use, UseRow
from gauged.gauges.why.subjects import label_of
from gauged.index.queries.ever_used import AMBIGUOUS, COUNTED
from gauged.report.tables import Asked

_DOUBTS = {
    COUNTED: "A last use marked ^ is known only from Claude Code's own counters.",
    AMBIGUOUS: "Ambiguous: a name that was used fits several items, and has a row of its own.",
}


def table(asked: Asked) -> Table:
    rows = [row for row in Use(asked.view).rows() if row.kind == Kind.SKILL]
    routes = [
        Column("model", lambda row: words.number(row.invoked), right=True),
        Column("typed", lambda row: words.number(row.typed), right=True),
        Column("read", lambda row: words.number(row.read), right=True),
    ]
    method = (
        "Model, typed and read count uses by each route: a Skill call (in subagents too), a typed "
        "command, and a direct read of the skill's file. A skill marked * is listed by name only."
    )
    return use_table(asked, rows, [Column("skill", _name, about=subject)], routes, method)


def use_table(
    asked: Asked, rows: list[UseRow], names: list[Column], routes: list[Column], method: str
) -> Table:
    columns = [
        *names,
        Column("offered", lambda row: words.number(row.offered), right=True),
        Column("used", lambda row: words.number(row.used), right=True),
        *routes,
        Column("last use", _last_use, right=True, moment=lambda row: row.last_used_at),
        Column("tokens", lambda row: words.short(row.tokens), right=True),
        Column("carried", lambda row: words.short(row.carried and row.carried.total), right=True),
    ]
    never = [row for row in rows if not row.ever_used and row.kind in tuple(Kind)]
    cost = Cost()
    for row in never:
        cost.add(row.carried or Cost())
    remark = f"Of these, never used in all history: {len(never):,}. "
    remark += f"They were carried for {words.cost(cost)}."
    known = {row.evidence for row in rows}
    estimates = asked.view.meter.estimates()
    return Table(
        rows,
        columns,
        "Offered and used count sessions; one whose listing is not on record is not counted as "
        f"offered. {method} Carried is tokens times the requests that carried them. "
        + words.estimates(estimates),
        [remark] * bool(never) + [said for evidence, said in _DOUBTS.items() if evidence in known],
        {"never_used": {"count": len(never), "carried": cost.rounded()}, "estimates": estimates},
    )


def subject(row: UseRow) -> str:
    return label_of(row.kind, row.name, None)


def _name(row: UseRow) -> str:
    return row.name + "*" * (row.form == "name_only")


def _last_use(row: UseRow) -> str:
    if row.evidence in (None, AMBIGUOUS):
        return row.evidence or "never"
    return words.short_day(row.last_used_at) + "^" * (row.evidence == COUNTED)
