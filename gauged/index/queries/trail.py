"""From a row of the index back to the transcript line that it came from, out of the archive."""

import contextlib
import itertools
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from gauged.core import machines
from gauged.core.privacy import Own
from gauged.core.steps import file_and_line
from gauged.core.text import clean, decode
from gauged.core.window import moment_of
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.harnesses.reader import Excerpt

_SHOWN_CHARS = 240
_AROUND_CHARS = 30
_END_WORDS = 3

Pick = Callable[[list[Excerpt]], str | None]


class Spot(NamedTuple):
    at_ms: int | None
    session: int
    place: int


class Line(Struct):
    at: datetime | None
    session: str
    evidence: Own
    """`transcript`; `archive` if only the archive has it now; `hooks` for an event or snapshot."""
    file: str | None = None
    line: int | None = None
    says: str | None = None
    title: str | None = None
    """That of the session."""
    place: int | None = None
    """The file and line as one number, which the dashboard's address of a line takes."""


def address_of(line: Line | None) -> tuple[str, int]:
    """Its session and place, for a link in the dashboard. With no line, there is no session."""
    return (line.session, line.place or 0) if line else ("", 0)


class Trail:
    """Lines are handed out blank, and `fill` then reads each file once."""

    def __init__(self, db: sqlite3.Connection, stores: Stores) -> None:
        self._db, self._archive, self._trees = db, stores.archive, stores.trees
        self._wanted: dict[File, dict[int, list[tuple[Line, Pick]]]] = defaultdict(dict)

    def line(self, spot: Spot, pick: Pick | None = None) -> Line:
        """Without `pick` it says only where the line is."""
        number, line = file_and_line(spot.place)
        name, title, file_id = self._db.execute(
            "SELECT name, title,"
            " (SELECT file FROM transcripts WHERE session = s.session AND number = ?)"
            " FROM sessions s WHERE session = ?",
            (number, spot.session),
        ).fetchone()
        catalog = self._archive.catalog
        file = None if file_id is None else catalog.file(file_id)
        if file is None:
            return Line(moment_of(spot.at_ms), name, "hooks", title=title)
        is_there = (
            catalog.is_present(file.path)
            and not machines.is_imported(file.path)
            and catalog.latest(file.path) == file
        )
        evidence = "transcript" if is_there else "archive"
        found = Line(
            moment_of(spot.at_ms), name, evidence, clean(file.path), line, None, title, spot.place
        )
        if pick:
            self._wanted[file].setdefault(line, []).append((found, pick))
        return found

    def fill(self) -> None:
        for file, wanted in self._wanted.items():
            with contextlib.suppress(DamagedError):
                harness = self._trees.harness_in(file.tree)
                lines = harness.lines(self._archive.read(file))
                for number, data in enumerate(itertools.islice(lines, max(wanted)), 1):
                    for line, pick in wanted.get(number, ()) if data else ():
                        found = list(harness.reader("").excerpts(data or b""))
                        line.says = pick(found or [Excerpt((), decode(data or b""))])


def about(*names: str | None) -> Pick:
    """The part of a line that concerns one of these names."""
    sought = set(filter(None, names))

    def pick(found: list[Excerpt]) -> str | None:
        named = [one for one in found if not sought.isdisjoint(one.about)]
        named += [one for one in found if any(name in one.text for name in sought)]
        return next((_shortened(one.text) for one in (*named, *found)), None)

    return pick


def whole(found: list[Excerpt]) -> str:
    """All that a line says. A call's summary has all of its texts."""
    calls = [one for one in found if one.is_summary]
    return "\n\n".join(one.text for one in calls or found)


def holding(words: Sequence[str]) -> Pick:
    """The stretch of a line that these words of a fingerprint were made from."""

    def pick(found: list[Excerpt]) -> str | None:
        plain = (stretch(one.text, words) for one in found if not one.is_summary)
        return next(filter(None, plain), " ".join(words))

    return pick


def stretch(text: str, words: Sequence[str]) -> str | None:
    """As it was written, with its case and markup, and a little of its line on either side."""
    first, last = (
        re.compile(r"[\W_]*(?:\d+[\W_]+)?".join(map(re.escape, part)), re.IGNORECASE)
        for part in (words[:_END_WORDS], words[-_END_WORDS:])
    )
    least = len("".join(words[:-_END_WORDS]))
    spans = [
        (end.end() - start.start(), start.start(), end.end())
        for start in first.finditer(text)
        if (end := last.search(text, start.start() + least))
    ]
    if not spans:
        return None
    _, begin, finish = min(spans)
    before, after = text[:begin].rpartition("\n")[2], text[finish:].partition("\n")[0]
    if len(before) > _AROUND_CHARS:
        before = "…" + before[-_AROUND_CHARS:].partition(" ")[2]
    if len(after) > _AROUND_CHARS:
        after = after[:_AROUND_CHARS].rpartition(" ")[0] + "…"
    return " ".join(f"{before}{text[begin:finish]}{after}".split())


def _shortened(text: str) -> str:
    said = " ".join(text[: 4 * _SHOWN_CHARS].split())
    return said if len(said) <= _SHOWN_CHARS else f"{said[:_SHOWN_CHARS]}…"
