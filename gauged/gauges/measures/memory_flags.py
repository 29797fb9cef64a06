"""What is wrong with each memory today, with the evidence."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own
from gauged.core.window import ms_of
from gauged.gauges.measures import memory_upkeep
from gauged.gauges.measures.memory_history import MemoryHistory, MemoryRow
from gauged.gauges.measures.memory_misled import misled
from gauged.gauges.measures.staleness import staleness
from gauged.index.queries.memory_texts import Memory, MemoryTexts
from gauged.index.queries.trail import Line, Trail
from gauged.index.queries.view import View
from gauged.parsing import facts, markdown, notes

RELEARNED, DUPLICATE, MISLED = "relearned", "duplicate", "misled"
STALE, DEAD_LINK, EXPIRED = "stale", "dead_link", "expired"
FLAGS = (RELEARNED, DUPLICATE, MISLED, STALE, DEAD_LINK, EXPIRED)
_SHOWN_CHARS = 160


class Flag(Struct):
    path: str
    flag: Own
    about: str
    """The other memory, the thing that it names, or the sentence with its deadline."""
    session: str | None = None
    """The one that relearned it."""
    failure: Line | None = None
    """The call that it misled, saying what the call's result said."""


def flags(view: View) -> list[Flag]:
    texts = view.once(MemoryTexts)
    current = [one for one in texts.here() if one.latest and one.exists is not False]
    folders = defaultdict(list)
    for memory in current:
        folders[memory.folder].append(memory)
    rows = {row.path: row for row in view.once(MemoryHistory).rows}
    found = [flag for some in folders.values() for flag in _repeated(view, some, rows)]
    found += _duplicates(view, {(one.flag, one.path, one.about) for one in found})
    trail = Trail(view.db, view.stores)
    for one in misled(view):
        line = trail.line(one.spot)
        line.says = words.clipped(one.says.partition("\n")[0], _SHOWN_CHARS)
        found.append(Flag(one.path, MISLED, one.named, failure=line))
    gone = (one for one in view.once(staleness).found if one.is_gone and one.path in texts.by_path)
    found += [Flag(one.path, STALE, one.target) for one in gone]
    found += [Flag(o.index, DEAD_LINK, o.target) for o in memory_upkeep.dead_links(texts)]
    found += [flag for some in folders.values() for flag in _dead_links(view, some)]
    today = view.now.astimezone().date()
    for memory in current:
        if sentence := notes.passed_deadline(_text(view, memory), today):
            found.append(Flag(memory.path, EXPIRED, words.clipped(sentence, _SHOWN_CHARS)))
    return sorted(found, key=lambda one: (one.path, FLAGS.index(one.flag), one.about))


def flagged(view: View) -> list[MemoryRow]:
    """The rows of the ledger, with their flags. Coming back is no success if it misled."""
    by_path = defaultdict(list)
    for one in view.once(flags):
        by_path[one.path].append(one.flag)
    for row in (rows := view.once(MemoryHistory).rows):
        row.flags = list(dict.fromkeys(by_path[row.path]))
        row.status = MISLED if MISLED in row.flags else row.status
    return rows


def _text(view: View, memory: Memory) -> str:
    return view.text(memory.latest.text) if memory.latest else ""


def _duplicates(view: View, known: set[tuple[str, str, str]]) -> Iterator[Flag]:
    for first, second in (one.paths for one in view.once(memory_upkeep.near_duplicates)):
        for path, other in ((first, second), (second, first)):
            if (DUPLICATE, path, other) not in known:
                yield Flag(path, DUPLICATE, other)


class _Stated(NamedTuple):
    memory: Memory
    at_ms: int
    session: str | None
    is_whole: bool
    """It is what the memory is about, and not something that was added to it."""


def _repeated(view: View, memories: list[Memory], rows: dict[str, MemoryRow]) -> Iterator[Flag]:
    """A fact that a later session wrote again was relearned. Otherwise it is just there twice."""
    stated: list[tuple[_Stated, facts.Fact]] = []
    for memory in memories if memories[1:] else ():
        if not memory.is_index:
            row = rows[memory.path]
            first = _Stated(
                memory, ms_of(row.written_at) if row.written_at else 0, row.written_by, True
            )
            stated += [(first, fact) for fact in facts.cores(_text(view, memory))]
            stated += _added(view, memory)
    stated.sort(key=lambda pair: pair[0].at_ms)
    found: dict[tuple[str, str, str], str | None] = {}
    for pair in facts.same_facts([fact for _, fact in stated]):
        old, new = (stated[number][0] for number in pair)
        path, other = old.memory.path, new.memory.path
        if path == other or not old.is_whole:
            continue
        if new.session and new.session not in {one.session_name for one in old.memory.writes}:
            found[RELEARNED, path, other] = new.session
        elif new.is_whole:
            found[DUPLICATE, path, other] = found[DUPLICATE, other, path] = None
    return (Flag(path, flag, other, session) for (flag, path, other), session in found.items())


def _added(view: View, memory: Memory) -> Iterator[tuple[_Stated, facts.Fact]]:
    """The paragraphs of its present text that a session added to an earlier one."""
    if not memory.versions[1:]:
        return
    history = [(one, view.text(one.text)) for one in memory.versions]
    for paragraph in facts.paragraphs(_text(view, memory)):
        first = next((one for one, text in history if paragraph in text), history[0][0])
        if first is not history[0][0] and first.evidence == "observed":
            yield _Stated(memory, first.at_ms or 0, first.session, False), facts.fact_of(paragraph)


def _dead_links(view: View, memories: list[Memory]) -> Iterator[Flag]:
    """A link can give a memory's file, its name, or its title in the index."""
    folder, texts = memories[0].folder, {one.path: _text(view, one) for one in memories}
    links = [
        (one.path, link)
        for one in memories
        if one.exists and not one.is_index
        for link in markdown.links_to_notes(texts[one.path])
    ]
    if not links:
        return
    lines = (one.line for one in view.once(MemoryTexts).pointers(folder) if one.target in texts)
    titles = (title for line in lines for title in markdown.prose_of(line)[0])
    known = set(map(notes.link_key, (*texts, *map(notes.name_of, texts.values()), *titles)))
    for path, link in links:
        target = os.path.normpath(os.path.join(os.path.dirname(path), link))
        # One with a folder in it may be meant from the project's root.
        if "/" in link or notes.link_key(link) in known or os.path.exists(target):
            continue
        if not _may_be_in_project(view, folder, link):
            yield Flag(path, DEAD_LINK, link)


def _may_be_in_project(view: View, folder: str, link: str) -> bool:
    """As README.md is."""
    project = view.once(MemoryTexts).project_of(folder)
    return link.endswith(".md") and (link[:-3].isupper() or os.path.exists(f"{project}/{link}"))
