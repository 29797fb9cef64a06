"""The memory's part of the report, and its metrics."""

from collections.abc import Iterator

from msgspec import Struct

from gauged.core.output import Alert
from gauged.core.window import ms_of
from gauged.core.words import against, count, memory_name
from gauged.gauges import Fields, Metric, Report, Section, View
from gauged.gauges.measures import memory_flags, memory_history
from gauged.gauges.measures.memory_history import MemoryHistory, MemoryRow, Returns
from gauged.gauges.measures.memory_upkeep import CutIndex, cut_indexes
from gauged.index import tables
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.scope import Scope

_CUTS_IN_REPORT = 2


class MemorySummary(Struct):
    files: int
    written: int
    first_seen: int
    """Memories that already existed when a session first met them."""
    changed: int
    """Older ones that a session of the selection wrote to."""
    came_back: int
    """Memories that came back in the selection. Each counts under one of the next three fields."""
    read: int
    pushed: int
    otherwise: int
    times_back: int
    """The sum of their returns: one for each memory and session."""
    misled: int
    """Of those that came back, the ones that are flagged so."""
    too_new: int
    never_returned: int
    delivered: int
    """With no return, but preferences that the index states to every session."""
    literal_used: int
    """With no return, but a later session was given one of their literals and used it."""
    deleted: int
    unseen: int
    """Known only from transcripts: their folders were never seen, and may hold others."""
    returns: list[Returns]
    cut_indexes: list[CutIndex]


def _written_in(history: MemoryHistory, scope: Scope, *, only_seen: bool = False) -> set[str]:
    """The memories that were first written in the selection, or with `only_seen` first met."""
    wanted = scope.filter
    sessions = {session.name for session in scope.sessions.values()}

    def is_selected(row: MemoryRow) -> bool:
        if not (row.written_at and wanted.window.holds(ms_of(row.written_at))):
            return False
        if only_seen != (row.written_evidence == "first seen" and not row.written_by):
            return False
        if row.written_by:
            return row.written_by in sessions
        is_ours = not wanted.project or row.project in (None, wanted.project)
        return is_ours and not (wanted.session or wanted.mode)

    return {row.path for row in history.rows if is_selected(row)}


def summary(view: View) -> MemorySummary:
    history, texts, scope = view.once(MemoryHistory), view.once(MemoryTexts), view.scope
    written, rows = _written_in(history, scope), memory_flags.flagged(view)
    edited = {write.path for _, write in scope.facts(tables.MemoryWrite)}
    routes = [
        "read" if row.reads else "pushed" if row.reuse["push"] else "otherwise"
        for row in history.rows
        if row.came_back
    ]
    statuses = [row.status for row in rows if row.exists is not False]
    return MemorySummary(
        files=len(history.rows),
        written=len(written),
        first_seen=len(_written_in(history, scope, only_seen=True)),
        changed=sum(row.path in edited and row.path not in written for row in history.rows),
        came_back=len(routes),
        times_back=sum(row.returns for row in history.rows),
        read=routes.count("read"),
        pushed=routes.count("pushed"),
        otherwise=routes.count("otherwise"),
        misled=sum(row.came_back and row.status == memory_flags.MISLED for row in rows),
        too_new=statuses.count(memory_history.TOO_NEW),
        never_returned=statuses.count(memory_history.NO_RETURN),
        delivered=statuses.count(memory_history.DELIVERED),
        literal_used=statuses.count(memory_history.LITERAL_USED),
        deleted=sum(row.exists is False for row in history.rows),
        unseen=sum(row.exists is None for row in history.rows),
        returns=history.returns(),
        cut_indexes=cut_indexes(texts),
    )


def previous(view: View, before: View) -> Fields:
    history = view.once(MemoryHistory)
    came_back = sum(history.came_back_in(row.path, before.scope.filter) for row in history.rows)
    written = len(_written_in(history, before.scope))
    return Fields(memories_written=written, memories_came_back=came_back)


def _routes(memory: MemorySummary) -> dict[str, int]:
    return {"read": memory.read, "pushed": memory.pushed, "otherwise": memory.otherwise}


def counted(counts: dict[str, int]) -> list[str]:
    return [f"{number:,} {what}" for what, number in counts.items() if number]


def lines(report: Report) -> Iterator[Section]:
    memory: MemorySummary = report.figures["memory"]
    if not report.is_active:
        return
    if not memory.files:
        # One harness's share of a report has no `by_harness`, and no line to spare for this.
        yield Section("Memory", ["No memory file is on record."] if report.by_harness else [])
        return
    before, known = report.previous, "known " * bool(memory.unseen)
    files = count(memory.files, f"{known}memory", f"{known}memories")
    said = [f"{memory.came_back:,} of {files} came back"]
    said[0] += against(memory.came_back, before.get("memories_came_back"))
    said += counted({"misled": memory.misled})
    if report.selection.since:
        new = against(memory.written, before.get("memories_written"))
        said.append(f"{memory.written:,} written{new}")
    else:
        said += counted({"too soon to judge": memory.too_new})
    yield Section("Memory", ["; ".join(said)])
    for cut in memory.cut_indexes[:_CUTS_IN_REPORT]:
        below = f"{count(len(cut.entries), 'entry', 'entries')} below the cut"
        said_of_cut = f"{memory_name(cut.path)}: {below}, which the model never sees."
        yield Section("Memory", [Alert(said_of_cut)])


def details(report: Report) -> Iterator[Section]:
    memory: MemorySummary = report.figures["memory"]
    if report.is_active and memory.files:
        yield Section("Memory", [*_sentences(memory)])


def _sentences(memory: MemorySummary) -> Iterator[str]:
    yield "A memory comes back when a later session reads it or reuses its words."
    if memory.came_back:
        ways = {"read": memory.read, "loaded and reused": memory.pushed}
        routes = ", ".join(counted(ways | {"otherwise": memory.otherwise}))
        yield f"Came back {count(memory.times_back, 'time')} in all: {routes}."
    made = {"written": memory.written, "changed": memory.changed}
    if said := counted(made | {"older than their first record": memory.first_seen}):
        yield f"In these sessions: {', '.join(said)}."
    fates = {"never came back": memory.never_returned, "too soon to judge": memory.too_new}
    fates |= {"always loaded": memory.delivered, "had a command or name used": memory.literal_used}
    if said := counted(fates | {"deleted": memory.deleted}):
        yield f"Of {count(memory.files, 'file')}: {', '.join(said)}."
    if memory.unseen:
        unseen = count(memory.unseen, "file")
        yield f"{unseen} known only from transcripts: the folder was never seen."


def metrics(view: View) -> Iterator[Metric]:
    found, week = summary(view), "in the last seven days."
    yield Metric("memories", "Memory files on record.", found.files)
    meaning = "Memory files old enough to judge that never came back."
    yield Metric("memories_never_returned", meaning, found.never_returned)
    yield Metric("week_memories_written", f"Memory files first written {week}", found.written)
    meaning = f"Memory files that came back {week}"
    yield Metric("week_memories_came_back", meaning, _routes(found), ("route",))
