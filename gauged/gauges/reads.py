"""Which files did the agent read?"""

from datetime import datetime

from msgspec import Struct

from gauged.index.scope import Scope, within
from gauged.window import moment_of


class ReadRow(Struct):
    at: datetime | None
    session: str
    mode: str
    subagent: str | None
    path: str | None
    failed: bool | None
    evidence: str


def reads(scope: Scope) -> list[ReadRow]:
    rows = scope.rows(
        "SELECT at_ms, s.name, mode, (SELECT name FROM subagents a WHERE a.session = s.session"
        f" AND a.context = t.context), path, failed, place FROM {within('reads')}"
        " ORDER BY at_ms, s.name, number"
    )
    return [
        ReadRow(
            moment_of(at_ms),
            session,
            mode,
            subagent,
            path,
            None if failed is None else bool(failed),
            "transcript" if place > 0 else "hooks",
        )
        for at_ms, session, mode, subagent, path, failed, place in rows
    ]
