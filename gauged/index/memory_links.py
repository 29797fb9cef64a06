"""The other paths that lead to archived memories. The ledger keeps them, since links go."""

import os
import sqlite3

from msgspec import Struct

from gauged.core import clock
from gauged.core.text import clean
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.memory import Alias


class _Link(Struct, frozen=True, order=True):
    path: str
    """A memory folder, or a folder or file inside one, as it is archived."""
    real: str
    """Where it led. It equals `path` to fix a name: a link's target, or a Windows spelling."""


_LINKS = Journal("memory_link", _Link)


def remember(db: sqlite3.Connection, ledger: Ledger) -> None:
    """Look for links on the way to each memory file in the index."""
    files = db.execute("SELECT DISTINCT folder, name FROM memory_files").fetchall()
    folders = {folder for folder, _ in files}
    inner = {path for folder, name in files for path in _paths_down_to(folder, name)}
    found = set()
    for path in folders | set(filter(os.path.islink, inner)):
        real = clean(os.path.realpath(path))
        if real != path or any(one.memory.ignores_case(path) for one in registry.every()):
            found.add(_Link(path, real))
        if real != path and (real in folders or real in inner):
            found.add(_Link(real, real))
    for link in sorted(found - {entry.body for entry in _LINKS.entries(ledger)}):
        _LINKS.add(ledger, clock.now_ms(), link)


def targets(ledger: Ledger) -> list[tuple[str, str]]:
    """Each archived path that was ever seen to lead elsewhere, and where to."""
    links = (entry.body for entry in _LINKS.entries(ledger))
    return [(link.path, link.real) for link in links if link.path != link.real]


def aliases(ledger: Ledger) -> tuple[Alias, ...]:
    """Longest path first. Links to one place all go by one path, if possible one that exists."""
    links = [entry.body for entry in _LINKS.entries(ledger)]
    links.sort(key=lambda link: (link.path != link.real, not os.path.exists(link.path)))
    names: dict[str, str] = {}
    for link in links:
        name = names.setdefault(link.real, link.path)
        # One that has since become a folder of its own holds other memories.
        if not os.path.exists(link.path) or clean(os.path.realpath(link.path)) == link.real:
            names[link.path] = name
    return tuple(Alias(other, names[other]) for other in sorted(names, key=len, reverse=True))


def _paths_down_to(folder: str, name: str) -> list[str]:
    """The file, and each folder between it and its memory folder."""
    parts = name.removeprefix(f"{folder}/").split("/")
    return ["/".join([folder, *parts[: n + 1]]) for n in range(len(parts))]
