"""Memory and compaction in a few figures, for the report."""

from msgspec import Struct

from gauged.gauges.compaction import compactions
from gauged.gauges.holdings import Holdings
from gauged.gauges.memory import NO_RETURN, TOO_NEW, MemoryLedger, Returns
from gauged.gauges.memory_texts import MemoryTexts
from gauged.gauges.memory_upkeep import CutIndex, cut_indexes
from gauged.window import Window, ms_of


class MemorySummary(Struct):
    files: int
    written: int
    came_back: int
    """In the selection. Each counts under the first of the three routes below that it took."""
    read: int
    pushed: int
    otherwise: int
    too_new: int
    never_returned: int
    returns: list[Returns]
    cut_indexes: list[CutIndex]


class CompactionSummary(Struct):
    files_read_again: int | None
    read_again_tokens: int | None


def written_in(ledger: MemoryLedger, window: Window) -> int:
    return sum(window.holds(ms_of(row.written_at)) for row in ledger.rows if row.written_at)


def memory_summary(ledger: MemoryLedger, texts: MemoryTexts, window: Window) -> MemorySummary:
    routes = [
        "read" if row.reads else "pushed" if row.reuse["push"] else "otherwise"
        for row in ledger.rows
        if row.came_back
    ]
    statuses = [row.status for row in ledger.rows if row.exists is not False]
    return MemorySummary(
        files=len(ledger.rows),
        written=written_in(ledger, window),
        came_back=len(routes),
        read=routes.count("read"),
        pushed=routes.count("pushed"),
        otherwise=routes.count("otherwise"),
        too_new=statuses.count(TOO_NEW),
        never_returned=statuses.count(NO_RETURN),
        returns=ledger.returns(),
        cut_indexes=cut_indexes(texts),
    )


def compaction_summary(holdings: Holdings) -> CompactionSummary:
    rows = compactions(holdings)
    observed = [row for row in rows if row.read_again is not None]
    if rows and not observed:
        return CompactionSummary(None, None)
    files = sum(len(row.read_again or ()) for row in observed)
    return CompactionSummary(files, sum(row.read_again_tokens or 0 for row in observed))
