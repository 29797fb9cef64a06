"""Deciding which source files the archive has yet to see, and archiving them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gauged.evidence.archive import Archive
from gauged.evidence.capture import Source, signature
from gauged.evidence.ledger import Ledger
from gauged.evidence.scan import scan
from gauged.harness import layout, snapshot
from gauged.ingest.listener import Listener
from gauged.ingest.stores import Stores
from gauged.text import clean

_SHOWN_PROBLEMS = 5


class Survey(NamedTuple):
    changed: list[Source]
    """Oldest first, because Claude Code will delete that first."""
    gone: list[str]
    problems: dict[str, str]


def trees(ledger: Ledger) -> list[str]:
    """The folders whose files are archived."""
    return [layout.tree_of(root) for root in ledger.roots()] + ledger.memory_folders()


def survey(stores: Stores) -> Survey:
    known = stores.archive.catalog.signatures()
    problems: dict[str, str] = {}
    changed = []
    for tree in trees(stores.ledger):
        for path, status in scan(tree, problems):
            if layout.is_kept(tree, path) and known.pop(path, None) != signature(status):
                changed.append((status.st_mtime_ns, Source(tree, path)))
    unseen = tuple(problems)
    gone = [path for path in known if not path.startswith(unseen)]
    return Survey([source for _, source in sorted(changed)], gone, problems)


def collect(stores: Stores, listener: Listener) -> int:
    """Scan every tree and archive what changed. Return how many files may have."""
    with stores.ledger.db:
        for root in stores.ledger.roots():
            if folder := snapshot.custom_memory_folder(str(root)):
                stores.ledger.remember_memory_folder(folder, clean(layout.tree_of(root)))
    changed, gone, problems = survey(stores)
    if gone:
        with stores.archive.writing():
            stores.archive.catalog.lost(gone)
    _warn(problems, listener)
    keep(stores, changed, listener)
    return len(changed)


def keep(
    stores: Stores, sources: Sequence[Source], listener: Listener, *, quick: bool = False
) -> None:
    archive = stores.archive
    sources = [source for source in sources if layout.is_kept(source.tree, source.path)]
    if not sources:
        return
    if archive.catalog.is_bare():
        listener.notice(what_is_kept(stores))
    with listener.progress("Archiving", len(sources)) as advance:
        _warn(archive.add(sources, quick=quick, advance=advance), listener)


def what_is_kept(stores: Stores) -> str:
    return (
        "gauged keeps a private copy of every transcript, tool result and memory file in "
        f"{', '.join(trees(stores.ledger))}. The copies go to {stores.archive.folder} and "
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
        listener.warning(
            f"Not archived: {len(problems) - _SHOWN_PROBLEMS} more. Run: gauged doctor"
        )
