"""History outside the config folders that gauged was pointed at."""

import os
from pathlib import Path

from msgspec import Struct

from gauged.capture.exclude_patterns import Exclusions
from gauged.core import clock
from gauged.core.text import clean
from gauged.evidence.journal import Journal
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import hosts, layout, payloads
from gauged.harnesses.claude_code.payloads import Hooked

_RECENT_EVENTS = 5000


class Found(Struct):
    """gauged began to archive a host's history by itself."""

    place: str


FOUND = Journal("history-found", Found)


def discover(stores: Stores) -> None:
    """Remember the config folders that Claude Code's hosts keep for this user."""
    ledger = stores.ledger
    if roots := undiscovered(stores):
        ledger.remember_roots(roots)
        said = {entry.body.place for entry in FOUND.entries(ledger)}
        for place in map(clean, hosts.places(roots)):
            if place not in said:
                FOUND.add(ledger, clock.now_ms(), Found(place))


def undiscovered(stores: Stores) -> list[Path]:
    return _wanted(stores, hosts.own_roots(stores.ledger.roots()))


def unread(stores: Stores) -> list[Path]:
    """Config folders with history that gauged leaves alone until it is told otherwise."""
    known = stores.ledger.roots()
    return _wanted(stores, sorted({*hosts.other_roots(known), *_named_by_hooks(stores)}))


def unread_on_windows(stores: Stores) -> list[Path]:
    return _wanted(stores, hosts.windows_roots(stores.ledger.roots()))


def _named_by_hooks(stores: Stores) -> set[Path]:
    """A config folder that shares or copied another's settings runs the hooks too."""
    starts = stores.ledger.latest_events(payloads.SESSION_START, among=_RECENT_EVENTS)
    named = {Hooked.of(event).transcript or "" for event in starts}
    trees = {
        Path(path).parents[1] for path in named if path.count("/") > 3 and os.path.isfile(path)
    }
    known = {os.path.realpath(layout.tree_of(root)) for root in stores.ledger.roots() if trees}
    return {
        layout.as_root(tree.parent)
        for tree in trees
        if layout.tree_of(tree.parent) == str(tree) and os.path.realpath(tree) not in known
    }


def is_excluded(root: Path, exclusions: Exclusions) -> bool:
    """By its own path, or by a folder that was opened in it."""
    return any(map(exclusions.cover, (str(root), *hosts.folders_opened_in(root))))


def _wanted(stores: Stores, roots: list[Path]) -> list[Path]:
    exclusions = Exclusions(stores.settings.archive.exclude if roots else [])
    return [root for root in roots if not is_excluded(root, exclusions)]
