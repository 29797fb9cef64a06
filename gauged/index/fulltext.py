"""The full-text index. It holds the words of each distinct text once, and where that stood."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from enum import IntEnum

from msgspec import Struct

from gauged.core.steps import Prompt, Remark, Reply, Step
from gauged.core.text import hash_of
from gauged.parsing.search_terms import indexed

NO_SESSION = 0
"""Stands for the session of a memory, whose place is the hash of its text."""

SCHEMA = """
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', tokenize = 'unicode61 remove_diacritics 2');
CREATE TABLE passages (hash INTEGER PRIMARY KEY, passage);
-- Where in each session a passage last stood.
CREATE TABLE said (
    passage, session, place, part, at_s, PRIMARY KEY (passage, session)) WITHOUT ROWID;
"""


class Part(IntEnum):
    """Where a text stood."""

    PROMPT = 0
    REPLY = 1
    TOOL_INPUT = 2
    SUMMARY = 3
    MEMORY = 4


class Passage(Struct, array_like=True, gc=False):
    hash: int
    place: int
    part: int
    at_s: int | None
    text: str | None
    """None for a copy, which is found in the session that it was copied from."""


def texts_in(step: Step) -> Iterator[tuple[Part, str]]:
    if isinstance(step, Reply):
        for text in step.texts:
            yield Part.REPLY, text
        for call in step.calls:
            yield Part.TOOL_INPUT, "\n".join(call.texts())
    elif (
        isinstance(step, Prompt) and step.source not in ("harness", "kept") and not step.from_agent
    ):
        yield Part.SUMMARY if step.source == "summary" else Part.PROMPT, step.text
    elif isinstance(step, Remark) and step.is_reply:
        yield Part.REPLY, step.text


def passages_in(step: Step, own: bool) -> Iterator[Passage]:
    """A hook event has no line to show."""
    for part, text in texts_in(step) if step.place > 0 else ():
        at_s = step.at_ms and step.at_ms // 1000
        yield Passage(hash_of(text), step.place, part.value, at_s, indexed(text) if own else None)


def of_memory(text: str) -> Passage:
    return Passage(hash_of(text), hash_of(text), Part.MEMORY, None, indexed(text))


def add(db: sqlite3.Connection, by_session: Sequence[tuple[int, Sequence[Passage]]]) -> None:
    """Give it many at a time, since FTS5 writes a segment for each call."""
    texts = {one.hash: one.text for _, some in by_session for one in some if one.text}
    hashes = {one.hash for _, some in by_session for one in some}
    known = "SELECT hash, passage FROM json_each(?) CROSS JOIN passages ON hash = value"
    numbers = dict(db.execute(known, (json.dumps(sorted(hashes)),)))
    (last,) = db.execute("SELECT ifnull(max(id), 0) FROM words_docsize").fetchone()
    new = dict(enumerate((key for key in texts if key not in numbers), last + 1))
    numbers |= {key: number for number, key in new.items()}
    db.executemany("INSERT INTO passages VALUES (?, ?)", sorted((k, n) for n, k in new.items()))
    said, copies = {}, []
    for session, passages in by_session:
        for one in (one for one in passages if one.hash in numbers):
            key = numbers[one.hash], session
            if one.text is not None:
                said[key] = (*key, one.place, one.part, one.at_s)
            elif key not in said or said[key][2] == one.place:
                said.pop(key, None)
                copies.append((*key, one.place))
    db.executemany("DELETE FROM said WHERE passage = ? AND session = ? AND place = ?", copies)
    db.executemany("REPLACE INTO said VALUES (?, ?, ?, ?, ?)", map(said.get, sorted(said)))  # type: ignore[arg-type]
    db.executemany(
        "INSERT INTO words (rowid, text) VALUES (?, ?)", ((n, texts[k]) for n, k in new.items())
    )


def remove_unused(db: sqlite3.Connection) -> None:
    """Leave no word of a session or a memory that is gone."""
    db.execute(
        f"DELETE FROM said WHERE iif(session = {NO_SESSION}, place NOT IN (SELECT text FROM"
        " memory_files), session NOT IN (SELECT session FROM transcripts))"
    )
    unused = "FROM passages AS p WHERE NOT EXISTS (SELECT 1 FROM said WHERE passage = p.passage)"
    if not (going := [number for (number,) in db.execute(f"SELECT passage {unused}")]):
        return
    db.execute(f"DELETE {unused}")
    # To delete a text, FTS5 needs its words, and only its own lists still have them.
    db.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.uses_of_words"
        " USING fts5vocab (main, words, instance)"
    )
    # A session's passages are numbered close together, and a range is quicker to test than a set.
    found = db.execute(
        "SELECT doc, group_concat(term, ' ') FROM uses_of_words"
        " WHERE doc BETWEEN ? AND ? AND doc IN (SELECT value FROM json_each(?)) GROUP BY doc",
        (min(going), max(going), json.dumps(going)),
    )
    texts = dict.fromkeys(sorted(going), "") | dict(found)
    db.executemany("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", texts.items())
    db.execute("INSERT INTO words (words) VALUES ('optimize')")
