"""Over many boots: what does each item cost, and when did it change?"""

import difflib
import os
from collections import defaultdict
from datetime import datetime
from itertools import pairwise

from msgspec import Struct, field
from msgspec.structs import replace

from gauged.core.costs import Cost
from gauged.core.errors import GaugedError
from gauged.core.privacy import Own, Term
from gauged.core.window import Window, moment_of
from gauged.index.queries.boots import Boot
from gauged.index.queries.contents import Entry, ItemKey
from gauged.index.queries.differences import change_of
from gauged.index.queries.view import View
from gauged.index.scope import choose


class ItemRow(Struct):
    kind: Own
    name: str
    path: str | None
    origin: Term | None
    owner: str | None
    evidence: Own
    chars: int
    tokens: int
    """This, `chars` and `evidence` describe the item's latest version."""
    boots: int = 0
    pushes: int = 0
    """Times that it was loaded later than a boot."""
    versions: int = 0
    last_grew_at: datetime | None = None
    carried: Cost = field(default_factory=Cost)


class VersionRow(Struct):
    kind: Own
    name: str
    path: str | None
    first_at: datetime | None
    session: str
    title: str | None
    boot: int
    evidence: Own
    change: Own
    chars: int
    tokens: int
    hash: str
    diff: list[str]


class _Sighting(Struct):
    """The first load of a bundle in the scope, and how often it came."""

    boot: Boot
    at_ms: int | None
    evidence: str
    last: tuple[int, Boot]
    boots: int = 0
    pushes: int = 0
    every: list[tuple[int, Boot]] = field(default_factory=list)


def items(view: View) -> list[ItemRow]:
    """Costliest first."""
    costs: dict[ItemKey, Cost] = defaultdict(Cost)
    for entry, cost in view.carried.items():
        costs[entry.key].add(cost)
    rows = []
    for key, seen in _sightings(view).items():
        entry, latest = max(seen, key=lambda pair: pair[1].last[0])
        assert entry.text is not None
        size = view.chars(entry.text), round(view.tokens(entry.text, latest.last[1].model))
        row = ItemRow(*entry.key[:2], entry.path, entry.origin, entry.owner, latest.evidence, *size)
        row.boots = sum(sighting.boots for _, sighting in seen)
        row.pushes = sum(sighting.pushes for _, sighting in seen)
        changes = _changes(seen)
        row.versions, row.carried = len(dict(changes)), costs[key].rounded()
        sizes = [(view.chars(text), sighting.at_ms) for text, (_, sighting) in changes]
        grew = [at_ms for (old, _), (new, at_ms) in pairwise(sizes) if new > old]
        row.last_grew_at = moment_of(grew[-1]) if grew else None
        rows.append(row)
    return sorted(rows, key=lambda row: (-row.carried.total, row.kind, row.name, row.path or ""))


def versions(view: View, typed: str) -> list[VersionRow]:
    """Each text that one item has had, with what changed from the one before."""
    sightings = _sightings(view)
    keys = {key[2] or f"{key[0]}:{key[1]}": key for key in sightings}
    tiers = [
        [label for label in keys if label in (typed, os.path.abspath(os.path.expanduser(typed)))],
        [label for label, key in keys.items() if key[1] == typed or label.endswith(f"/{typed}")],
        [label for label in keys if typed.casefold() in label.casefold()],
    ]
    if not any(tiers) and view.scope.filter.window != Window():
        raise GaugedError(f"No item of this period fits {typed!r}. For all history, add --all.")
    chosen = choose("item", typed, tiers, "gauged show boot --all")
    return _versions(view, sightings[keys[chosen]])


def versions_of(view: View, key: ItemKey) -> list[VersionRow]:
    return _versions(view, _sightings(view).get(key, []))


def _versions(view: View, seen: list[tuple[Entry, _Sighting]]) -> list[VersionRow]:
    rows: list[VersionRow] = []
    before: list[str] = []
    for text, (entry, first) in _changes(seen):
        lines = view.text(text).splitlines()
        diff = list(difflib.unified_diff(before, lines, n=0, lineterm=""))[2:] if rows else []
        change = change_of(rows[-1].chars, view.chars(text)) if rows else "first seen"
        boot, digest = first.boot, f"{text:016x}"
        title = view.scope.sessions[boot.session].title
        load = moment_of(first.at_ms), boot.session_name, title, boot.number, first.evidence
        size = view.chars(text), round(view.tokens(text, boot.model))
        rows.append(
            VersionRow(entry.kind, entry.name, entry.path, *load, change, *size, digest, diff)
        )
        before = lines
    return rows


def _changes(seen: list[tuple[Entry, _Sighting]]) -> list[tuple[int, tuple[Entry, _Sighting]]]:
    """The first load of each text, and last the return to an earlier one that it now has."""
    firsts: dict[int, tuple[Entry, _Sighting]] = {}
    for entry, sighting in sorted(seen, key=lambda pair: pair[1].at_ms or 0):
        firsts.setdefault(entry.text or 0, (entry, sighting))
    changes = list(firsts.items())
    if len(changes) < 2:
        return changes
    entry, latest = max(seen, key=lambda pair: pair[1].last[0])
    newest_text, (_, newest) = changes[-1]
    loads = (load for e, sighting in seen if e.text == entry.text for load in sighting.every)
    since = [load for load in loads if load[0] > (newest.at_ms or 0)]
    if entry.text != newest_text and since:
        at_ms, boot = min(since, key=lambda load: load[0])
        changes.append((entry.text or 0, (entry, replace(latest, boot=boot, at_ms=at_ms))))
    return changes


def _sightings(view: View) -> dict[ItemKey, list[tuple[Entry, _Sighting]]]:
    bundles: dict[int, _Sighting] = {}
    window = view.scope.filter.window
    for boot in view.boots_in_use:
        for load in view.loads(boot):
            at_ms = boot.at_ms if load.at_boot else load.at_ms
            last = (at_ms or 0, boot)
            sighting = bundles.setdefault(load.bundle, _Sighting(boot, at_ms, load.evidence, last))
            sighting.last = last if last[0] >= sighting.last[0] else sighting.last
            sighting.every.append(last)
            if window.holds(at_ms or 0):
                sighting.boots += load.at_boot
                sighting.pushes += not load.at_boot
    by_item = defaultdict(list)
    for bundle, sighting in bundles.items():
        for entry in view.entries(bundle):
            if entry.is_held:
                by_item[entry.key].append((entry, sighting))
    return by_item
