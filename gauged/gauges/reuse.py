"""Where did a known text come back in what the agent wrote? And what was pushed in mid-session?"""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct, field

from gauged.core.costs import Cost
from gauged.core.rates import Rate, rate
from gauged.core.steps import Kind
from gauged.core.window import moment_of
from gauged.index.queries.view import View
from gauged.index.scope import Scope, within
from gauged.index.tracking import tracking_of

_PUSHABLE = (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE, Kind.MEMORY, Kind.MEMORY_INDEX, Kind.HOOK)


class ReuseRow(Struct):
    at: datetime | None
    session: str
    mode: str
    kind: str
    name: str
    where: str
    channel: str
    via: str | None
    """The tool, file or hook that delivered the passage."""
    words: str


class PushRow(Struct):
    kind: str
    name: str
    path: str | None
    pushes: int = 0
    tokens: float = 0
    """Of all its pushes together."""
    carried: Cost = field(default_factory=Cost)
    reused: dict[str, Rate] = field(default_factory=dict)
    """By mode: of the sessions that it was pushed into, those that then reused its words."""


def reuse(scope: Scope) -> list[ReuseRow]:
    rows = scope.rows(
        "SELECT at_ms, s.name, mode, kind, t.name, CASE WHEN in_tool_input THEN 'tool input'"
        f" ELSE 'reply' END, channel, via, words FROM {within('echoes')} ORDER BY 1, 2, number"
    )
    return [ReuseRow(moment_of(at_ms), *rest) for at_ms, *rest in rows]


def unmatched_sessions(scope: Scope) -> int:
    """Those whose reuse is unknown, because matching them failed."""
    query = "SELECT count(*) FROM scope CROSS JOIN notes USING (session) WHERE kind = 'failed'"
    return int(scope.row(query)[0])


def pushes(view: View) -> list[PushRow]:
    """Costliest first."""
    scope, tracking = view.scope, tracking_of(view.stores)
    echoed = set(scope.rows(f"SELECT session, via FROM {within('echoes')} AND channel = 'push'"))
    rows: dict[tuple[str, str, str | None], PushRow] = {}
    sessions: dict[tuple[str, str, str | None], dict[str, dict[int, bool]]] = defaultdict(dict)
    for session, mode, tree, load, bundle, model in scope.rows(
        "SELECT session, mode, tree, number, bundle, (SELECT model FROM boots b WHERE b.session ="
        f" s.session AND b.number = boot) FROM {within('loads')} AND (pushed OR NOT at_boot)"
    ):
        for entry in view.entries(bundle):
            if entry.kind in _PUSHABLE and entry.is_held:
                row = rows.setdefault(entry.key, PushRow(entry.kind, entry.name, entry.path))
                row.pushes += 1
                row.tokens += view.tokens(entry.text, model)
                row.carried.add(view.cost_of(session, load, entry))
                via = tracking.subjects(tree).name_of(entry.path) if entry.path else entry.name
                sessions[entry.key].setdefault(mode, {})[session] = (session, via) in echoed
    for key, row in rows.items():
        row.tokens, row.carried = round(row.tokens), row.carried.rounded()
        row.reused = {
            mode: rate(sum(s.values()), len(s)) for mode, s in sorted(sessions[key].items())
        }
    return sorted(rows.values(), key=lambda row: (-row.carried.total, row.path or row.name))
