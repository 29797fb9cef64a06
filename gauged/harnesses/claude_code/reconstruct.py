"""Filling in, from snapshots, what Claude Code's transcript does not record of a boot."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from gauged.core.boots import Boot, HeldBundle
from gauged.core.items import bundle_of
from gauged.core.steps import Bundle, Item, Kind
from gauged.core.text import clean
from gauged.core.window import NEVER_MS
from gauged.harnesses.boots import BootRules, NewSnapshot, StartsBetween, Stored, Taken
from gauged.harnesses.claude_code import layout, loading, memory, snapshot, versions
from gauged.harnesses.startup import Startup
from gauged.system.files import Files
from gauged.system.projects import project_of

# How long a hook may run before the harness stamps the record of the start that fired it.
_START_MS = 60_000
_FIRST_PROMPT_MS = 600_000
_LISTED = (Kind.SKILL, Kind.AGENT)


class ClaudeBoots(BootRules):
    records = staticmethod(versions.records)

    def complete(
        self, boot: Boot, snapshots: Sequence[Taken], *, subagent: bool, agent_type: str | None
    ) -> None:
        super().complete(boot, snapshots, subagent=subagent, agent_type=agent_type)
        current = _snapshots_of(boot, snapshots, subagent)
        for held in boot.held if current else ():
            stored = next((t.stored for since, t in reversed(current) if since <= held.since), None)
            if stored and held.bundle.items[0].kind in _LISTED:
                held.bundle = _located(stored, held.bundle)
        if Kind.INSTRUCTION in boot.unknown:
            loads = not subagent or loading.subagent_gets_instructions(agent_type, boot.version)
            if loads:
                _reconstruct(boot, Kind.INSTRUCTION, current)
            at_start = dict(current).get(0) if loads else None
            if loads is False or (at_start and not _loading(at_start.stored).snapshot.doubtful):
                boot.unknown.remove(Kind.INSTRUCTION)
        # These stay partly unknown, because built-in skills and agents are on no disk. A subagent's
        # depend on its tools, which are not on record either.
        for kind in _LISTED:
            if kind in boot.unknown and not subagent:
                _reconstruct(boot, kind, current)

    def startup(self, root: str, cwd: str, files: Files, *, is_shared: bool = False) -> Startup:
        # Imported here, as indexing never needs it.
        from gauged.harnesses.claude_code.today import setup, startup

        return startup.of(setup.Setup(root, os.path.realpath(cwd), files, is_shared=is_shared))

    def instructions_for(self, root: str, cwd: str, version: str | None) -> list[Item]:
        taken, texts = snapshot.take(root, os.path.normpath(cwd), began_ms=NEVER_MS)
        load = loading.Loading(taken, lambda blob: texts[blob].decode())
        return load.items(Kind.INSTRUCTION, version)

    def take_snapshot(self, root: str, cwd: str, began_ms: int) -> NewSnapshot:
        taken, texts = snapshot.take(root, os.path.normpath(cwd), began_ms)
        default = clean(memory.default_folder(layout.tree_of(Path(root)), project_of(cwd)))
        folders = {one.memory_folder for one in (taken, taken.older) if one} - {default}
        return NewSnapshot(msgspec.json.encode(taken), texts, folders)

    def texts_named_in(self, manifest: bytes) -> set[str]:
        taken = msgspec.json.decode(manifest, type=snapshot.Snapshot)
        return {file.blob for one in (taken, taken.older) if one for file in one.files if file.blob}

    def filed_elsewhere(self, first: Boot, starts: StartsBetween) -> list[Taken]:
        """Older versions announce a fork as a resume of its parent."""
        start = first.start
        if versions.records(first.version, Kind.INSTRUCTION) or not first.inherited_until_ms:
            return []
        if not (start and start.at_ms and start.setting.cwd):
            return []
        after_ms = max(first.inherited_until_ms, start.at_ms - _FIRST_PROMPT_MS)
        for event, stored in starts(after_ms, start.at_ms):
            if (event.start, event.cwd) == ("resume", start.setting.cwd):
                return [Taken(start.at_ms, start.place, stored)]
        return []

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def waiting_rules(stored: Stored) -> Bundle:
        return bundle_of(_loading(stored).path_rules())

    def memory_folder(self, stored: Stored) -> str:
        return _loading(stored).snapshot.memory_folder


def _snapshots_of(boot: Boot, taken: Sequence[Taken], subagent: bool) -> list[tuple[int, Taken]]:
    """Each snapshot that applied, with the number of the first request that it applied to."""
    began_ms = boot.start.at_ms if boot.start else None
    if began_ms is None or not taken:
        return []
    if boot.cause == "compaction" and not subagent:
        taken = [t for t in taken if t.at_ms > began_ms - _START_MS]
    times = [at_ms or began_ms for at_ms in boot.times] or [began_ms + _START_MS]
    found, since = {}, 0
    for one in taken:
        while since < len(times) and times[since] < one.at_ms:
            since += 1
        if since < len(times) and not (subagent and since):
            found[since] = one
    return sorted(found.items())


def _reconstruct(boot: Boot, kind: Kind, current: list[tuple[int, Taken]]) -> None:
    """These versions read the disk again on a resume, and send the new text in place of the old."""
    held = None
    for since, taken in current:
        bundle = reconstructed(taken.stored, kind, boot.version)
        new = HeldBundle(bundle, taken.place, taken.at_ms, since, evidence="reconstructed")
        held = boot.replace(held, new)


@functools.lru_cache(maxsize=256)
def reconstructed(stored: Stored, kind: Kind, version: str | None) -> Bundle:
    return bundle_of(_loading(stored).items(kind, version))


@functools.lru_cache(maxsize=64)
def _located(stored: Stored, listing: Bundle) -> Bundle:
    locate = _loading(stored).located
    return bundle_of(locate(item) if item.kind in _LISTED else item for item in listing.items)


@functools.lru_cache(maxsize=32)
def _loading(stored: Stored) -> loading.Loading:
    manifest = msgspec.json.decode(stored.text(stored.manifest), type=snapshot.Snapshot)
    return loading.Loading(manifest, stored.text)
