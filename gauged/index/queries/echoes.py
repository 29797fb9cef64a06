"""The sections of instruction files whose words a session wrote."""

import functools
from collections.abc import Mapping

from gauged.index.build import sources
from gauged.index.build.writings import writings_of
from gauged.index.queries.trail import Spot
from gauged.index.queries.view import View
from gauged.index.reuse.sections import SectionWords
from gauged.index.scope import IN_WINDOW, Scope
from gauged.index.tracking import tracking_of
from gauged.parsing import fingerprint

Echoes = dict[tuple[str, str], Spot]
"""The first, by the file's path and the section's name."""
_words_of = functools.lru_cache(maxsize=32)(SectionWords)


def echoes_in(scope: Scope, session: int) -> Echoes:
    query = "SELECT name, section, at_ms, place FROM section_echoes WHERE session = :id"
    rows = scope.rows(f"{query} AND {IN_WINDOW}", id=session)
    return {(name, section): Spot(at_ms, session, place) for name, section, at_ms, place in rows}


def echoes_from_archive(view: View, session: int, texts: Mapping[str, str]) -> Echoes:
    """For texts that are on no record, which the index therefore never sought."""
    found: Echoes = {}
    if not texts:
        return found
    name, tracking = view.scope.sessions[session].name, tracking_of(view.stores)
    written = writings_of(sources.evidence_of(view.db, view.stores, tracking, name, [], {}, None))
    for writing in (*written.settled, *written.provisional):
        words = fingerprint.normal(writing.text).split() if view.scope.holds(writing.at_ms) else []
        for path in texts.keys() - written.changed:
            for section in _words_of(texts[path]).echoed_in(words):
                found.setdefault((path, section), Spot(writing.at_ms, session, writing.place))
    return found
