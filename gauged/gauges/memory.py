"""Which memories were written, and did they ever come back?"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gauged.core import words
from gauged.core.output import BLANK, Alert, Line
from gauged.core.window import ms_of
from gauged.core.words import against, count, memory_name
from gauged.gauges import Column, Fields, Gauge, Metric, Report, Section, Summary, Table, View
from gauged.gauges.measures import memory_flags, memory_history, memory_todo, memory_upkeep
from gauged.gauges.measures.memory_history import MemoryHistory, MemoryRow, Returns
from gauged.gauges.measures.memory_literals import literal_rows
from gauged.gauges.measures.memory_upkeep import CutIndex, cut_indexes, memory_servers
from gauged.gauges.measures.staleness import staleness
from gauged.gauges.reuse import unknown_reuse
from gauged.index import tables
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.scope import Scope

_SHOWN = 5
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


def _summary(view: View) -> MemorySummary:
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


def _previous(view: View, before: View) -> Fields:
    history = view.once(MemoryHistory)
    came_back = sum(history.came_back_in(row.path, before.scope.filter) for row in history.rows)
    written = len(_written_in(history, before.scope))
    return Fields(memories_written=written, memories_came_back=came_back)


def _routes(memory: MemorySummary) -> dict[str, int]:
    return {"read": memory.read, "pushed": memory.pushed, "otherwise": memory.otherwise}


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"{number:,} {what}" for what, number in counts.items() if number]


def _lines(report: Report) -> Iterator[Section]:
    if report.is_active:
        yield Section("Memory", [*_sentences(report.figures["memory"], report.previous)])


def _sentences(memory: MemorySummary, before: dict[str, Any]) -> Iterator[str]:
    if not memory.files:
        yield "No memory file is on record."
        return
    written = f"{memory.written:,} written{against(memory.written, before.get('memories_written'))}"
    also = _counted({"first seen": memory.first_seen, "changed": memory.changed})
    back = f"{memory.came_back:,} came back"
    back += against(memory.came_back, before.get("memories_came_back"))
    if memory.came_back:
        back += f": {', '.join(_counted(_routes(memory)))}"
    back += f"; {memory.misled:,} of them misled" * bool(memory.misled)
    if memory.times_back > memory.came_back:
        back += f"; {memory.times_back:,} returns in all"
    yield f"{', '.join([written, *also])}; {back}"
    fates = {"never returned": memory.never_returned, "too new to judge": memory.too_new}
    fates |= {"stated by the index": memory.delivered, "with a literal used": memory.literal_used}
    if said := _counted(fates | {"deleted": memory.deleted}):
        yield f"Of {count(memory.files, 'file')}: {', '.join(said)}"
    if memory.unseen:
        unseen = count(memory.unseen, "file")
        yield f"{unseen} known only from transcripts: the folder was never seen"
    for cut in memory.cut_indexes[:_CUTS_IN_REPORT]:
        below = f"{count(len(cut.entries), 'entry', 'entries')} below the cut"
        yield Alert(f"{memory_name(cut.path)}: {below}, which the model never sees.")


def _measure(view: View) -> Table:
    texts, history = view.once(MemoryTexts), view.once(MemoryHistory)
    extra = Fields(
        returns=history.returns(),
        cut_indexes=cut_indexes(texts),
        dead_links=memory_upkeep.dead_links(texts),
        near_duplicates=view.once(memory_upkeep.near_duplicates),
        stale=view.once(staleness).found,
        stores=memory_servers(view),
        flags=view.once(memory_flags.flags),
        literals=literal_rows(view),
        todo=(tasks := view.once(memory_todo.todo)),
        prompt="\n".join(memory_todo.prompt(tasks)) or None,
    )
    remarks = [*_remarks(extra, texts), *_left_out(history), *unknown_reuse(view.scope)]
    empty = "No memory file is in the archive, or named in a transcript."
    if texts.by_path:
        empty = "No memory file on record belongs to this selection."
    rows, lead = memory_flags.flagged(view), list(_to_do(tasks, texts))
    return Table(rows, lead=lead, remarks=remarks, extra=extra, empty=empty)


def _to_do(tasks: list[memory_todo.Task], texts: MemoryTexts) -> Iterator[str | Line]:
    if not tasks:
        return
    yield Line("To do" + f", the first {_SHOWN} of {len(tasks):,}" * bool(tasks[_SHOWN:]), "label")
    for number, task in enumerate(tasks[:_SHOWN], 1):
        names = [
            memory_name(path, texts.project_of(texts.by_path[path].folder)) for path in task.paths
        ]
        files = words.listing(names, 3, " and " if task.action == memory_todo.MERGE else ", ")
        where = " above the cut" * (task.action == memory_todo.MOVE)
        yield f"{number}. {task.action.capitalize()} {files}{where}: {task.why.removesuffix('.')}."
    yield BLANK
    yield (
        "gauged never rewrites your files. To have Claude Code do it, paste this. The archive "
        "keeps every old version: gauged archive restore --file PATH --generation N --to FOLDER"
    )
    yield from (Line(f"  {line}", "dim") for line in memory_todo.prompt(tasks[:_SHOWN]))


def _method(view: View) -> str:
    limits = view.stores.settings.memory
    return (
        "Later: sessions that could have used it. Returns: those that read it or reused its words. "
        "A period, session or mode narrows only returns, reads and reuse. Reads leave out those "
        "that failed, prepared an edit or were its writers'. Reuse: later sessions that wrote its "
        "words, by channel; `user` is no return. Literals: later sessions that used a command, "
        "path or name of it before anything else had shown it. A paraphrase is missed, and reuse "
        "is not benefit. "
        f"A file is too new for {limits.judge_after_days} days and {limits.judge_after_sessions} "
        "later sessions. ~ marks a date that is inferred."
    )


def _left_out(history: MemoryHistory) -> Iterator[str]:
    if unseen := sum(row.exists is None for row in history.rows):
        yield (
            f"{count(unseen, 'file')} known only from transcripts: the folder was never seen, so "
            "it may hold others, and whether these still exist or are listed is unknown."
        )
    if unrated := sum(not row.is_rated for row in history.rows):
        yield f"Rates leave out {count(unrated, 'file')} known only because a session opened them."
    if delivered := sum(row.is_delivered for row in history.rows):
        yield (
            f"Delivered every session: {count(delivered, 'preference')} that the index states. "
            "Those work without being read, so a return rate cannot see them."
        )
    if history.pointing_indexes:
        yield "A MEMORY.md that only points to other files has no row. See: gauged show pointers"


def _name(row: MemoryRow) -> str:
    return memory_name(row.path, row.project) + (" (deleted)" if row.exists is False else "")


def _written(row: MemoryRow) -> str:
    day = words.short_day(row.written_at)
    return day if row.written_evidence in (None, "observed") else f"~{day}"


def _reuse(row: MemoryRow) -> str:
    return ", ".join(_counted(row.reuse | {"literal": row.literals})) or "-"


def _status(row: MemoryRow) -> str:
    days = row.days_to_first_return
    status = "delivered every session" if row.status == memory_history.DELIVERED else row.status
    is_back = days is not None and row.status == memory_history.RETURNED
    said = [f"back in {days:.0f} d" if is_back else status, *row.flags]
    return ", ".join(dict.fromkeys(said)).replace("_", " ")


def _remarks(found: Fields, texts: MemoryTexts) -> Iterator[str]:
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
    instructions = [one for one in found["stale"] if one.is_gone and one.path not in texts.by_path]
    for faults in (found["cut_indexes"], instructions):
        yield from (f"! {fault.described()}" for fault in faults[:_SHOWN])
        if more := len(faults[_SHOWN:]):
            yield f"  ({more:,} more like it with --format json)"


def _metrics(view: View) -> Iterator[Metric]:
    found, week = _summary(view), "in the last seven days."
    yield Metric("memories", "Memory files on record.", found.files)
    meaning = "Memory files old enough to judge that never came back."
    yield Metric("memories_never_returned", meaning, found.never_returned)
    yield Metric("week_memories_written", f"Memory files first written {week}", found.written)
    meaning = f"Memory files that came back {week}"
    yield Metric("week_memories_came_back", meaning, _routes(found), ("route",))


GAUGE = Gauge(
    question="each memory file, and whether it came back",
    position=140,
    measure=_measure,
    columns=[
        Column("memory", _name, about=lambda row: row.path),
        Column("type", lambda row: row.type or "-"),
        Column("written", _written, right=True, moment=lambda row: row.written_at),
        Column("index", lambda row: row.index or "?"),
        Column("later", lambda row: words.number(row.later_sessions), right=True),
        Column("returns", lambda row: words.number(row.returns), right=True),
        Column("reads", lambda row: words.number(row.reads), right=True),
        Column("reuse", _reuse),
        Column("status", _status),
    ],
    method=_method,
    covers_all_history=True,
    summary=Summary("memory", _summary, _previous),
    lines=_lines,
    findings=memory_todo.findings,
    metrics=_metrics,
)
