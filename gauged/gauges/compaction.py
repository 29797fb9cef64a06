"""What did each compaction drop, what had to be read again, and what was carried for nothing?"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core import words
from gauged.core.output import SESSION_COLUMNS, figure
from gauged.core.privacy import Term
from gauged.core.steps import Kind
from gauged.core.window import moment_of
from gauged.gauges import (
    Column,
    Fields,
    Gauge,
    Metric,
    Own,
    Report,
    Section,
    Summary,
    Table,
    Topic,
    View,
)
from gauged.index import tables
from gauged.index.queries.boots import Boot
from gauged.index.queries.sessions import sides_of, tools_called


class FileTokens(Struct):
    path: str
    tokens: int


class CompactionRow(Struct):
    at: datetime | None
    session: str
    title: str | None
    mode: Own
    in_subagent: bool
    trigger: Term | None
    tokens_before: int | None
    tokens_after: int | None
    """The real size of the context after it, as `tokens_before` is before it."""
    tokens_dropped: int | None
    files_dropped: list[FileTokens] | None
    read_again: list[FileTokens] | None
    """Reads whose result was the very one that had been dropped."""
    read_again_tokens: int | None


class Share(Struct):
    tokens: int
    out_of: int
    value: float | None


class Waste(Struct):
    """Shares of the tokens that requests carried, in sessions of one mode."""

    mode: Own
    unused_tool_schemas: Share
    """Schemas of tools that the session never called, where schemas are on record."""
    repeated_results: Share
    superseded_results: Share


def compactions(view: View) -> list[CompactionRow]:
    return [_row(view, key, found) for key, found in view.scope.facts(tables.Compaction)]


def _row(view: View, key: int, compaction: tables.Compaction) -> CompactionRow:
    session, sides = view.scope.sessions[key], sides_of(view.scope, key, compaction)
    before, after = sides.tokens_before, sides.tokens_after
    ratio = view.meter.fit(sides.model).tokens_per_char
    dropped, again = (
        [FileTokens(path, round(chars * ratio)) for path, chars in files.items()]
        for files in (sides.dropped_chars, sides.read_again_chars)
    )
    # A transcript can begin at a compaction, with nothing of what went before.
    observed = compaction.place > 0 and bool(sides.has_earlier_boot or dropped)
    return CompactionRow(
        at=moment_of(compaction.at_ms),
        session=session.name,
        title=session.title,
        mode=session.mode,
        in_subagent=compaction.context > 0,
        trigger=compaction.trigger,
        tokens_before=before,
        tokens_after=after,
        tokens_dropped=max(0, before - after) if before and after else None,
        files_dropped=dropped if observed else None,
        read_again=again if observed else None,
        read_again_tokens=sum(file.tokens for file in again) if observed else None,
    )


def waste(view: View) -> list[Waste]:
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0] * 5)
    called = tools_called(view.scope)
    for boot in view.boots:
        ratio = view.meter.fit(boot.model).tokens_per_char
        known = Kind.TOOL not in boot.unknown_kinds
        amounts = (
            boot.carried_tokens,
            boot.repeated_chars * ratio,
            boot.superseded_chars * ratio,
            boot.carried_tokens * known,
            _unused_schemas(view, boot, called[boot.session]) if known else 0,
        )
        totals[boot.mode] = [a + b for a, b in zip(totals[boot.mode], amounts, strict=True)]
    return [
        Waste(mode, _share(schemas, recorded), _share(again, carried), _share(replaced, carried))
        for mode, (carried, again, replaced, recorded, schemas) in sorted(totals.items())
    ]


def _unused_schemas(view: View, boot: Boot, called: set[str]) -> float:
    total = 0.0
    for load in view.loads(boot):
        entries = view.entries(load.bundle)
        if entries[0].kind in (Kind.TOOL, Kind.MCP_TOOL) and entries[0].form is None:
            tokens = sum(view.tokens(e.text, boot.model) for e in entries if e.name not in called)
            paid = view.per_token(boot.session, load.number)
            total += tokens * sum(cost.total for _, cost in paid)
    return total


def _share(tokens: float, out_of: float) -> Share:
    return Share(round(tokens), round(out_of), round(tokens / out_of, 4) if out_of else None)


class CompactionSummary(Struct):
    files_read_again: int | None
    read_again_tokens: int | None


def _summary(view: View) -> CompactionSummary:
    rows = compactions(view)
    observed = [row for row in rows if row.read_again is not None]
    if rows and not observed:
        return CompactionSummary(None, None)
    files = sum(len(row.read_again or ()) for row in observed)
    return CompactionSummary(files, sum(row.read_again_tokens or 0 for row in observed))


def _measure(view: View) -> Table:
    rows, shares = compactions(view), waste(view)
    again = sorted((file for row in rows for file in row.read_again or ()), key=lambda f: -f.tokens)
    largest = [f"{words.last_part(file.path)} ({words.short(file.tokens)})" for file in again]
    largest = list(dict.fromkeys(largest))
    remarks = [f"Read again unchanged: {words.listing(largest, 5)}."] if again else []
    remarks += map(_waste, shares)
    return Table(rows, lead=remarks, extra=Fields(waste=shares))


def _lines(report: Report) -> Iterator[Section]:
    found: CompactionSummary = report.figures["compaction"]
    before = report.previous.get("corpus")
    if report.is_active and (times := report.corpus.compactions):
        often = words.count(times, "time") + words.against(times, before and before.compactions)
        again = f"{words.count(found.files_read_again, 'unchanged file')} read again"
        if found.files_read_again:
            again += f", {words.short(found.read_again_tokens)} tokens"
        yield Section("Compaction", [f"{often}; {again}"])


def _waste(share: Waste) -> str:
    carried = words.short(share.repeated_results.out_of)
    schemas = share.unused_tool_schemas
    return (
        f"Of the {carried} tokens that {words.mode(share.mode)} sessions carried, at most "
        f"{words.percent(share.repeated_results.value)} were repeated results and "
        f"{words.percent(share.superseded_results.value)} results that a later read or edit "
        "replaced. "
    ) + (
        "Their tool schemas are not on record."
        if schemas.value is None
        else f"Schemas of tools that were not called took {words.percent(schemas.value)} of "
        f"the {words.short(schemas.out_of)} tokens whose schemas are on record."
    )


def _count(files: list[FileTokens] | None) -> int | None:
    return None if files is None else len(files)


def _metrics(view: View) -> Iterator[Metric]:
    meaning = "Estimated tokens of unchanged files read again after a compaction."
    yield Metric("week_read_again_tokens", meaning, _summary(view).read_again_tokens)


GAUGE = Gauge(
    title="Compactions",
    topic=Topic.SESSIONS,
    question="what each compaction dropped, and what was read again",
    position=200,
    order="dropped",
    measure=_measure,
    columns=[
        figure("when", lambda row: row.at, words.short_day),
        *SESSION_COLUMNS,
        Column("trigger", lambda row: row.trigger or "?", is_spare=True),
        figure("before", lambda row: row.tokens_before, words.short),
        figure("dropped", lambda row: row.tokens_dropped, words.short),
        figure("files", lambda row: _count(row.files_dropped), is_spare=True),
        figure("read again", lambda row: _count(row.read_again)),
        figure("tokens", lambda row: row.read_again_tokens, words.short),
    ],
    method=(
        "Before and dropped are real request sizes. A file is read again if the result is the very "
        "one that was dropped. The tokens of results are estimated from their length."
    ),
    is_log=True,
    summary=Summary("compaction", _summary),
    details=_lines,
    metrics=_metrics,
)
