"""What was delivered in mid-session, and were its words then reused?"""

from collections import defaultdict

from msgspec import Struct, field

from gauged.core import words
from gauged.core.costs import Cost
from gauged.core.output import figure
from gauged.core.rates import Rate, rate
from gauged.core.steps import Kind
from gauged.gauges import Column, Fields, Gauge, Own, Table, Topic, View
from gauged.gauges.why.subjects import label_of
from gauged.harnesses import registry
from gauged.index import tables
from gauged.index.queries.boots import pushed_loads
from gauged.index.queries.contents import ItemKey
from gauged.index.tracking import tracking_of

_PUSHABLE = (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE, Kind.MEMORY, Kind.MEMORY_INDEX, Kind.HOOK)


class PushRow(Struct):
    kind: Own
    name: str
    path: str | None
    pushes: int = 0
    tokens: float = 0
    """The size of all its pushes together."""
    carried: Cost = field(default_factory=Cost)
    reused: dict[Own, Rate] = field(default_factory=dict)
    """By mode: of the sessions that it was pushed into, those that then reused its words."""


def _rows(view: View) -> list[PushRow]:
    """Costliest first."""
    scope, tracking = view.scope, tracking_of(view.stores)
    reused_by = {(key, reuse.via) for key, reuse in scope.facts(tables.Reuse, channel="push")}
    rows: dict[ItemKey, PushRow] = {}
    sessions: dict[ItemKey, dict[str, dict[int, bool]]] = defaultdict(dict)
    for load in pushed_loads(scope):
        session = scope.sessions[load.session]
        subjects = tracking.subjects(session.tree, registry.by_name().get(session.harness))
        for entry in view.entries(load.bundle):
            if entry.kind in _PUSHABLE and entry.is_held:
                row = rows.setdefault(entry.key, PushRow(entry.kind, entry.name, entry.path))
                row.pushes += 1
                row.tokens += view.tokens(entry.text, load.model)
                row.carried.add(view.cost_of(load.session, load.number, entry))
                via = subjects.name_of(entry.path) if entry.path else entry.name
                reused = sessions[entry.key].setdefault(session.mode, {})
                reused[load.session] = (load.session, via) in reused_by
    for key, row in rows.items():
        row.tokens, row.carried = round(row.tokens), row.carried.rounded()
        row.reused = {m: rate(sum(s.values()), len(s)) for m, s in sorted(sessions[key].items())}
    return sorted(rows.values(), key=lambda row: (-row.carried.total, row.path or row.name))


def _reused(row: PushRow) -> str:
    return ", ".join(f"{words.fraction(rate)} {mode}" for mode, rate in row.reused.items())


GAUGE = Gauge(
    title="Loaded later",
    topic=Topic.STARTUP,
    question="what hooks and rules added in the middle of a session",
    position=190,
    order="carried",
    measure=lambda view: Table(_rows(view), extra=Fields(estimates=view.meter.estimates())),
    columns=[
        Column("kind", lambda row: row.kind.replace("_", " ")),
        Column(
            "item",
            lambda row: words.memory_name(row.path or row.name),
            about=lambda row: label_of(row.kind, row.name, row.path),
        ),
        figure("times", lambda row: row.pushes),
        figure("carried", lambda row: row.carried.total, words.short),
        Column(
            "sessions that reused it",
            _reused,
            value=lambda row: sum(one.hits for one in row.reused.values()),
        ),
    ],
    method=lambda view: (
        "What the harness or a hook delivered after a context began, in versions that record it. "
        "An instruction can be obeyed without its words being reused. "
        + words.estimates(view.meter.estimates())
    ),
    is_in_html_report=False,
)
