"""Did each session get its arm? Decided from what it loaded at its first boot.

Only observed loads count: a boot reconstructed from the disk knows nothing of an overlay.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from gauged.core.items import is_agent_index
from gauged.core.rates import Rate, rate
from gauged.core.steps import Item, Kind
from gauged.core.window import DAY_MS, moment_of
from gauged.evidence import snapshots
from gauged.harnesses.claude_code import overlay as overlays
from gauged.harnesses.claude_code import versions
from gauged.harnesses.claude_code.overlay import Removal
from gauged.harnesses.claude_code.reconstruct import reconstructed
from gauged.index.queries.contents import Entry
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.research.crossover.launch import line_key
from gauged.research.crossover.outcomes import Measured
from gauged.research.crossover.record import Experiment

RECENT_MS = 30 * DAY_MS
"""Sessions this recent show what there is to load."""
_BOOTS = """SELECT session, name, cwd, at_ms, b.version FROM scope CROSS JOIN boots b
    USING (session) WHERE number = 0 AND context = 0 AND requests AND at_ms NOT NULL"""
_LOADS = """SELECT session, bundle FROM scope CROSS JOIN loads l USING (session)
    WHERE boot = 0 AND at_boot AND l.evidence = 'observed' ORDER BY session, number"""


class Manifest(NamedTuple):
    """A session's first boot."""

    session: int
    name: str
    cwd: str | None
    at_ms: int
    version: str | None


class Manifests:
    """What some sessions loaded at their first boot, and what an overlay visibly kept out."""

    def __init__(self, synced: Synced, wanted: Filter) -> None:
        self._view = View(synced, wanted)
        self._holds = functools.cache(self._bundle_holds)
        self._targets = functools.cache(self._find_targets)
        self._spans = functools.cache(self._find_spans)
        self.by_session = {one.session: one for one in self._view.scope.select(Manifest, _BOOTS)}
        self._bundles: dict[int, list[int]] = {session: [] for session in self.by_session}
        for session, bundle in self._view.scope.rows(_LOADS):
            if session in self._bundles:
                self._bundles[session].append(bundle)

    @functools.cached_property
    def entries(self) -> set[Entry]:
        """Every item that any of the sessions loaded."""
        bundles = {bundle for bundles in self._bundles.values() for bundle in bundles}
        return {entry for bundle in bundles for entry in self._view.entries(bundle)}

    def index(self, manifest: Manifest) -> str | None:
        """The text of its memory index. Empty if it had none, None if that is not on record."""
        bundles = self._bundles[manifest.session]
        entries = (entry for bundle in bundles for entry in self._view.entries(bundle))
        own = (entry for entry in entries if not is_agent_index(entry.kind, entry.name))
        texts = [entry.text for entry in own if entry.kind == Kind.MEMORY_INDEX and entry.text]
        if texts:
            return self._view.text(texts[-1])
        return "" if versions.records(manifest.version, Kind.INSTRUCTION) else None

    def holds(self, manifest: Manifest, removal: Removal) -> bool:
        """Did the session load something that this removal keeps out?"""
        return any(self._holds(removal, bundle) for bundle in self._bundles[manifest.session])

    def was_removed(self, manifest: Manifest, removal: Removal) -> bool | None:
        """None if unknown: an absence shows a removal only if the item was there to be loaded."""
        if self.holds(manifest, removal):
            return False
        kind = Kind.INSTRUCTION if removal.what in ("memory index", "file") else Kind.SKILL
        if not versions.records(manifest.version, kind):
            return None
        on_disk = self._was_on_disk(manifest, removal, kind)
        # Built-in skills are on no disk.
        if on_disk is None or (kind is Kind.SKILL and not on_disk):
            first_ms, last_ms = self._spans(removal).get(manifest.cwd, (0, 0))
            return first_ms < manifest.at_ms < last_ms or None
        return on_disk or None

    def overlap(self, removal: Removal, others: set[Removal]) -> bool:
        """Do the others keep out any item that this removal does?"""
        return any(_covers(other, self._targets(removal)) for other in others)

    def _bundle_holds(self, removal: Removal, bundle: int) -> bool:
        return _covers(removal, self._view.entries(bundle))

    def _find_targets(self, removal: Removal) -> list[Entry]:
        return [entry for entry in self.entries if _covers(removal, [entry])]

    def _was_on_disk(self, manifest: Manifest, removal: Removal, kind: Kind) -> bool | None:
        """By the snapshot taken as the session started. None if there is none."""
        stored = snapshots.first_of(self._view.stores.ledger, manifest.name)
        if stored is None:
            return None
        items = reconstructed(stored, kind, manifest.version).items
        # A file that changed as the session began may not have been there for it.
        return _covers(removal, (item for item in items if item.text or kind is Kind.SKILL))

    def _find_spans(self, removal: Removal) -> dict[str | None, tuple[int, int]]:
        """For each working folder, the first and the last time that a session there got it."""
        times = defaultdict(list)
        for manifest in self.by_session.values():
            if self.holds(manifest, removal):
                times[manifest.cwd].append(manifest.at_ms)
        return {cwd: (min(at), max(at)) for cwd, at in times.items()}


