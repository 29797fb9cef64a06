"""Which archived files a scan reads, and its matches as hits."""

import contextlib
import functools
import os
from collections import defaultdict
from typing import NamedTuple

from gauged.core import machines
from gauged.core.errors import GaugedError
from gauged.core.steps import place_of
from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.evidence.catalog import File
from gauged.harnesses.protocol import Role
from gauged.index.queries.history import memory_folder_by_file
from gauged.index.queries.hits import PER_SESSION, Found, Hit, Searched, varied
from gauged.index.queries.scan import Job, Scanner, Spotted
from gauged.index.store import session_id
from gauged.system.workers import Workers

_FILES_PER_BATCH = 256
_WHERE = {Role.MEMORY: "memory", Role.CLAIMED: "plan", Role.SIDE_FILE: "tool_result"}


class _Owner(NamedTuple):
    """A session, or a file of none."""

    ended_ms: int
    session: str | None
    project: str | None
    title: str | None
    machine: str | None


def scan(searched: Searched, typed: str, limit: int, *, is_regex: bool) -> Found:
    """The latest session comes first."""
    archive, trees = searched.stores.archive, searched.stores.trees
    most = searched.per_session and 3 * PER_SESSION
    scanner = Scanner(typed, is_regex, archive.folder, searched.filter.window, most)
    if scanner.pattern.search("") and scanner.pattern.search("\0"):
        raise GaugedError(f"{typed!r} matches an empty text, and so would find everything.")
    owners = _owners(searched)
    harness_in = functools.cache(lambda tree: trees.harness_in(tree).name)
    held = archive.catalog.hashes()
    jobs = (
        Job(
            harness_in(file.tree) if is_transcript else None,
            file.path,
            file.generation,
            held[file.id],
        )
        for file, (_, is_transcript) in owners.items()
    )
    spotted: dict[_Owner, list[tuple[File, Spotted]]] = defaultdict(list)
    unreadable, total = 0, sum(file.size for file in owners)
    with contextlib.closing(Workers()) as workers:
        results = workers.map(
            scanner,
            jobs,
            total_bytes=total * (8 if is_regex else 0.25),
            bytes_of=lambda job: job.segments[-1][1] / 8,
            per_batch=_FILES_PER_BATCH,
        )
        for (file, (owner, _)), result in zip(owners.items(), results, strict=True):
            unreadable += result.is_damaged
            for one in result.spotted:
                spotted[owner].append((file, one))
    shown = sorted(spotted, key=lambda owner: (-owner.ended_ms, owner.session or owner.title or ""))
    rows = [hit for owner in shown[:limit] for hit in _hits(searched, owner, spotted[owner])]
    sessions = sum(owner.session is not None for owner in spotted)
    return Found(rows, sessions, len(spotted) - sessions, searched.count(), unreadable)


def _owners(searched: Searched) -> dict[File, tuple[_Owner, bool]]:
    """The files to read, each with whether it is a transcript."""
    trees, db = searched.stores.trees, searched.db
    query = (
        f"SELECT ifnull(ended_ms, 0), name, project, title, machine FROM {searched.sessions}"
        " WHERE evidence NOT NULL"
    )
    sessions = {row[1]: _Owner(*row) for row in searched.rows(query)}
    names = dict(db.execute("SELECT file, owner FROM sources WHERE owner NOT NULL"))
    transcripts = {file for (file,) in db.execute("SELECT file FROM transcripts")}
    folders = memory_folder_by_file(db)
    found, loose = {}, dict[str, _Owner]()
    for file in reversed(searched.stores.archive.catalog.files()):
        name = names.get(file.id) or trees.classify(file.tree, file.path).session
        if name in sessions:
            found[file] = sessions[name], file.id in transcripts
        elif not name or searched.sessions == "sessions":
            project = searched.project_of(folders[file.id]) if file.id in folders else None
            if searched.has_file(file.path, project, at_ms := file.mtime_ns // 10**6):
                title, machine = os.path.basename(clean(file.path)), machines.machine_of(file.path)
                owner = loose.setdefault(file.path, _Owner(at_ms, None, project, title, machine))
                found[file] = owner, file.id in transcripts
    return found


def _hits(searched: Searched, owner: _Owner, spotted: list[tuple[File, Spotted]]) -> list[Hit]:
    trees, hits = searched.stores.trees, dict[str, Hit]()
    for file, (line, where, at_ms, snippet) in sorted(
        spotted, key=lambda one: one[1].at_ms is None
    ):
        role = trees.role(file)
        is_apart = role is Role.SIDE_FILE and trees.harness_in(file.tree).lies_apart(file.tree)
        where = where if is_apart else _WHERE.get(role, where)  # noqa: PLW2901
        at = moment_of(
            at_ms or (role is Role.TRANSCRIPT and owner.ended_ms) or file.mtime_ns // 10**6
        )
        hit = Hit(
            owner.session, at, owner.project, owner.title, where, *snippet, clean(file.path), line
        )
        hit.machine = owner.machine
        if role is Role.MEMORY:
            hit.generation, hit.state = file.generation, searched.state_of(file)
        hits.setdefault(snippet.text, hit)
        if role is Role.TRANSCRIPT and hits[snippet.text] is hit:
            hit.place = _place(searched, owner, file, line)
    return varied(
        hits.values(), lambda hit: hit.where, searched.per_session if owner.session else 1
    )


def _place(searched: Searched, owner: _Owner, file: File, line: int) -> int | None:
    query = "SELECT number FROM transcripts WHERE session = ? AND file = ?"
    numbers = searched.db.execute(query, (session_id(owner.session or ""), file.id))
    return next((place_of(number, line) for (number,) in numbers), None)
