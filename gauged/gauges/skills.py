"""Which skills were offered, and which were used?"""

from msgspec import Struct

from gauged.index.scope import Scope, within


class SkillRow(Struct):
    name: str
    offered: int | None
    invoked: int = 0
    typed: int = 0


def skills(scope: Scope) -> list[SkillRow]:
    listed = scope.rows(
        "SELECT i.name, count(DISTINCT session) FROM scope CROSS JOIN loads USING (session)"
        " JOIN items i USING (bundle) WHERE kind = 'skill' GROUP BY 1"
    )
    rows = {name: SkillRow(name, offered) for name, offered in listed}
    for name, invoked, typed in scope.rows(
        "SELECT t.name, sum(route = 'invoked'), sum(route = 'typed')"
        f" FROM {within('uses')} AND kind = 'skill' GROUP BY 1"
    ):
        row = rows.setdefault(name, SkillRow(name, 0 if listed else None))
        row.invoked, row.typed = invoked, typed
    return sorted(rows.values(), key=lambda row: (-row.invoked - row.typed, row.name))
