"""Hook events into the ledger, once each, whether they come by the spool or by a post."""

import json
import os
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import session_tombstone
from gauged.core.settings import Settings
from gauged.evidence import segments, snapshots, spool
from gauged.evidence.ledger import Event, Ledger
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.payloads import PayloadError
from gauged.system.home import Home
from gauged.system.projects import project_of

_BATCH_EVENTS = 500
_ABANDONED_AFTER_S = 60


def parse(envelope: spool.Envelope, at_ms: int) -> Event:
    """Raise `PayloadError`, with the cause, if this is no hook event."""
    digest = registry.default().payloads.digest
    session, name, detail = digest(envelope.payload, envelope.entrypoint, envelope.attended)
    named = f"{envelope.name or uuid.uuid4()} ".encode()
    key = segments.digest(named + envelope.payload.strip())
    return Event(key, at_ms, session, name, detail)


def record(ledger: Ledger, settings: Settings, events: Sequence[Event]) -> list[Event]:
    """Commit events, with what is true of the disk now and may not be later. Return the new."""
    new = []
    # Tombstones are read inside the write, so that nothing slips in behind a forget or a scrub.
    with ledger.writing():
        tombstones, exclusions = ledger.tombstones(), Exclusions(settings.archive.exclude)
        masks = Masks.of(ledger)
        for event in events:
            hook = event.interpreted()
            stays_out = session_tombstone(event.session) in tombstones or exclusions.cover(hook.cwd)
            if stays_out or not ledger.add_event(masked(event, masks)):
                continue
            new.append(event)
            if hook.cwd and ledger.project(cwd := masks.text(hook.cwd)) is None:
                ledger.remember_project(cwd, masks.text(project_of(hook.cwd)))
            if hook.start and hook.cwd and hook.cwd.startswith("/") and "\0" not in hook.cwd:
                _take_snapshot(ledger, event, hook.cwd, hook.transcript, masks)
    return new


def masked(event: Event, masks: Masks) -> Event:
    if not masks:
        return event
    detail = {
        key: json.loads(masks.apply(json.dumps(value).encode()))
        for key, value in event.detail.items()
    }
    return event._replace(detail=detail)


def _take_snapshot(
    ledger: Ledger, event: Event, cwd: str, transcript: str | None, masks: Masks
) -> None:
    """Only in a config folder that gauged was pointed at, whatever a payload names."""
    if not transcript or "\0" in transcript:
        return
    harness, real = registry.default(), os.path.realpath(transcript)
    for root in ledger.roots(harness):
        if real.startswith(f"{os.path.realpath(harness.tree_of(root))}/"):
            if snapshot := harness.boots.take_snapshot(str(root), cwd, event.at_ms):
                for folder in snapshot.memory_folders:
                    ledger.remember_memory_folder(folder, project_of(cwd))
                snapshots.add(ledger, event, snapshot, masks)
            return


def drain(stores: Stores) -> list[Event]:
    """Commit, then unlink: a crash in between leaves a file whose event the ledger knows."""
    home = stores.home
    waiting = spool.waiting(home)
    new = []
    for start in range(0, len(waiting), _BATCH_EVENTS):
        batch = waiting[start : start + _BATCH_EVENTS]
        events = {path: event for path, status in batch if (event := _spooled(home, path, status))}
        new += record(stores.ledger, stores.settings, list(events.values())) if events else []
        for path in events:
            path.unlink(missing_ok=True)
    (home.spool / spool.FULL).unlink(missing_ok=True)
    return new


def _spooled(home: Home, path: Path, status: os.stat_result) -> Event | None:
    if status.st_size > spool.MAX_EVENT_BYTES:
        spool.refuse(home, path, spool.OVER_THE_LIMIT)
        return None
    try:
        envelope = spool.unwrap(path.read_bytes())
        if not envelope.complete and abs(time.time() - status.st_mtime) < _ABANDONED_AFTER_S:
            return None
        envelope = envelope._replace(name=envelope.name or path.stem)
        return parse(envelope, status.st_mtime_ns // 10**6)
    except PayloadError as error:
        spool.refuse(home, path, str(error))
    except FileNotFoundError:
        pass
    except OSError as error:
        spool.refuse(home, path, f"the file cannot be read: {error.strerror}")
    return None
