"""Which skills were offered, which were used, and what did their listing cost?"""

from collections.abc import Callable

from gauged.core import words
from gauged.core.costs import Cost
from gauged.core.output import figure
from gauged.core.steps import Kind
from gauged.gauges import Column, Fields, Gauge, Summary, Table, Topic, View
from gauged.gauges.why.subjects import label_of
from gauged.index.queries.ever_used import AMBIGUOUS, COUNTED
from gauged.index.queries.use import Use, UseRow

_TOP = 3
_DOUBTS = {
    COUNTED: "A last use marked ^ is known only from Claude Code's own counters.",
    AMBIGUOUS: "Ambiguous: a name that was used fits several items, and has a row of its own.",
}


def _rows(view: View) -> list[UseRow]:
    return [row for row in view.once(Use).rows if row.kind == Kind.SKILL]


def _name(row: UseRow) -> str:
    return f"{row.name}*" if row.form == "name_only" else row.name


def use_columns(names: list[Column], routes: list[Column]) -> list[Column]:
    return [
        *names,
        figure("offered", lambda row: row.offered),
        figure("used", lambda row: row.used),
        *routes,
        Column("last use", _last_use, right=True, value=lambda row: row.last_used_at),
        figure("tokens", lambda row: row.tokens, words.short),
        figure("carried", lambda row: row.carried and row.carried.total, words.short),
    ]


def use_method(of_routes: str) -> Callable[[View], str]:
    return lambda view: (
        "Offered and used count sessions; one whose listing is not on record is not counted as "
        f"offered. {of_routes} Carried is tokens times the requests that carried them. "
        + words.estimates(view.meter.estimates())
    )


def use_table(view: View, rows: list[UseRow], nouns: str) -> Table:
    never = [row for row in rows if not row.ever_used and row.kind in tuple(Kind)]
    cost, known = Cost(), {row.evidence for row in rows}
    for row in never:
        cost.add(row.carried or Cost())
    remarks = [said for evidence, said in _DOUBTS.items() if evidence in known]
    if any(row.form == "name_only" for row in rows):
        remarks.append("* Only its name is loaded.")
    parts = sum(row.kind in tuple(Kind) for row in rows)
    lead = f"{len(never):,} of {parts:,} {nouns} were never used. "
    lead += f"Listing them took {words.cost(cost)}."
    if parts < len(rows):
        lead += " A plugin's or a server's row adds up its own parts, with a plugin's skills."
    never_used = Fields(count=len(never), carried=cost.rounded())
    extra = Fields(never_used=never_used, estimates=view.meter.estimates())
    return Table(rows, lead=[lead] if never else [], remarks=remarks, extra=extra)


def subject(row: UseRow) -> str:
    return label_of(row.kind, row.name, None)


def _last_use(row: UseRow) -> str:
    if row.evidence in (None, AMBIGUOUS):
        return row.evidence or "never"
    return words.short_day(row.last_used_at) + ("^" if row.evidence == COUNTED else "")


GAUGE = Gauge(
    title="Skills",
    topic=Topic.STARTUP,
    question="each skill: how often it was offered and used",
    position=120,
    order="carried",
    measure=lambda view: use_table(view, _rows(view), "skills"),
    columns=use_columns(
        names=[Column("skill", _name, about=subject)],
        routes=[
            figure("model", lambda row: row.invoked, is_spare=True),
            figure("typed", lambda row: row.typed, is_spare=True),
            figure("read", lambda row: row.read, is_spare=True),
        ],
    ),
    method=use_method(
        "Model, typed and read count uses by each route: a Skill call (in subagents too), a typed "
        "command, and a direct read of the skill's file."
    ),
    summary=Summary("top_skills", lambda view: [row for row in _rows(view) if row.used][:_TOP]),
)
