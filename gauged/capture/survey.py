"""Which source files the archive has yet to see."""

import os
import time
from typing import NamedTuple

from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import SourceFilter
from gauged.core import machines
from gauged.core.text import key_of
from gauged.evidence.copying import Source
from gauged.evidence.places import Places
from gauged.evidence.scan import scan, scan_path
from gauged.evidence.stores import Stores


class State(NamedTuple):
    hash: int
    """Of the file's signature, and of the rules for what stays out."""
    mtime_ns: int
    size: int


class Survey(NamedTuple):
    """How the disk differs from the catalog."""

    changed: list[Source]
    """Oldest first, because the harness will delete that first."""
    gone: list[str]
    problems: dict[str, str]
    states: dict[str, State]
    """Of the changed sources."""
    skipped: set[int]
    links: list[tuple[str, str]]
    """The tree and path of each symbolic link. A watcher sees nothing behind one."""


class Watched(NamedTuple):
    """What a running daemon vouches for."""

    trees: list[str]
    to_check: list[tuple[str, str]]
    """The tree and path of whatever in them may have changed and not be archived yet."""


def survey(stores: Stores, watched: Watched | None = None) -> Survey:
    catalog, trees = stores.archive.catalog, stores.trees.all()
    found, skipped = Survey([], [], {}, {}, set(), []), catalog.skipped()
    scanned, known = [], dict[str, int | None]()
    for tree in trees:
        if not (watched and tree in watched.trees):
            links: list[str] = []
            scanned.append((tree, scan(tree, found.problems, links)))
            found.links.extend((tree, link) for link in links)
            known |= catalog.signatures(tree) if watched else {}
    if watched:
        found.skipped.update(skipped)
        for tree, path in watched.to_check:
            scanned.append((tree, scan_path(path, found.problems)))
            known |= catalog.signatures(path)
    else:
        known = catalog.signatures()
    rules, changed, seen = Exclusions(stores.settings.archive.exclude).patterns, [], set()
    for tree, files in scanned:
        for path, its_signature, mtime_ns, size in files:
            # A memory folder can lie around another tree.
            if path in seen:
                continue
            seen.add(path)
            if known.pop(path, None) != its_signature and stores.trees.keeps(tree, path):
                state = key_of(path, its_signature, rules)
                if state in skipped:
                    found.skipped.add(state)
                else:
                    found.states[path] = State(state, mtime_ns, size)
                    changed.append((mtime_ns, Source(tree, path)))
    found.changed.extend(source for _, source in sorted(changed))
    ignored = stores.settings.archive.ignore_harnesses
    unseen = (machines.MARK, *found.problems)
    unseen += tuple(
        f"{root}/" for root, its in stores.ledger.harnesses().items() if its.name in ignored
    )
    if gone := [path for path in known if not path.startswith(unseen)]:
        found.gone.extend(set(gone) - _left_behind(stores))
    return found


def _left_behind(stores: Stores) -> set[str]:
    """The memories of an earlier home. Nobody deleted them, so a restore is to bring them back."""
    places = Places(stores)
    files = stores.trees.memory_files() if places.has_any else []
    return {file.path for file in files if places.is_elsewhere(file.tree)}


def backlog(stores: Stores) -> tuple[list[float], dict[str, str]]:
    """Look without archiving: each waiting file's age in seconds, and those that cannot be read."""
    found, ages = survey(stores), []
    for source in filter(SourceFilter(stores).admits, found.changed):
        held = stores.archive.catalog.latest(source.path)
        try:
            status = os.stat(source.path)
        except OSError:
            continue
        if not os.access(source.path, os.R_OK):
            found.problems[source.path] = "Permission denied"
        if not held or held.size != status.st_size:
            ages.append(max(0.0, time.time() - status.st_mtime))
    return ages, found.problems
