"""Which files did the agent read, and why?"""

from datetime import datetime

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.core.window import moment_of
from gauged.index.scope import Scope, within

CAUSES = ("boot", "search", "prompt", "link", "edit", "none")


class ReadRow(Struct):
    at: datetime | None
    failed: bool | None
    again_after_compaction: bool
    session: str
    mode: str
    subagent: str | None
    path: str | None
    kind: str
    """`tool` for a Read call, `shell` for `cat`, `head`, `sed -n` and the like."""
    tier: str | None
    cause: str
    lead: str
    """What named the file, even if the read then prepared an edit."""
    chars: int | None
    evidence: str


class Causes(Struct):
    """The reads that succeeded in sessions of one mode."""

    mode: str
    counts: dict[str, int]
    led: Rate
    """Those that something in the context pointed to."""
    led_with_edits: Rate


def reads(scope: Scope) -> list[ReadRow]:
    rows = scope.rows(
        "SELECT at_ms, failed, again_after NOT NULL, s.name, mode, (SELECT name FROM subagents a"
        " WHERE a.session = s.session AND a.context = t.context), path,"
        " CASE WHEN by_shell THEN 'shell' ELSE 'tool' END, 'T' || tier,"
        " CASE WHEN prepares_edit THEN 'edit' ELSE lead END, lead, chars,"
        " CASE WHEN place > 0 THEN 'transcript' ELSE 'hooks' END"
        f" FROM {within('reads')} ORDER BY at_ms, s.name, number"
    )
    return [
        ReadRow(moment_of(at_ms), None if failed is None else bool(failed), bool(again), *rest)
        for at_ms, failed, again, *rest in rows
    ]


def causes(scope: Scope) -> list[Causes]:
    """Reads known only from hooks are left out: what came before them is not on record."""
    rows = scope.rows(
        f"SELECT mode, lead, prepares_edit, count(*) FROM {within('reads')} AND NOT failed"
        " AND place > 0 GROUP BY 1, 2, 3"
    )
    found = []
    for mode in sorted({row[0] for row in rows}):
        counts = dict.fromkeys(CAUSES, 0)
        led_edits = 0
        for _, lead, edit, count in (row for row in rows if row[0] == mode):
            counts["edit" if edit else lead] += count
            led_edits += count * (edit and lead != "none")
        plain = sum(counts.values()) - counts["edit"]
        led = plain - counts["none"]
        found.append(
            Causes(mode, counts, rate(led, plain), rate(led + led_edits, plain + counts["edit"]))
        )
    return found
