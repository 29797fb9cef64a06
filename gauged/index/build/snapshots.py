"""Snapshots into the ledger at a session's start, and out again for its boots."""

import contextlib
import functools
import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

import msgspec

from gauged.core.steps import Bundle, Kind
from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.ledger import Event, Ledger
from gauged.harnesses.claude_code import layout, memory, snapshot
from gauged.harnesses.claude_code.attachments import bundle_of
from gauged.harnesses.claude_code.loading import Loading
from gauged.harnesses.claude_code.payloads import Hooked
from gauged.system.projects import project_of


class Stored(NamedTuple):
    """A snapshot in the ledger. Equal disks give equal ones, so what they load is cached."""

    ledger: Path
    blob: str

    def loading(self) -> Loading:
        return _loading(self)


def take(ledger: Ledger, event: Event) -> None:
    """The caller commits."""
    hooked = Hooked.of(event)
    root = _root_of(hooked.transcript, ledger.roots())
    if not (root and hooked.cwd and hooked.cwd.startswith("/") and "\0" not in hooked.cwd):
        return
    taken, texts = snapshot.take(str(root), os.path.normpath(hooked.cwd), event.at_ms)
    project = project_of(hooked.cwd)
    default = clean(memory.default_folder(layout.tree_of(root), project))
    for folder in {one.memory_folder for one in (taken, taken.older) if one} - {default}:
        ledger.remember_memory_folder(folder, project)
    manifest = msgspec.json.encode(taken)
    blob = segments.digest(manifest)
    ledger.add_snapshot(event.key, blob, {**texts, blob: manifest})


def _root_of(transcript: str | None, roots: list[Path]) -> Path | None:
    """Only a config folder that gauged was pointed at, whatever a payload names."""
    with contextlib.suppress(ValueError):
        real = os.path.realpath(transcript or "/")
        for root in roots:
            if real.startswith(os.path.realpath(layout.tree_of(root)) + "/"):
                return root
    return None


def resumed_between(ledger: Path, cwd: str, after_ms: int, before_ms: int) -> Stored | None:
    """Older versions announce a fork as a resume of its parent, so its snapshot is filed there."""
    with contextlib.closing(sqlite3.connect(ledger, timeout=60)) as db:
        rows = db.execute(
            "SELECT at_ms, name, detail, manifest FROM snapshots CROSS JOIN events ON key = event"
            " WHERE at_ms BETWEEN ? AND ? ORDER BY at_ms DESC, key",
            (after_ms, before_ms),
        ).fetchall()
    for at_ms, name, detail, manifest in rows:
        hooked = Hooked(at_ms, name, msgspec.json.decode(detail))
        if (hooked.start, hooked.cwd) == ("resume", cwd):
            return Stored(ledger, manifest)
    return None


@functools.lru_cache(maxsize=256)
def reconstructed(stored: Stored, kind: Kind, version: str | None) -> Bundle:
    return bundle_of(stored.loading().items(kind, version))


@functools.lru_cache(maxsize=256)
def path_rules(stored: Stored) -> Bundle:
    return bundle_of(stored.loading().path_rules())


@functools.lru_cache(maxsize=64)
def located(stored: Stored, listing: Bundle) -> Bundle:
    locate = stored.loading().located
    return bundle_of(locate(i) if i.kind in (Kind.SKILL, Kind.AGENT) else i for i in listing.items)


@functools.lru_cache(maxsize=32)
def _loading(stored: Stored) -> Loading:
    manifest = msgspec.json.decode(_text(stored.ledger, stored.blob), type=snapshot.Snapshot)
    return Loading(manifest, functools.partial(_text, stored.ledger))


@functools.lru_cache(maxsize=1024)
def _text(ledger: Path, blob: str) -> str:
    with contextlib.closing(sqlite3.connect(ledger, timeout=60)) as db:
        (data,) = db.execute("SELECT data FROM blobs WHERE hash = ?", (blob,)).fetchone()
    return segments.decompress(data).decode()
