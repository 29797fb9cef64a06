from collections.abc import Callable, Iterator
from typing import Any

from gauged.core import words
from gauged.core.output import Column, Table
from gauged.core.words import count, memory_name
from gauged.gauges import memory_upkeep
from gauged.gauges.memory import MemoryLedger, MemoryRow
from gauged.gauges.staleness import staleness
from gauged.gauges.stores import stores
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.report.tables import Asked
from gauged.report.tables.reuse import unknown_reuse

_SHOWN = 5


def table(asked: Asked) -> Table:
    view = asked.view
    texts = MemoryTexts(view)
    ledger = MemoryLedger(view, texts, asked.now_ms)
    columns = [
        Column("memory", _name, about=lambda row: row.path),
        Column("written", _written, right=True, moment=lambda row: row.written_at),
        Column("index", lambda row: row.index or "?"),
        Column("later", lambda row: words.number(row.later_sessions), right=True),
        Column("returns", lambda row: words.number(row.returns), right=True),
        Column("reads", lambda row: words.number(row.reads), right=True),
        Column("reuse", _reuse),
        Column("status", _status),
    ]
    extra = {
        "returns": ledger.returns(),
        "cut_indexes": memory_upkeep.cut_indexes(texts),
        "dead_links": memory_upkeep.dead_links(texts),
        "near_duplicates": memory_upkeep.near_duplicates(view, texts),
        "stale": staleness(view, texts).found,
        "stores": stores(view),
    }
    limits = view.stores.settings.memory
    method = (
        "Later: sessions that could have used it. Returns: those that read it or reused its words. "
        "A period, session or mode narrows only returns, reads and reuse. "
        "Reads leave out those that failed, prepared an "
        "edit or were its writers'. Reuse: later sessions that wrote its words, by channel; `user` "
        "is no return. A paraphrase is missed, and reuse is not benefit. A file is too new for "
        f"{limits.judge_after_days} days and {limits.judge_after_sessions} later sessions. "
        "~ marks a date that is inferred."
    )
    remarks = [*_remarks(extra), *_left_out(ledger), *unknown_reuse(view.scope)]
    empty = "No memory file is in the archive, or named in a transcript."
    if texts.by_path:
        empty = "No memory file on record belongs to this selection."
    return Table(ledger.rows, columns, method, remarks, extra, empty=empty)


def _left_out(ledger: MemoryLedger) -> Iterator[str]:
    if unseen := sum(row.exists is None for row in ledger.rows):
        yield (
            f"{count(unseen, 'file')} known only from transcripts: the folder was never seen, so "
            "it may hold others, and whether these still exist or are listed is unknown."
        )
    if unrated := sum(not row.is_rated for row in ledger.rows):
        yield f"Rates leave out {count(unrated, 'file')} known only because a session opened them."
    if ledger.pointing_indexes:
        yield "A MEMORY.md that only points to other files has no row. See: gauged show pointers"


def _name(row: MemoryRow) -> str:
    return memory_name(row.path, row.project) + " (deleted)" * (row.exists is False)


def _written(row: MemoryRow) -> str:
    return "~" * (row.written_evidence not in (None, "observed")) + words.short_day(row.written_at)


def _reuse(row: MemoryRow) -> str:
    return ", ".join(f"{n} {channel}" for channel, n in row.reuse.items() if n) or "-"


def _status(row: MemoryRow) -> str:
    days = row.days_to_first_return
    return row.status if days is None else f"back in {days:.0f} d"


def _remarks(found: dict[str, Any]) -> Iterator[str]:
    for returns in found["returns"]:
        yield (
            f"In {words.mode(returns.mode)} sessions, {words.share(returns.by_any_route)} memories "
            f"old enough to judge came back. By a read: {words.fraction(returns.by_read)}, or "
            f"{words.fraction(returns.by_read_with_edits)} with reads that prepared an edit."
        )
    for store in found["stores"]:
        yield (
            f"Server {store.server}, {words.mode(store.mode)} sessions: "
            f"{count(store.writes, 'write')}, {count(store.retrievals, 'retrieval')}; "
            f"{words.fraction(store.came_back)} stored texts came back."
        )
    lines: dict[str, Callable[[Any], str]] = {
        "cut_indexes": lambda cut: (
            f"Below the cut of {memory_name(cut.path)}: "
            f"{count(len(cut.entries), 'entry', 'entries')}, "
            f"from: {cut.entries[0][:80]}"
        ),
        "dead_links": lambda dead: f"Dead link in {memory_name(dead.index)}: {dead.line[:80]}",
        "near_duplicates": lambda near: (
            f"Near-duplicates: {' and '.join(map(memory_name, near.paths))} "
            f"({near.similarity:.0%})."
        ),
        "stale": lambda stale: (
            f"Stale? {memory_name(stale.path)} names {words.last_part(stale.target)} "
            f"({stale.problem}), and was used in {count(stale.uses_since, 'session')} since."
        ),
    }
    for key, line in lines.items():
        yield from (f"! {line(one)}" for one in found[key][:_SHOWN])
        if found[key][_SHOWN:]:
            yield f"  ({len(found[key]) - _SHOWN:,} more like it with --format json)"
