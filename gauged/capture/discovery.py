"""History outside the config folders that gauged was pointed at."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from gauged.capture.exclude_patterns import Exclusions
from gauged.core import clock
from gauged.core.listener import Listener
from gauged.core.text import clean
from gauged.evidence.journal import Entry, Journal
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness, Role, as_root


class Found(Struct):
    """gauged began by itself to archive a host's history, or another harness's."""

    place: str
    harness: str | None = None
    """Set if it is that harness's own config folder, and no host's."""


FOUND = Journal("history-found", Found)
_ANNOUNCED = Journal("history-announced", Found)


def discover(stores: Stores) -> None:
    """Remember the other harnesses' config folders, and those that hosts keep for this user."""
    ledger = stores.ledger
    for harness in registry.others():
        for root in _wanted(stores, harness, functools.partial(_current, harness)):
            FOUND.add(ledger, clock.now_ms(), Found(clean(str(root)), harness.name))
            ledger.remember_roots([root], harness)
    for harness in registry.every():
        if roots := _wanted(stores, harness, harness.own_roots):
            ledger.remember_roots(roots, harness)
            said = {entry.body.place for entry in FOUND.entries(ledger)}
            for place in map(clean, stores.trees.places(roots)):
                if place not in said:
                    FOUND.add(ledger, clock.now_ms(), Found(place))


def _current(harness: Harness, known: list[Path]) -> list[Path]:
    root = harness.current_root()
    return [root] if root not in known and root.is_dir() else []


def announce(stores: Stores, listener: Listener) -> None:
    """Say once that another harness was found, though it may be the daemon that found it."""
    found = [entry.body for entry in FOUND.entries(stores.ledger) if entry.body.harness]
    said = [entry.body for entry in _ANNOUNCED.entries(stores.ledger)] if found else []
    for one in (one for one in found if one not in said):
        if harness := registry.by_name().get(one.harness or ""):
            listener.notice(
                f"Found {harness.title} in {one.place}. gauged counts it, and keeps a private copy "
                f"of every {harness.what_is_archived} there, and of nothing else, in "
                f"{stores.archive.folder}. To stop that, put "
                f'ignore_harnesses = ["{harness.name}"] under [archive] in {stores.home.config}.'
            )
        _ANNOUNCED.add(stores.ledger, clock.now_ms(), one)
        said.append(one)


def hosts_found(stores: Stores) -> list[Entry[Found]]:
    return [entry for entry in FOUND.entries(stores.ledger) if not entry.body.harness]


def undiscovered(stores: Stores) -> list[Path]:
    return [root for one in registry.every() for root in _wanted(stores, one, one.own_roots)]


def unread(stores: Stores) -> list[Path]:
    """Config folders with history that gauged leaves alone until it is told otherwise."""
    roots = {root for one in registry.every() for root in _wanted(stores, one, one.other_roots)}
    hooked = _wanted(stores, registry.default(), lambda known: _named_by_hooks(stores, known))
    return sorted(roots.union(hooked))


def unread_on_windows(stores: Stores) -> list[Path]:
    return [root for one in registry.every() for root in _wanted(stores, one, one.windows_roots)]


def _named_by_hooks(stores: Stores, known: list[Path]) -> list[Path]:
    """A config folder that shares or copied another's settings runs the hooks too."""
    harness = registry.default()
    starts = stores.ledger.latest_events(harness.payloads.start_event)
    named = {event.interpreted().transcript or "" for event in starts}
    files = filter(os.path.isfile, named)
    above = ((str(tree), path) for path in files for tree in Path(path).parents[:-2])
    trees = (tree for tree, path in above if harness.classify(tree, path).role is Role.TRANSCRIPT)
    roots = set(filter(None, map(harness.root_of, trees)))
    seen = {os.path.realpath(harness.tree_of(root)) for root in known if roots}
    return [as_root(root) for root in roots if os.path.realpath(harness.tree_of(root)) not in seen]


def _wanted(
    stores: Stores, harness: Harness, find: Callable[[list[Path]], list[Path]]
) -> list[Path]:
    """The config folders that `find` adds to the known ones, unless they are excluded."""
    if harness.name in stores.settings.archive.ignore_harnesses:
        return []
    roots = find(stores.ledger.roots(harness))
    exclusions = Exclusions(stores.settings.archive.exclude if roots else [])
    return [root for root in roots if not exclusions.cover_root(root, harness)]
