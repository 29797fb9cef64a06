"""Which memories were written, and did they ever come back?"""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import figure
from gauged.core.words import count, memory_name
from gauged.gauges import Column, Fields, Gauge, Summary, Table, Topic, View
from gauged.gauges.measures import (
    memory_flags,
    memory_history,
    memory_summary,
    memory_todo,
    memory_upkeep,
)
from gauged.gauges.measures.memory_history import MemoryHistory, MemoryRow
from gauged.gauges.measures.memory_literals import literal_rows
from gauged.gauges.measures.memory_upkeep import cut_indexes, memory_servers
from gauged.gauges.measures.staleness import staleness
from gauged.gauges.reuse import unknown_reuse
from gauged.index.queries.memory_texts import MemoryTexts

_SHOWN = 5
_STATUSES = {memory_history.DELIVERED: "always loaded", memory_history.TOO_NEW: "too soon"}
_UNLISTED = {"orphan": "unlisted", "cut": "below the cut"}
_CITED = figure("cited", lambda row: row.citations)
_KEPT_BY_HARNESS = (
    "{} writes and tidies these files itself, where no transcript shows it. Reads go through the "
    "shell, and are a lower bound. Cited: replies that named the file, which is the model's own "
    "claim and no return."
)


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
    remarks = [
        *_remarks(extra, texts),
        *_left_out(history),
        *unknown_reuse(view.scope),
    ]
    empty = "No memory file is in the archive, or named in a transcript."
    if texts.by_path:
        empty = "No memory file on record belongs to this selection."
    rows = memory_flags.flagged(view)
    lead, prompt = list(_lead(rows, tasks, texts)), memory_todo.prompt(tasks)
    columns = _COLUMNS
    if view.harness.memory.is_kept_by_harness:
        remarks += [_KEPT_BY_HARNESS.format(view.harness.title)] if rows else []
    if view.harness.memory.has_citations:
        columns = [*columns[:-1], _CITED, columns[-1]]
    return Table(rows, columns, lead=lead, prompt=prompt, remarks=remarks, extra=extra, empty=empty)


def _lead(
    rows: list[MemoryRow], tasks: list[memory_todo.Task], texts: MemoryTexts
) -> Iterator[str]:
    if not rows:
        return
    back = f"{sum(row.came_back for row in rows):,} of {count(len(rows), 'memory', 'memories')}"
    said = f"{back} came back in a later session."
    if tasks:
        said += (
            f" {count(len(tasks), 'thing')} to tidy. gauged never rewrites your files; for a "
            "prompt that has Claude Code do it, run: gauged show memory --prompt"
        )
    yield said
    for number, task in enumerate(tasks, 1):
        names = [
            memory_name(path, texts.project_of(texts.by_path[path].folder)) for path in task.paths
        ]
        files = words.listing(names, 3, " and " if task.action == memory_todo.MERGE else ", ")
        where = " above the cut" * (task.action == memory_todo.MOVE)
        yield f"{number}. {task.action.capitalize()} {files}{where}: {task.why.removesuffix('.')}."


def _method(view: View) -> str:
    limits = view.stores.settings.memory
    return (
        "Came back: the later sessions that read it or reused its words, of those that could have. "
        "A period, session or mode narrows only the first of these. Reads leave out those that "
        "failed, prepared an edit or were its writers'. Words that you typed or pasted are no "
        "return. Literal used: a later session used a command, path or name of it before anything "
        "else had shown it. A paraphrase is missed, and reuse is not benefit. A MEMORY.md that "
        "only points to other files has no row. "
        f"It is too soon to judge a file until it has had {limits.judge_after_days} days and "
        f"{limits.judge_after_sessions} later sessions."
        f"{''.join(_rates(view.once(MemoryHistory)))} ~ marks a date that is inferred."
    )


def _rates(history: MemoryHistory) -> Iterator[str]:
    for returns in history.returns():
        yield (
            f" In {words.mode(returns.mode)} sessions, {words.share(returns.by_any_route)} came "
            "back of the files that have had that long and are not known only from being opened. "
            "Those that are always loaded are among them."
        )


def _left_out(history: MemoryHistory) -> Iterator[str]:
    if unseen := sum(row.exists is None for row in history.rows):
        yield (
            f"{count(unseen, 'file')} known only from transcripts: the folder was never seen, so "
            "it may hold others, and whether these still exist or are listed is unknown."
        )
    if delivered := sum(row.is_delivered for row in history.rows):
        yield (
            f"Always loaded: {count(delivered, 'preference')} that MEMORY.md states in full. Those "
            "work without being read, so they need not come back."
        )


def _name(row: MemoryRow) -> str:
    return memory_name(row.path, row.project)


def _written(row: MemoryRow) -> str:
    day = words.short_day(row.written_at)
    return day if row.written_evidence in (None, "observed") else f"~{day}"


def _status(row: MemoryRow) -> str:
    status = _STATUSES.get(row.status, row.status)
    listed = "deleted" if row.exists is False else _UNLISTED.get(row.index or "")
    is_moot = row.exists is False and row.status != memory_history.RETURNED
    said = filter(None, [None if is_moot else status, *row.flags, listed])
    return ", ".join(dict.fromkeys(said)).replace("_", " ")


def _remarks(found: Fields, texts: MemoryTexts) -> Iterator[str]:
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


_COLUMNS = [
    Column("memory", _name, about=lambda row: row.path),
    Column("written", _written, right=True, value=lambda row: row.written_at),
    Column(
        "came back",
        lambda row: f"{words.number(row.returns)} of {words.number(row.later_sessions)}",
        right=True,
        value=lambda row: row.returns,
    ),
    Column("status", _status),
]

GAUGE = Gauge(
    title="Memories",
    topic=Topic.MEMORY,
    question="each memory: whether it came back, and what to tidy",
    position=140,
    order="came-back",
    measure=_measure,
    columns=_COLUMNS,
    method=_method,
    covers_all_history=True,
    summary=Summary("memory", memory_summary.summary, memory_summary.previous),
    lines=memory_summary.lines,
    details=memory_summary.details,
    findings=memory_todo.findings,
    metrics=memory_summary.metrics,
)
