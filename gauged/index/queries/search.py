"""Finding words and phrases through the full-text index."""

import json
import os
from collections import defaultdict
from typing import Any, NamedTuple

from gauged.core import machines
from gauged.core.text import clean
from gauged.core.window import Window, moment_of
from gauged.harnesses.reader import Excerpt
from gauged.index import store
from gauged.index.fulltext import NO_SESSION, Part
from gauged.index.queries.hits import Found, Hit, Searched, varied
from gauged.index.queries.trail import Spot, Trail
from gauged.parsing.search_terms import Query, Snippet, folded

# BM25 is below zero, and lower is better. What a person wrote says most about a session.
_SCORE = f"score * iif(part IN ({Part.PROMPT}, {Part.MEMORY}), 1.5, 1) - bonus"
_PHRASE_BONUS, _TITLE_BONUS = 1e6, 1e3


class _Match(NamedTuple):
    session: int
    place: int
    part: int
    at_s: int | None


def search(searched: Searched, query: Query, limit: int) -> Found:
    """The whole query as a phrase comes first, then the better match, then the later session."""
    db = searched.db
    db.execute(
        "CREATE TEMP TABLE IF NOT EXISTS matches (passage INTEGER PRIMARY KEY, score, bonus)"
    )
    db.execute("DELETE FROM matches")
    for bonus, expression in zip((_PHRASE_BONUS, 0), query.expressions(), strict=False):
        insert = "INSERT OR IGNORE INTO matches SELECT rowid, rank, ? FROM words (?)"
        db.execute(insert, (bonus, expression))
    source = f"matches m CROSS JOIN said ON said.passage = +m.passage WHERE session != {NO_SESSION}"
    if searched.filter.window != Window():
        source += " AND ifnull(at_s * 1000, -1) BETWEEN :since AND :until"
    best = searched.rows(
        f"SELECT best, -ifnull(ended_ms, 0), session FROM (SELECT session, min({_SCORE}) AS best"
        f" FROM {source} GROUP BY 1) CROSS JOIN {searched.sessions} USING (session)"
        " WHERE evidence NOT NULL"
    )
    ranked, memories = {row[2]: tuple(row) for row in best}, _memories(searched)
    _rank_titles(searched, query, ranked)
    shown = sorted([*ranked.values(), *memories], key=lambda one: (*one[:2], str(one[2])))[:limit]
    sessions = [one[2] for one in shown if isinstance(one[2], int)]
    by_session = _session_hits(searched, query, source, sessions)
    rows = [
        hit
        for _, _, found, *more in shown
        for hit in (
            by_session[found]
            if isinstance(found, int)
            else [_memory_hit(searched, query, found, *more)]
        )
    ]
    return Found(rows, len(ranked), len(memories), searched.count())


def _rank_titles(searched: Searched, query: Query, ranked: dict[int, tuple[Any, ...]]) -> None:
    """A title can change, so it is not in the full-text index."""
    longest = max((word for words in query.terms for word in words), key=len)
    for session, title, ended_ms in searched.rows(
        f"SELECT session, title, ifnull(ended_ms, 0) FROM {searched.sessions}"
        " WHERE (title LIKE :word OR length(title) < length(CAST(title AS BLOB)))"
        " AND is_named AND evidence NOT NULL",
        word=f"%{folded(longest)}%",
    ):
        if (session in ranked or searched.is_in_window(ended_ms)) and query.is_in(title):
            score = ranked.get(session, (0,))[0]
            score = min(score, -_PHRASE_BONUS * query.is_in(title, as_phrase=True))
            ranked[session] = score - _TITLE_BONUS, -ended_ms, session


def _session_hits(
    searched: Searched, query: Query, source: str, sessions: list[int]
) -> dict[int, list[Hit]]:
    matches = defaultdict(list)
    for row in searched.rows(
        f"SELECT session, place, part, at_s FROM {source} AND +session IN"
        f" (SELECT value FROM json_each(:ids)) ORDER BY {_SCORE}, place",
        ids=json.dumps(sessions),
    ):
        matches[row[0]].append(_Match(*row))
    trail, found = Trail(searched.db, searched.stores), defaultdict(list)
    about = "SELECT name, ended_ms, project, title, machine FROM sessions WHERE session = ?"
    for session in sessions:
        name, ended_ms, project, title, machine = searched.db.execute(about, (session,)).fetchone()
        if not matches[session]:
            head = name, moment_of(ended_ms), project, title, "title"
            found[session].append(Hit(*head, *query.snippet([title]), None, machine=machine))
        for match in varied(matches[session], lambda one: one.part, searched.per_session):
            where = Part(match.part).name.lower()
            hit = Hit(None, None, project, None, where, "(Its line is damaged.)", "", None)

            def pick(said: list[Excerpt], hit: Hit = hit) -> str:
                hit.snippet, hit.match = _snippet(query, said, hit.where)
                return hit.snippet

            line = trail.line(Spot(match.at_s and match.at_s * 1000, session, match.place), pick)
            hit.session, hit.at, hit.title, hit.machine = line.session, line.at, line.title, machine
            hit.file, hit.line, hit.place = line.file, line.line, line.place
            found[session].append(hit)
    trail.fill()
    return found


def _snippet(query: Query, said: list[Excerpt], where: str) -> Snippet:
    """A call's summary is JSON, and so is only for a match in a path."""
    texts = [one.text for one in sorted(said, key=lambda one: one.is_summary)]
    paths = [name for one in said if one.is_summary for name in one.about[1:] if name]
    return query.snippet([*paths, *texts] if where == "tool_input" else texts)


def _memories(searched: Searched) -> list[tuple[float, int, str, int, str | None, int]]:
    """For each memory, its latest version that matches: score, order, path, text, project, file."""
    found = {}
    for score, at_ms, name, folder, text, file in searched.db.execute(
        f"SELECT {_SCORE}, at_ms, name, folder, text, file FROM matches m CROSS JOIN said s"
        f" ON s.passage = +m.passage AND session = {NO_SESSION}"
        " CROSS JOIN memory_files ON text = place ORDER BY at_ms, generation"
    ):
        if searched.has_file(name, project := searched.project_of(folder), at_ms):
            found[name] = score, -at_ms, name, text, project, file
    return list(found.values())


def _memory_hit(
    searched: Searched, query: Query, path: str, text: int, project: str | None, file_id: int
) -> Hit:
    snippet = query.snippet([store.text(searched.db, text)])
    about = None, project, os.path.basename(path), "memory"
    hit = Hit(None, *about, *snippet, clean(path), machine=machines.machine_of(path))
    if file := searched.stores.archive.catalog.file(file_id):
        hit.at, hit.generation = moment_of(file.mtime_ns // 10**6), file.generation
        hit.state = searched.state_of(file)
    return hit