def _covers(removal: Removal, items: Iterable[Entry | Item]) -> bool:
    items = (item for item in items if not is_agent_index(item.kind, item.name))
    return any(removal.covers(item.kind, item.name, item.path, item.form) for item in items)


class WrongArm(Struct):
    session: str
    started_at: datetime | None
    why: str


class Compliance(Struct):
    complied: Rate
    """Of the sessions whose manifests can tell."""
    unknown: int
    wrong: list[WrongArm]


class _Check(NamedTuple):
    is_as_assigned: bool
    tells_arms_apart: bool
    why_not: str


def compliance(
    manifests: Manifests, experiment: Experiment, schedule: list[str], sessions: Sequence[Measured]
) -> Compliance:
    complied, wrong = 0, []
    for session in sessions:
        manifest = manifests.by_session.get(session.session)
        arm = schedule[session.epoch]
        checks = list(_checks(manifests, manifest, experiment, arm)) if manifest else []
        if failed := [check.why_not for check in checks if not check.is_as_assigned]:
            wrong.append(WrongArm(session.name, moment_of(session.started_ms), failed[0]))
        else:
            complied += any(check.tells_arms_apart for check in checks)
    told = complied + len(wrong)
    return Compliance(rate(complied, told), len(sessions) - told, wrong)


def _checks(
    manifests: Manifests, manifest: Manifest, experiment: Experiment, arm: str
) -> Iterator[_Check]:
    given, withheld = experiment.overlays(arm)
    own, others = overlays.removals(given), overlays.removals(withheld)
    for removal in sorted(own | others):
        removed = manifests.was_removed(manifest, removal)
        # The other arm may take out by one rule what this arm takes out by another.
        is_explained = removed and removal not in own and manifests.overlap(removal, own)
        if removed is not None and not is_explained:
            what = f"the {removal.what} {removal.name}".rstrip()
            why_not = f"lacked {what}" if removed else f"got {what}"
            yield _Check(removed == (removal in own), removal not in own & others, why_not)
    index = manifests.index(manifest)
    wording, other_wording = overlays.index_of(given), overlays.index_of(withheld)
    known_lines = experiment.setup.known_lines
    if index is not None and wording:
        is_worded = _is_worded(index, wording, known_lines)
        yield _Check(is_worded, wording != other_wording, "did not get its wording of the index")
    elif index and other_wording:
        is_worded = _is_worded(index, other_wording, known_lines)
        yield _Check(not is_worded, True, "got the other arm's wording of the index")


def _is_worded(index: str, wording: str, known_lines: list[int]) -> bool:
    """Is it this wording, followed by nothing but memories written since the start?"""
    rest = index.removeprefix(wording)
    is_whole = index.startswith(wording) and rest[:1] in ("", "\n")
    return is_whole and set(known_lines).isdisjoint(map(line_key, rest.split("\n")))
