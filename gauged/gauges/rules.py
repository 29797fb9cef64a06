"""Which lines of instructions and memories can be checked, and were they kept?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gauged.core import words
from gauged.core.output import Block, Line, Paragraph, figure, spaced
from gauged.core.words import count
from gauged.gauges import Column, Fields, Gauge, Table, Topic, View
from gauged.gauges.measures.in_force import not_counted
from gauged.gauges.why import wording
from gauged.index.queries.trail import address_of

if TYPE_CHECKING:
    from gauged.gauges.measures.rule_keeping import Evidence, RuleKeeping, RuleRow

_SHOWN, _CHECK_CHARS, _CALL_CHARS, _TEXT_CHARS = 3, 48, 72, 200


def _measure(view: View) -> Table:
    # Every report imports this file, and none needs the parser.
    from gauged.gauges.measures.rule_keeping import RuleKeeping

    found = RuleKeeping(view)
    return Table(
        found.rows,
        lead=list(_lead(found.rows)),
        remarks=list(_remarks(found)),
        extra=Fields(coverage=found.coverage, unmatched_in_config=found.book.unmatched()),
        empty="No line can be checked against a tool call."
        if found.coverage.files
        else "No instruction file or memory is on record, or on the disk where these sessions ran.",
        body=_body,
    )


def _lead(rows: list["RuleRow"]) -> Iterator[str]:
    if broken := [row.broken for row in rows if row.broken]:
        rules, times = count(len(rows), "rule"), count(sum(broken), "time")
        yield f"Broken: {len(broken):,} of the {rules} that can be checked, {times} in all."
    elif rows:
        yield f"No call on record broke the {count(len(rows), 'rule')} that can be checked."


def _remarks(found: "RuleKeeping") -> Iterator[str]:
    total, rows = found.coverage, found.rows
    if total.files:
        such = f'; {len(total.conditional):,} have a condition such as "unless asked"'
        conditional = such * bool(total.conditional)
        yield (
            f"{total.unchecked:,} of {count(total.lines, 'line')} in {count(total.files, 'file')} "
            f"could not be checked. Most are facts, style or judgment{conditional}. "
            "To correct or add a check, put [rules.NAME] in config.toml."
        )
    if any(row.assumed_sessions for row in rows):
        yield (
            "Assumed: those sessions' instructions are not on record, and the file has not changed "
            "since they began."
        )
    yield from not_counted({row.path: row.unknown_sessions for row in rows})
    for text in found.book.unmatched():
        yield f"! config.toml has a rule for {text!r}, which no line of these files holds."


def _body(table: Table) -> list[Block]:
    """Where room is short, only the first rule has its evidence, and of that the latest call."""
    rows, most = (table.listed[:1], 1) if table.limit else (table.listed, _SHOWN)
    return spaced([table.grid()], *(_calls(row, most) for row in rows))


def _calls(row: "RuleRow", most: int) -> Iterator[Block]:
    if row.broken or row.asked:
        yield Line(f"{words.path(row.path)}{f':{row.line}' if row.line else ''}", "bold")
        yield Paragraph(words.clipped(row.text, _TEXT_CHARS), indent=2)
    for label, number, calls in (
        ("Broken", row.broken, row.latest_broken),
        ("Asked for", row.asked, row.latest_asked),
    ):
        if number:
            latest = f", the latest{f' {most}' * (most > 1)}" if number > most else ""
            yield Line(f"  {label} {count(number, 'time')}{latest}:", "label")
            yield from (block for one in calls[:most] for block in _call(one))


def _call(one: "Evidence") -> Iterator[Block]:
    notes = [", assumed" * one.is_assumed, ", failed or was refused" * bool(one.failed)]
    yield Paragraph(wording.where(one.call) + "".join(notes), indent=4)
    yield Paragraph(
        words.clipped(" ".join((one.part or one.call.says or "").split()), _CALL_CHARS), indent=6
    )
    if one.request:
        yield Paragraph(
            f"By the {one.asked_by}: {words.clipped(one.request.says, _CALL_CHARS)}", indent=6
        )
    yield Line(f"      {wording.source(one.call)}", "dim")


def _where(row: "RuleRow") -> str:
    line = f":{row.line}" if row.is_current and row.line else ""
    return words.file_name(row.path) + line + " (not there now)" * (not row.is_current)


def _sessions(row: "RuleRow") -> str:
    if row.assumed_sessions == row.sessions > 0:
        return f"{row.sessions:,} assumed"
    return f"{row.sessions:,}" + f" ({row.assumed_sessions:,} assumed)" * bool(row.assumed_sessions)


def _last_broken(row: "RuleRow") -> tuple[str, int]:
    return address_of(row.latest_broken[0].call if row.latest_broken else None)


GAUGE = Gauge(
    title="Rules kept and broken",
    topic=Topic.INSTRUCTIONS,
    question='lines such as "use pnpm, not npm": kept and broken',
    position=135,
    order="broken",
    measure=_measure,
    columns=[
        Column("where", _where),
        Column("read as", lambda row: words.clipped(row.check, _CHECK_CHARS)),
        figure("kept", lambda row: row.kept),
        Column(
            "broken",
            lambda row: words.number(row.broken),
            right=True,
            line=_last_broken,
            value=lambda row: row.broken,
        ),
        figure("asked", lambda row: row.asked),
        Column("sessions", _sessions, right=True, value=lambda row: row.sessions),
    ],
    method=(
        "Kept, broken and asked count tool calls, made while the line was loaded. Kept: the call "
        "used what the line prefers, or for a plain ban was of the kind that could have broken "
        "it. Asked: it went against the line, but your latest prompt or a skill called for that. "
        "A command that is only quoted is no breach. gauged reports, and never blocks."
    ),
    covers_all_history=True,
    is_in_html_report=False,
)
