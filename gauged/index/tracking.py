"""The memory folders, their links and the servers that the index tracks."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from gauged.core import clock, items
from gauged.core.text import clean
from gauged.evidence import agent_stores, repositories
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.memory import Alias, Subjects
from gauged.harnesses.protocol import Harness
from gauged.system import paths

_WRITES = re.compile(
    "add|append|create|insert|put|remember|retain|save|set|store|update|upsert|write"
)
_RETRIEVES = re.compile(r"fetch|find|get|list|look(up)?|open|query|read|recall|retrieve|search")
_WORDS = re.compile(r"[A-Z]?[a-z]+")


class _Link(Struct, frozen=True, order=True, omit_defaults=True):
    """Another path to archived memories. The ledger keeps it, since links go."""

    path: str
    """A memory folder, or a folder or file inside one, as it is archived."""
    real: str
    """Where it led. It equals `path` to fix a name: a link's target, or a Windows spelling."""
    is_copy: bool = False
    """It is no link, but the same memory on another machine or in an earlier home."""


_LINKS = Journal("memory_link", _Link)


class Tracking(NamedTuple):
    memory_folders: tuple[str, ...]
    stores: tuple[str, ...]
    """MCP servers that hold memories, spelled as in tool names."""
    write_tools: tuple[str, ...]
    retrieval_tools: tuple[str, ...]
    memory_aliases: tuple[Alias, ...]
    owners: tuple[tuple[str, str], ...] = ()
    """Each memory folder, with a project or tree that uses it."""
    follows_agents: bool = True
    """Agents' stores count as memory folders."""
    joined: tuple[tuple[tuple[str, str], str], ...] = ()
    """By machine and path, the imported projects that go by another path here."""

    def subjects(self, tree: str | None, harness: Harness | None = None) -> Subjects:
        rules = (harness or registry.default()).memory
        aliases = self.memory_aliases
        if not self.follows_agents:
            aliases = tuple(one for one in aliases if not _is_of_agent(one.name, self))
        return Subjects(rules, tree, self.memory_folders, aliases, self.follows_agents)

    def store_action(self, tool: str) -> str | None:
        """`write` or `retrieve`: as configured, or else by the first verb in the tool's name."""
        if not self.stores or items.server_of(tool) not in self.stores:
            return None
        name = tool.split("__", 2)[-1]
        if name in self.write_tools or name in self.retrieval_tools:
            return "write" if name in self.write_tools else "retrieve"
        for word in map(str.lower, _WORDS.findall(name)):
            if word in ("clear", "delete", "forget", "remove"):
                break
            if _WRITES.fullmatch(word) or _RETRIEVES.fullmatch(word):
                return "write" if _WRITES.fullmatch(word) else "retrieve"
        return None


def tracking_of(stores: Stores) -> Tracking:
    memory = stores.settings.memory
    return Tracking(
        tuple(stores.ledger.memory_folders()),
        tuple(map(items.server_id, memory.stores)),
        tuple(memory.write_tools),
        tuple(memory.retrieval_tools),
        _aliases(stores.ledger),
        tuple(stores.ledger.memory_folder_owners()),
        joined=tuple(repositories.joined(stores.ledger).items()),
    )


def _is_of_agent(path: str, tracking: Tracking) -> bool:
    """Is this an agent's store or something in one, and no folder that a setting chose?"""
    is_store = registry.default().memory.is_agent_store
    above = [path, *map(str, PurePosixPath(path).parents)]
    return any(map(is_store, above)) and set(above).isdisjoint(tracking.memory_folders)


def remember_store_links(ledger: Ledger, folders: Iterable[str]) -> None:
    """A session names a store by the config folder as it was given, which can be a link."""
    is_store, found = registry.default().memory.is_agent_store, set()
    archived = agent_stores.parents(ledger)
    for folder in filter(is_store, filter(paths.is_local, folders)):
        parent, name = os.path.split(folder)
        real = clean(os.path.realpath(parent))
        if real != parent and real in archived and parent not in archived:
            target = clean(os.path.realpath(folder))
            found |= {_Link(folder, target), _Link(f"{real}/{name}", target)}
    # The archived path comes first, and so gives the name.
    _add_links(ledger, sorted(found, key=lambda one: os.path.dirname(one.path) not in archived))


def remember_links(db: sqlite3.Connection, ledger: Ledger) -> None:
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
    _add_links(ledger, sorted(found))


def remember_copy(ledger: Ledger, copy: str, own: str) -> None:
    """A memory or a memory folder from elsewhere is to go by the path of this one."""
    _add_links(ledger, [_Link(own, own), _Link(copy, own, is_copy=True)])


def import_links(source: Ledger, ledger: Ledger, held_as: Callable[[str], str]) -> None:
    links = (entry.body for entry in _LINKS.entries(source) if not entry.body.is_copy)
    _add_links(ledger, [_Link(held_as(one.path), held_as(one.real)) for one in links])


def _add_links(ledger: Ledger, links: list[_Link]) -> None:
    known = {entry.body for entry in _LINKS.entries(ledger)} if links else set()
    for link in links:
        if link not in known:
            _LINKS.add(ledger, clock.now_ms(), link)


def link_targets(ledger: Ledger) -> list[tuple[str, str]]:
    """Each archived path that was ever seen to lead elsewhere, and where to."""
    links = (entry.body for entry in _LINKS.entries(ledger))
    return [(link.path, link.real) for link in links if link.path != link.real and not link.is_copy]


def _aliases(ledger: Ledger) -> tuple[Alias, ...]:
    """Longest path first. Links to one place all go by one path, if possible one that exists."""
    links = [entry.body for entry in _LINKS.entries(ledger)]
    links.sort(key=lambda link: (link.path != link.real, not os.path.exists(link.path)))
    # A session's own folder keeps its name if an agent shares it.
    links.sort(key=lambda link: registry.default().memory.is_agent_store(link.path))
    names: dict[str, str] = {}
    for link in sorted(links, key=lambda link: link.is_copy):
        name = names.setdefault(link.real, link.path)
        # One that has since become a folder of its own holds other memories.
        is_as_it_was = link.is_copy or not os.path.exists(link.path)
        if is_as_it_was or clean(os.path.realpath(link.path)) == link.real:
            names[link.path] = name
    return tuple(Alias(other, names[other]) for other in sorted(names, key=len, reverse=True))


def _paths_down_to(folder: str, name: str) -> list[str]:
    """The file, and each folder between it and its memory folder."""
    parts = name.removeprefix(f"{folder}/").split("/")
    return ["/".join([folder, *parts[: n + 1]]) for n in range(len(parts))]
