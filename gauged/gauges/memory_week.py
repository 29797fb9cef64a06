"""Memory and compaction in a few figures, for the report."""

from msgspec import Struct

from gauged.core.window import ms_of
from gauged.gauges.compaction import compactions
from gauged.gauges.memory import NO_RETURN, TOO_NEW, MemoryLedger, MemoryRow, Returns
from gauged.gauges.memory_upkeep import CutIndex, cut_indexes
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.view import View
from gauged.index.scope import Scope, within


class MemorySummary(Struct):
    files: int
    written: int
    first_seen: int
    """They were there when a session first met them, and were written at some time before."""
    changed: int
    """Older ones that a session of the selection wrote to."""
    came_back: int
    """In the selection. Each counts under the first of the three routes below that it took."""
    read: int
    pushed: int
    otherwise: int
    times_back: int
    """The sum of their returns: one for each memory and session."""
    too_new: int
    never_returned: int
    deleted: int
    unseen: int
    """Known only from transcripts: their folders were never seen, and may hold others."""
    returns: list[Returns]
    cut_indexes: list[CutIndex]


class CompactionSummary(Struct):
    files_read_again: int | None
    read_again_tokens: int | None


def written_in(ledger: MemoryLedger, scope: Scope, *, only_seen: bool = False) -> set[str]:
    """The memories that were first written in the selection, or with `only_seen` first met."""
    wanted = scope.filter
    sessions = {name for (name,) in scope.rows("SELECT name FROM scope")}

    def is_selected(row: MemoryRow) -> bool:
        if not (row.written_at and wanted.window.holds(ms_of(row.written_at))):
            return False
        if only_seen != (row.written_evidence == "first seen" and not row.written_by):
            return False
        if row.written_by:
            return row.written_by in sessions
        is_ours = not wanted.project or row.project in (None, wanted.project)
        return is_ours and not (wanted.session or wanted.mode)

    return {row.path for row in ledger.rows if is_selected(row)}


def memory_summary(ledger: MemoryLedger, texts: MemoryTexts, scope: Scope) -> MemorySummary:
    written = written_in(ledger, scope)
    edited = {path for (path,) in scope.rows(f"SELECT path FROM {within('memory_writes')}")}
    routes = [
        "read" if row.reads else "pushed" if row.reuse["push"] else "otherwise"
        for row in ledger.rows
        if row.came_back
    ]
    statuses = [row.status for row in ledger.rows if row.exists is not False]
    return MemorySummary(
        files=len(ledger.rows),
        written=len(written),
        first_seen=len(written_in(ledger, scope, only_seen=True)),
        changed=sum(row.path in edited and row.path not in written for row in ledger.rows),
        came_back=len(routes),
        times_back=sum(row.returns for row in ledger.rows),
        read=routes.count("read"),
        pushed=routes.count("pushed"),
        otherwise=routes.count("otherwise"),
        too_new=statuses.count(TOO_NEW),
        never_returned=statuses.count(NO_RETURN),
        deleted=sum(row.exists is False for row in ledger.rows),
        unseen=sum(row.exists is None for row in ledger.rows),
        returns=ledger.returns(),
        cut_indexes=cut_indexes(texts),
    )


def compaction_summary(view: View) -> CompactionSummary:
    rows = compactions(view)
    observed = [row for row in rows if row.read_again is not None]
    if rows and not observed:
        return CompactionSummary(None, None)
    files = sum(len(row.read_again or ()) for row in observed)
    return CompactionSummary(files, sum(row.read_again_tokens or 0 for row in observed))
