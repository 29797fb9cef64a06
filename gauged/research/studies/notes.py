"""The workspace tier: a project's own Markdown, as today's disk has it.

Notes are not archived, so a manifest keeps what the measures need to know of each.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from gauged.core.items import is_agent_index
from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.core.text import clean, decode, key_of
from gauged.evidence.stores import Stores
from gauged.parsing import frontmatter
from gauged.research import agent_stores
from gauged.system import git
from gauged.system.projects import notes_in

_ANCHOR = re.compile(r"^(type|lineage|scope|tags|summary)[ \t]*:", re.MULTILINE | re.IGNORECASE)
_MAX_BYTES = 4 << 20
_Paths = tuple[str, list[str]]


class Note(Struct, array_like=True):
    path: int
    project: int
    created_ms: int
    """0 where nothing dates it: it is then taken to have always been there."""
    anchors: int
    metadata_lines: int | None
    body_lines: int


class Lines(NamedTuple):
    """Those that are not blank."""

    metadata: int | None
    """None without frontmatter."""
    body: int


def lines_of(text: str) -> Lines:
    block, body = frontmatter.split(text)
    metadata, content = (sum(map(bool, map(str.strip, t.split("\n")))) for t in (block, body))
    return Lines(metadata if body != text else None, content)


def paths_in(db: Connection, stores: Stores, projects: list[str]) -> Iterator[_Paths]:
    """Each project's Markdown but for what is loaded or pointed to at boot. None stands twice."""
    kinds = (*INSTRUCTION_KINDS, Kind.AGENT)
    query = "SELECT kind, name, path FROM items WHERE path NOT NULL AND kind IN"
    loaded = db.execute(f"{query} ({','.join('?' * len(kinds))})", kinds)
    taken = {path for kind, name, path in loaded if not is_agent_index(kind, name)}
    subjects = agent_stores.tracking_without(stores).subjects(None)
    for project in projects:
        paths = [p for p in notes_in(project) if p not in taken and not subjects.of(p)]
        taken.update(paths)
        yield project, sorted(paths)


def listed(db: Connection, stores: Stores, projects: Iterable[str]) -> list[Note]:
    """Of two projects that hold a note, the inner one has it."""
    found: list[Note] = []
    for project, paths in paths_in(db, stores, sorted(set(projects), reverse=True)):
        added = _added_ms(project) if paths else {}
        for path in paths:
            found += _read(path, project, added.get(path, 0))
    return found


def _read(path: str, project: str, added_ms: int) -> Iterator[Note]:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                text = decode(file.read(_MAX_BYTES))
            anchors = {anchor.lower() for anchor in _ANCHOR.findall(frontmatter.split(text)[0])}
            created_ms = min(added_ms, os.stat(path).st_mtime_ns // 10**6)
            keys = key_of(clean(path)), key_of(project)
            yield Note(*keys, created_ms, len(anchors), *lines_of(text))


def _added_ms(project: str) -> dict[str, int]:
    """When git first had each note. A first commit dates nothing: its files are older than it."""
    if not os.path.exists(f"{project}/.git"):
        return {}
    adds = ["--root", "--diff-filter=A", "--no-renames", "--name-only", "--format=%x01%at %P", "-z"]
    # A repository's config can name a program for git to check signatures with.
    log = git.ask(project, "log", "--no-show-signature", *adds, "--no-follow", "--", "*.md") or b""
    added, at_ms = {}, 0
    for field in filter(None, log.split(b"\0")):
        if field.startswith(b"\x01"):
            seconds, _, parents = field[1:].partition(b" ")
            at_ms = int(seconds) * 1000 if parents and seconds.isdigit() else 0
        else:
            name = os.fsdecode(field).removeprefix("\n")
            added[f"{project}/{name}"] = at_ms
    return added
