"""The folders that hold agents' memory stores. The ledger keeps them, since worktrees go."""

import os
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from gauged.core import clock
from gauged.core.text import clean
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import AGENT_STORES, Ledger
from gauged.evidence.scan import is_safe_to_follow
from gauged.harnesses import registry
from gauged.system import paths


class Parent(Struct, frozen=True):
    """A folder with a store for each agent in it."""

    path: str
    project: str | None = None
    """None in a config folder, whose stores serve every project."""


_PARENTS = Journal(AGENT_STORES, Parent)


def parents(ledger: Ledger) -> dict[str, set[str]]:
    """Each with the projects that it belongs to. One in a config folder belongs to none."""
    found: dict[str, set[str | None]] = defaultdict(set)
    for entry in _PARENTS.entries(ledger):
        found[entry.body.path].add(entry.body.project)
    return {path: set() if None in its else set(filter(None, its)) for path, its in found.items()}


def project_by_parent(ledger: Ledger) -> dict[str, str | None]:
    """None for one that several projects, or all, share."""
    return {path: min(its) if len(its) == 1 else None for path, its in parents(ledger).items()}


def discover(ledger: Ledger) -> None:
    """Look in each config folder, and wherever a session began."""
    in_roots = (its.memory.agent_parent_in_root(root) for root, its in ledger.harnesses().items())
    _remember(ledger, [Parent(clean(path)) for path in in_roots if path])
    projects = ledger.projects()
    discover_in(ledger, {*projects.items(), *((one, one) for one in projects.values())})


def discover_in(ledger: Ledger, worked: Iterable[tuple[str, str]]) -> bool:
    """Look in working folders, each given with its project. Return whether a parent was new."""
    inside = registry.default().memory.agent_parents_in
    local = sorted(pair for pair in worked if paths.is_local(pair[0]))
    return _remember(ledger, [Parent(one, its) for cwd, its in local for one in inside(cwd)])


def remember(ledger: Ledger, path: str, project: str | None) -> None:
    """One that is not on this disk."""
    if Parent(path, project) not in (entry.body for entry in _PARENTS.entries(ledger)):
        _PARENTS.add(ledger, clock.now_ms(), Parent(path, project))


def _remember(ledger: Ledger, possible: list[Parent]) -> bool:
    there = [one for one in possible if os.path.isdir(one.path)]
    known = {entry.body for entry in _PARENTS.entries(ledger)} if there else set()
    unknown = [one for one in there if one not in known and is_safe_to_follow(one.path)]
    # A folder that is reached by two paths is archived once.
    names = {os.path.realpath(one.path): one.path for one in known} if unknown else {}
    count = len(known)
    for one in unknown:
        named = Parent(names.setdefault(os.path.realpath(one.path), one.path), one.project)
        if named not in known:
            known.add(_PARENTS.add(ledger, clock.now_ms(), named).body)
    return len(known) > count
