"""A search's hits, for a terminal and for the dashboard."""

import itertools
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.output import Style
from gauged.core.text import printable, width_of
from gauged.index.queries.hits import Found, Hit, Searched
from gauged.index.queries.search import search
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.parsing.search_terms import Query
from gauged.report.text import Page

WORDS, EXACT, REGEX = "words", "exact", "regex"
_METHODS = {
    WORDS: (
        "Searched: titles, prompts, replies, tool inputs and memories, ignoring case and "
        "punctuation. Best match first."
    ),
    EXACT: "Scanned: all that is archived, for exactly this text. Latest first.",
    REGEX: "Scanned: all that is archived, for this regular expression. Latest first.",
}
_OUTDATED = {"replaced": "an earlier version", "deleted": "since deleted"}
_LABEL_WIDTH = 14


class Results(NamedTuple):
    how: str
    found: Found

    @property
    def method(self) -> str:
        return _METHODS[self.how]

    def groups(self) -> list[list[Hit]]:
        """The hits of each session or file."""
        grouped = itertools.groupby(self.found.rows, lambda hit: hit.session or hit.file)
        return [list(hits) for _, hits in grouped]

    def first(self, groups: int) -> "Results":
        rows = [hit for hits in self.groups()[:groups] for hit in hits]
        return self._replace(found=self.found._replace(rows=rows))

    def summary(self) -> str:
        found, shown = self.found, len(self.groups())
        sessions, noun = words.count(found.out_of, "session"), ("memory", "memories")
        if self.how != WORDS:
            noun = ("memory or other file", "memories and other files")
        files = words.count(found.files, *noun)
        if found.sessions:
            said = (
                f"Found in {found.sessions:,} of {sessions}{f' and {files}' * bool(found.files)}."
            )
        elif found.files:
            said = f"Found in {files}, and in none of {sessions}."
        else:
            said = f"Not found in {sessions}, nor in a memory."
        if shown < found.sessions + found.files:
            said += f" Shown: the first {shown:,}."
        if found.unreadable:
            said += f" Damage hides a part of {words.count(found.unreadable, 'file')}."
        return said


def results(synced: Synced, wanted: Filter, typed: str, how: str, limit: int) -> Results:
    """A query with no letter or digit has no words, and so is scanned for."""
    if not (typed.strip() if how == WORDS else typed):
        raise GaugedError("Say what to search for.")
    searched = Searched(synced, wanted)
    if how == WORDS and (query := Query(typed)).terms:
        return Results(how, search(searched, query, limit))
    from gauged.index.queries.scan_hits import scan

    return Results(
        REGEX if how == REGEX else EXACT, scan(searched, typed, limit, is_regex=how == REGEX)
    )


def about(hit: Hit, between: str = " · ") -> str:
    project = hit.project and words.last_part(hit.project)
    said = words.minute(hit.at), project, hit.machine and f"on {hit.machine}"
    return between.join(filter(None, (*said, _OUTDATED.get(hit.state or ""))))


def label(hit: Hit) -> str:
    return hit.where.replace("_", " ")


def as_text(results: Results, page: Page, *, explain: bool) -> Iterator[str]:
    for hits in results.groups():
        first = hits[0]
        name = words.session_id(first.session) if first.session else label(first)
        title = (first.title or "") if first.session else words.path(first.file)
        if page.width and first.session:
            title = words.clipped(title, max(12, page.width - len(name + about(first, "  ")) - 4))
        parts: list[tuple[str, Style | None]] = [
            (name, "label"),
            (about(first, "  "), None),
            (title, "bold"),
        ]
        yield "  ".join(page.styled(printable(text), style) for text, style in parts if text)
        for hit in hits:
            lead = page.styled(f"  {label(hit)}".ljust(_LABEL_WIDTH), "dim")
            yield lead + _snippet(hit, page)
        yield ""
    found, hints = results.found, []
    if len(results.groups()) < found.sessions + found.files:
        hints.append("For more, add --limit N.")
    if results.how == WORDS:
        hints.append("For tool results too, or a part of a word, add --exact.")
    yield from page.wrap(results.summary())
    yield from (
        page.styled(line, "dim") for line in page.wrap(" ".join([results.method] * explain + hints))
    )
    if session := next((hit.session for hit in found.rows if hit.session), None):
        yield printable(f"To read one, run: gauged session {words.session_id(session)}")
    if old := next((hit for hit in found.rows if hit.state in _OUTDATED), None):
        which = f"--file {shlex.quote(old.file or '')} --generation {old.generation}"
        yield printable(f"To get that memory's text, run: gauged archive restore {which} --to DIR")


def _snippet(hit: Hit, page: Page) -> str:
    """On a terminal it is one line, with the match in sight."""
    before, match, after = map(printable, hit.snippet.partition(hit.match or hit.snippet or " "))
    room = page.width - _LABEL_WIDTH if page.width else 10**6
    while len(before) > 12 and width_of(before + match) > room * 2 // 3:
        before = "…" + before[2:]
    while len(after) > 1 and width_of(before + match + after) > room:
        after = after[:-2] + "…"
    return before + page.styled(match, "alert" if hit.match else None) + after
