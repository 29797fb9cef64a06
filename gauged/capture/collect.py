"""Deciding which source files the archive has yet to see, and archiving them."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import SourceFilter
from gauged.core.listener import Listener
from gauged.core.text import clean, key_of
from gauged.evidence.archive import Archive
from gauged.evidence.copying import Source
from gauged.evidence.scan import scan
from gauged.evidence.stores import Stores

_SHOWN_PROBLEMS = 5


class Survey(NamedTuple):
    """How the disk differs from the catalog."""

    changed: list[Source]
    """Oldest first, because the harness will delete that first."""
    gone: list[str]
    problems: dict[str, str]
    states: dict[str, int]
    """For each changed source, a hash of its state and of the rules for what stays out."""
    skipped: set[int]


def survey(stores: Stores) -> Survey:
    known, skipped = stores.archive.catalog.signatures(), stores.archive.catalog.skipped()
    found = Survey([], [], {}, {}, set())
    rules, changed = Exclusions(stores.settings.archive.exclude).patterns, []
    seen = set()
    for tree in stores.trees.all():
        for path, its_signature, mtime_ns in scan(tree, found.problems):
            # A memory folder can lie around another tree.
            if path in seen:
                continue
            seen.add(path)
            if known.pop(path, None) != its_signature and stores.trees.keeps(tree, path):
                state = key_of(path, its_signature, rules)
                if state in skipped:
                    found.skipped.add(state)
                else:
                    found.states[path] = state
                    changed.append((mtime_ns, Source(tree, path)))
    found.changed.extend(source for _, source in sorted(changed))
    found.gone.extend(path for path in known if not path.startswith(tuple(found.problems)))
    return found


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


def collect(stores: Stores, listener: Listener, unreadable: set[str] | None = None) -> int:
    """Scan every tree and archive what changed. Return how many files were checked.

    The paths that could not be read are added to `unreadable`.
    """
    with stores.ledger.db:
        for root, harness in stores.ledger.harnesses().items():
            if not harness.is_task(root) and (folder := harness.memory.configured_folder(root)):
                stores.ledger.remember_memory_folder(clean(folder), clean(harness.tree_of(root)))
    found, catalog = survey(stores), stores.archive.catalog
    _warn(found.problems, listener)
    turned_away, problems = keep(stores, found.changed, listener)
    if unreadable is not None:
        unreadable.update(found.problems, problems)
    if found.gone or turned_away:
        with stores.archive.writing():
            catalog.lost(path for path in found.gone if not os.path.exists(path))
            catalog.set_skipped(found.skipped | {found.states[path] for path in turned_away})
    return len(found.changed) - len(turned_away)


def keep(
    stores: Stores, sources: Sequence[Source], listener: Listener, *, quick: bool = False
) -> tuple[set[str], dict[str, str]]:
    """Archive the sources. Return those that must stay out, and those that could not be read."""
    archive, turned_away, problems = stores.archive, set[str](), {}
    sources = [source for source in sources if stores.trees.keeps(source.tree, source.path)]

    def admit(batch: list[Source]) -> list[Source]:
        allowed = SourceFilter(stores)
        turned_away.update(source.path for source in batch if not allowed.admits(source))
        return [source for source in batch if source.path not in turned_away]

    if sources:
        if archive.catalog.is_bare() and not stores.ledger.tombstones():
            listener.notice(what_is_kept(stores))
        with listener.progress("Archiving", len(sources)) as advance:
            problems = archive.add(sources, admit=admit, quick=quick, advance=advance)
        _warn(problems, listener)
    return turned_away, problems


def what_is_kept(stores: Stores) -> str:
    places = [*stores.trees.places(stores.ledger.roots()), *stores.ledger.memory_folders()]
    return (
        "gauged keeps a private copy of every transcript, tool result and memory file in "
        f"{', '.join(places)}. The copies go to {stores.archive.folder} and "
        "outlive Claude Code's own retention, which by default deletes transcripts after 30 days."
    )


def behind(archive: Archive, folders: Sequence[str], named: str) -> Source | None:
    """The file that a hook named, if it lies in a tree and the archive holds another length."""
    for tree in folders:
        try:
            inner = os.path.relpath(os.path.realpath(named), os.path.realpath(tree))
            size = os.stat(named).st_size
        except (OSError, ValueError):
            return None
        if not inner.startswith("../"):
            held = archive.catalog.latest(f"{tree}/{inner}")
            return None if held and held.size == size else Source(tree, f"{tree}/{inner}")
    return None


def _warn(problems: dict[str, str], listener: Listener) -> None:
    for path, reason in list(problems.items())[:_SHOWN_PROBLEMS]:
        listener.warning(f"Not archived: {path} ({reason}).")
    if len(problems) > _SHOWN_PROBLEMS:
        more = len(problems) - _SHOWN_PROBLEMS
        listener.warning(f"Not archived: {more} more. Run: gauged doctor")
