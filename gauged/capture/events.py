"""Hook events into the ledger, once each, whether they come by the spool or by a post."""

import os
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import session_stone
from gauged.core.settings import Settings
from gauged.evidence import segments, spool
from gauged.evidence.ledger import Event, Ledger
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import payloads
from gauged.harnesses.claude_code.payloads import Hooked, PayloadError
from gauged.index.build import snapshots
from gauged.system.home import Home
from gauged.system.projects import project_of

_BATCH_EVENTS = 500
_ABANDONED_AFTER_S = 60


def parse(envelope: spool.Envelope, at_ms: int) -> Event:
    """Raise `PayloadError`, with the cause, if this is no hook event."""
    session, name, detail = payloads.digest(
        envelope.payload, envelope.entrypoint, envelope.attended
    )
    named = f"{envelope.name or uuid.uuid4()} ".encode()
    key = segments.digest(named + envelope.payload.strip())
    return Event(key, at_ms, session, name, detail)


def record(ledger: Ledger, settings: Settings, events: Sequence[Event]) -> list[Event]:
    """Commit events, with what is true of the disk now and may not be later. Return the new."""
    new = []
    with ledger.db:
        # Tombstones are read inside the write, so that nothing slips in behind a forget.
        ledger.execute("BEGIN IMMEDIATE")
        tombstones, exclusions = ledger.tombstones(), Exclusions(settings.archive.exclude)
        for event in events:
            hooked = Hooked.of(event)
            stays_out = session_stone(event.session) in tombstones or exclusions.cover(hooked.cwd)
            if stays_out or not ledger.add_event(event):
                continue
            new.append(event)
            if hooked.cwd and ledger.project(hooked.cwd) is None:
                ledger.remember_project(hooked.cwd, project_of(hooked.cwd))
            if hooked.start:
                snapshots.take(ledger, event)
    return new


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
        return parse(
            envelope._replace(name=envelope.name or path.stem), status.st_mtime_ns // 10**6
        )
    except PayloadError as error:
        spool.refuse(home, path, str(error))
    except FileNotFoundError:
        pass
    except OSError as error:
        spool.refuse(home, path, f"the file cannot be read: {error.strerror}")
    return None
