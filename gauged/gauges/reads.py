"""Which files did the agent read, and why?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core import words
from gauged.core.output import SESSION_COLUMNS, figure
from gauged.core.rates import Rate, rate
from gauged.core.window import moment_of
from gauged.gauges import Column, Fields, Gauge, Own, Table, Topic, View
from gauged.index import tables
from gauged.index.queries.reads import reads, succeeded
from gauged.index.queries.sessions import subagent_names

CAUSES = ("boot", "search", "prompt", "link", "edit", "none")


class ReadRow(Struct):
    at: datetime | None
    failed: bool | None
    again_after_compaction: bool
    session: str
    title: str | None
    mode: Own
    subagent: str | None
    path: str | None
    kind: Own
    """`tool` for a Read call, `shell` for `cat`, `head`, `sed -n` and the like."""
    tier: Own | None
    cause: Own
    lead: Own
    """What named the file, even if the read then prepared an edit."""
    chars: int | None
    evidence: Own


class Causes(Struct):
    """The reads that succeeded in sessions of one mode."""

    mode: Own
    counts: dict[Own, int]
    led: Rate
    """The reads of a file that something in the context had named."""
    led_with_edits: Rate


def _cause(read: tables.Read) -> str:
    return "edit" if read.prepares_edit else read.lead or "none"


def _rows(view: View) -> Iterator[ReadRow]:
    sessions, subagents = view.scope.sessions, subagent_names(view.scope)
    for key, read in view.once(reads):
        yield ReadRow(
            at=moment_of(read.at_ms),
            failed=None if read.failed is None else bool(read.failed),
            again_after_compaction=read.again_after is not None,
            session=sessions[key].name,
            title=sessions[key].title,
            mode=sessions[key].mode,
            subagent=subagents.get((key, read.context)),
            path=read.path,
            kind="shell" if read.by_shell else "tool",
            tier=None if read.tier is None else f"T{read.tier}",
            cause=_cause(read),
            lead=read.lead or "none",
            chars=read.chars,
            evidence="transcript" if read.place > 0 else "hooks",
        )


def causes(view: View) -> Iterator[Causes]:
    """Reads known only from hooks are left out: what came before them is not on record."""
    by_mode, sessions = defaultdict(list), view.scope.sessions
    for key, read in view.once(reads):
        if succeeded(read) and read.place > 0:
            by_mode[sessions[key].mode].append(read)
    for mode, found in sorted(by_mode.items()):
        counts = dict.fromkeys(CAUSES, 0) | Counter(map(_cause, found))
        plain = len(found) - counts["edit"]
        with_edits = rate(sum(read.lead != "none" for read in found), len(found))
        yield Causes(mode, counts, rate(plain - counts["none"], plain), with_edits)


def _measure(view: View) -> Table:
    by_mode = list(causes(view))
    remarks = [
        f"In {words.mode(found.mode)} sessions, {words.share(found.led)} reads were of a file that "
        "a search, the prompt or another file had named. With the reads that prepared an edit: "
        f"{words.share(found.led_with_edits)}."
        for found in by_mode
    ]
    return Table(list(_rows(view)), lead=remarks, extra=Fields(causes=by_mode))


def _note(row: ReadRow) -> str:
    notes = {
        "shell": row.kind == "shell",
        "failed": row.failed,
        "again": row.again_after_compaction,
    }
    return " ".join(note for note, holds in notes.items() if holds)


GAUGE = Gauge(
    title="Files read",
    topic=Topic.SESSIONS,
    question="each file that the agent read, and what led it there",
    position=180,
    order="chars",
    measure=_measure,
    columns=[
        figure("when", lambda row: row.at, words.minute),
        SESSION_COLUMNS[0],
        figure("chars", lambda row: row.chars, words.short),
        Column("cause", lambda row: "start-up" if row.cause == "boot" else row.cause),
        Column("note", _note),
        Column("path", lambda row: words.path(row.path), about=lambda row: row.path),
    ],
    method=(
        "The cause is an edit that the read prepared, or else the latest thing to name the file: "
        "a search, the prompt, a link in a file just read, or the start-up text."
    ),
    is_log=True,
    is_in_html_report=False,
)
