"""What sessions got at their first boot, and what an overlay can be seen to have kept out.

Only observed loads count: a manifest reconstructed from the disk knows nothing of an overlay.
"""

import functools
from collections import defaultdict
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.core.window import DAY_MS
from gauged.evidence import snapshots
from gauged.harnesses.claude_code import versions
from gauged.harnesses.claude_code.overlay import Removal
from gauged.harnesses.claude_code.reconstruct import reconstructed
from gauged.index.queries.contents import Entry
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced

RECENT_MS = 30 * DAY_MS
"""How far back a session still says something about what there is to load."""


class Manifest(NamedTuple):
    name: str
    cwd: str | None
    at_ms: int
    version: str | None
    bundles: list[int]


class Manifests:
    def __init__(self, view: View) -> None:
        self._view = view
        self._covered: dict[tuple[Removal, int], bool] = {}
        self._targets: dict[Removal, list[Entry]] = {}
        self._spans: dict[Removal, dict[str | None, tuple[int, int]]] = {}
        self.by_session: dict[int, Manifest] = {}
        for session, *known in view.scope.rows(
            "SELECT session, name, cwd, at_ms, b.version FROM scope CROSS JOIN boots b"
            " USING (session) WHERE number = 0 AND context = 0 AND requests AND at_ms NOT NULL"
        ):
            self.by_session[session] = Manifest._make([*known, []])
        for session, bundle in view.scope.rows(
            "SELECT session, bundle FROM scope CROSS JOIN loads l USING (session)"
            " WHERE boot = 0 AND at_boot AND l.evidence = 'observed' ORDER BY session, number"
        ):
            if session in self.by_session:
                self.by_session[session].bundles.append(bundle)

    @functools.cached_property
    def entries(self) -> set[Entry]:
        """All that any of them got."""
        bundles = {bundle for manifest in self.by_session.values() for bundle in manifest.bundles}
        return {entry for bundle in bundles for entry in self._view.entries(bundle)}

    def index(self, manifest: Manifest) -> str | None:
        """Empty if it got none, and None if that is not on record."""
        entries = (entry for bundle in manifest.bundles for entry in self._view.entries(bundle))
        texts = [entry.text for entry in entries if entry.kind == Kind.MEMORY_INDEX and entry.text]
        if texts:
            return self._view.text(texts[-1])
        return "" if versions.records(manifest.version, Kind.INSTRUCTION) else None

    def holds(self, manifest: Manifest, removal: Removal) -> bool:
        """Did it get something that this removal keeps out?"""
        for bundle in manifest.bundles:
            if (removal, bundle) not in self._covered:
                entries = self._view.entries(bundle)
                self._covered[removal, bundle] = any(map(removal.covers, entries))
        return any(self._covered[removal, bundle] for bundle in manifest.bundles)

    def was_removed(self, manifest: Manifest, removal: Removal) -> bool | None:
        """An absence shows a removal only if the item was there to be loaded."""
        if self.holds(manifest, removal):
            return False
        kind = Kind.SKILL if removal.is_of_skills else Kind.INSTRUCTION
        if not versions.records(manifest.version, kind):
            return None
        on_disk = self._was_on_disk(manifest, removal, kind)
        # Built-in skills are on no disk.
        if on_disk is None or (kind is Kind.SKILL and not on_disk):
            first_ms, last_ms = self._span(removal).get(manifest.cwd, (0, 0))
            return first_ms < manifest.at_ms < last_ms or None
        return on_disk or None

    def overlap(self, removal: Removal, others: set[Removal]) -> bool:
        """Do the others keep out any item that this removal does?"""
        if removal not in self._targets:
            self._targets[removal] = list(filter(removal.covers, self.entries))
        return any(other.covers(entry) for entry in self._targets[removal] for other in others)

    def _was_on_disk(self, manifest: Manifest, removal: Removal, kind: Kind) -> bool | None:
        """By the snapshot taken as the session started. None if there is none."""
        stored = snapshots.first_of(self._view.stores.ledger, manifest.name)
        if stored is None:
            return None
        items = reconstructed(stored, kind, manifest.version).items
        # A file that changed as the session began may not have been there for it.
        known = (item for item in items if item.text or kind is Kind.SKILL)
        return any(map(removal.covers, known))

    def _span(self, removal: Removal) -> dict[str | None, tuple[int, int]]:
        """For each working folder, the first and the last time that a session there got it."""
        if removal not in self._spans:
            times = defaultdict(list)
            for manifest in self.by_session.values():
                if self.holds(manifest, removal):
                    times[manifest.cwd].append(manifest.at_ms)
            self._spans[removal] = {cwd: (min(at), max(at)) for cwd, at in times.items()}
        return self._spans[removal]


def manifests_of(synced: Synced, wanted: Filter) -> Manifests:
    return Manifests(View(synced, wanted))
