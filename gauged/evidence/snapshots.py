"""Snapshots in the ledger. What one holds, and what that means, is up to its harness."""

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gauged.core.window import NEVER_MS
from gauged.evidence import segments
from gauged.evidence.ledger import EVENT_COLUMNS, Event, Ledger
from gauged.evidence.masks import Masks
from gauged.harnesses import registry
from gauged.harnesses.boots import NewSnapshot, Stored, Taken
from gauged.harnesses.payloads import HookEvent

_OF_SESSION = "FROM events JOIN snapshots ON event = key WHERE session = ?"


@dataclass(frozen=True)
class SnapshotStore:
    """Reads through connections of its own, so that it can be sent to a worker process."""

    ledger: Path

    def stored(self, manifest: str) -> Stored:
        return Stored(manifest, self)

    @functools.lru_cache(maxsize=1024)  # noqa: B019
    def __call__(self, digest: str) -> str:
        """The text that has this hash."""
        [(data,)] = self._fetch("SELECT data FROM blobs WHERE hash = ?", digest)
        return segments.decompress(data).decode()

    def starts_between(self, after_ms: int, before_ms: int) -> list[tuple[HookEvent, Stored]]:
        query = (
            f"SELECT manifest, {EVENT_COLUMNS} FROM snapshots CROSS JOIN events ON key = event"
            " WHERE at_ms BETWEEN ? AND ? ORDER BY at_ms DESC, key"
        )
        rows = self._fetch(query, after_ms, before_ms)
        return [(Event.of_row(*row).interpreted(), self.stored(digest)) for digest, *row in rows]

    def _fetch(self, query: str, *values: object) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.ledger, timeout=60)) as db:
            return db.execute(query, values).fetchall()


def add(ledger: Ledger, event: Event, snapshot: NewSnapshot, masks: Masks) -> None:
    """The caller commits."""
    attach(ledger, event.key, _store(ledger, snapshot.manifest, snapshot.texts, masks))


def attach(ledger: Ledger, event_key: str, manifest: str) -> None:
    ledger.execute("REPLACE INTO snapshots VALUES (?, ?)", event_key, manifest)


def mask(ledger: Ledger, masks: Masks) -> None:
    """The caller commits."""
    masked = functools.cache(lambda manifest: copy(ledger, manifest, ledger, masks))
    for event_key, manifest in ledger.fetch("SELECT event, manifest FROM snapshots"):
        if masked(manifest) != manifest:
            attach(ledger, event_key, masked(manifest))
    remove_unused(ledger)


def copy(source: Ledger, manifest: str, ledger: Ledger, masks: Masks) -> str:
    """Store a snapshot's texts, masked, and return its manifest's hash. The caller commits."""

    def blob(digest: str) -> list[bytes]:
        rows = source.fetch("SELECT data FROM blobs WHERE hash = ?", digest)
        return [segments.decompress(data) for (data,) in rows]

    [data] = blob(manifest)
    named = registry.default().boots.texts_named_in(data)
    return _store(ledger, data, {one: text for one in named for text in blob(one)}, masks)


def _store(ledger: Ledger, manifest: bytes, texts: Mapping[str, bytes], masks: Masks) -> str:
    """A text that is masked gets a new hash, so that no cache gives the old one for it."""
    stored, manifest = {}, masks.apply(manifest)
    for digest, data in texts.items():
        masked = masks.apply(data)
        stored[new := digest if masked == data else segments.digest(masked)] = masked
        manifest = manifest.replace(digest.encode(), new.encode()) if new != digest else manifest
    for digest, data in (stored | {segments.digest(manifest): manifest}).items():
        if not ledger.fetch("SELECT 1 FROM blobs WHERE hash = ?", digest):
            ledger.execute("INSERT INTO blobs VALUES (?, ?)", digest, segments.compress(data))
    return segments.digest(manifest)


def taken_at(ledger: Ledger, events: list[Event]) -> Iterator[Taken]:
    """The snapshots that came with a session's events."""
    query = f"SELECT key, manifest {_OF_SESSION}"
    manifests = dict(ledger.fetch(query, events[0].session)) if events else {}
    for number, event in enumerate(events, 1):
        if manifest := manifests.get(event.key):
            yield Taken(event.at_ms, -number, SnapshotStore(ledger.path).stored(manifest))


def first_of(ledger: Ledger, session: str, before_ms: int = NEVER_MS) -> Stored | None:
    query = f"SELECT manifest {_OF_SESSION} AND at_ms < ? ORDER BY at_ms, id LIMIT 1"
    rows = ledger.fetch(query, session, before_ms)
    return next((SnapshotStore(ledger.path).stored(manifest) for (manifest,) in rows), None)


def remove_unused(ledger: Ledger) -> None:
    """Drop the snapshots whose events are gone, and the texts that only they named."""
    ledger.execute("DELETE FROM snapshots WHERE event NOT IN (SELECT key FROM events)")
    used = set()
    manifests = "SELECT hash, data FROM blobs WHERE hash IN (SELECT manifest FROM snapshots)"
    for manifest, data in ledger.fetch(manifests):
        used |= {manifest, *registry.default().boots.texts_named_in(segments.decompress(data))}
    query = "DELETE FROM blobs WHERE hash NOT IN (SELECT value FROM json_each(?))"
    ledger.execute(query, json.dumps(sorted(used)))
