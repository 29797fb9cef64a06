"""What does each section of an instruction file cost, and how often is there a trace of it?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gauged.core import words
from gauged.core.output import Bullet, figure
from gauged.core.words import count
from gauged.gauges import Column, Fields, Gauge, Table, Topic, View
from gauged.gauges.measures.in_force import not_counted
from gauged.index.queries.trail import address_of

if TYPE_CHECKING:
    from gauged.gauges.measures.section_use import SectionRow

_HEADING_CHARS = 40


def _measure(view: View) -> Table:
    # Every report imports this file, and none needs the parser.
    from gauged.gauges.measures.section_use import SectionUse

    rows = SectionUse(view).rows
    return Table(
        rows,
        lead=list(_suggestions([row for row in rows if row.suggestion])),
        remarks=list(_remarks(rows)),
        extra=Fields(estimates=view.meter.estimates()),
        empty="No instruction file is on record, or on the disk where these sessions ran.",
    )


def _suggestions(rows: list["SectionRow"]) -> Iterator[str]:
    if rows:
        tokens, sections = sum(row.tokens for row in rows), count(len(rows), "section")
        yield (
            f"{sections}, {tokens:,} tokens in all, could load only when needed. After a trim, "
            "run: gauged boot --against HEAD"
        )
    for row in rows:
        assert row.suggestion
        move = f"a {row.suggestion.move_to}"
        if row.suggestion.paths:
            move += f" for {words.listing(row.suggestion.paths, 3)}"
        seen = f"a trace in {row.traced.hits:,} of" if row.traced.hits else "no trace in"
        yield Bullet(
            f'Consider {move} in place of "{row.heading}" ({_where(row)}): {row.tokens:,} tokens, '
            f"{_cost(row)} so far, {seen} {row.sessions:,} sessions."
        )


def _remarks(rows: list["SectionRow"]) -> Iterator[str]:
    if any(row.sessions and not row.traced.hits for row in rows):
        yield (
            "No trace does not show that a section did nothing. One on style, or on what to avoid, "
            "can be followed in every session and leave none."
        )
    if assumed := max((row.assumed_sessions for row in rows), default=0):
        yield (
            f"Rows marked ~ assume today's text in up to {count(assumed, 'session')}: their "
            "instructions are not on record, and the file has not changed since they began. "
            "Once you edit it, those sessions no longer count."
        )
    yield from not_counted({row.path: row.unknown_sessions for row in rows})


def _where(row: "SectionRow") -> str:
    return words.file_name(row.path) + f":{row.line}" * bool(row.line)


def _cost(row: "SectionRow") -> str:
    if not (row.carried and row.sessions):
        return words.UNKNOWN if row.carried is None else "-"
    return "~" * bool(row.assumed_sessions) + words.priced(
        row.carried.dollars, row.carried.unpriced
    )


def _trace(row: "SectionRow") -> str:
    if not row.sessions:
        return words.UNKNOWN if row.unknown_sessions else "not loaded yet"
    if not row.traced.hits:
        return f"no trace in {row.sessions:,}"
    kinds = ", ".join(kind for kind, sessions in row.traced_by.items() if sessions)
    return f"{words.fraction(row.traced)}: {kinds}"


def _latest(row: "SectionRow") -> tuple[str, int]:
    return address_of(row.latest_traces[0].line if row.latest_traces else None)


GAUGE = Gauge(
    title="What each section costs",
    topic=Topic.INSTRUCTIONS,
    question="each part of CLAUDE.md: its cost, and any sign of its use",
    position=130,
    order="cost",
    measure=_measure,
    columns=[
        Column("file", _where),
        Column("section", lambda row: words.clipped(row.heading, _HEADING_CHARS)),
        figure("tokens", lambda row: row.tokens),
        Column("cost", _cost, right=True, value=lambda row: row.carried and row.carried.dollars),
        Column("trace", _trace, line=_latest, value=lambda row: row.traced.value),
    ],
    method=lambda view: (
        "Cost is tokens times the requests that carried them, at list prices. A session has a "
        "trace if the agent wrote the section's words, ran a command that it names, or touched a "
        f"path that it names. It may have done so anyway. {words.estimates(view.meter.estimates())}"
    ),
    covers_all_history=True,
    is_in_html_report=False,
)
