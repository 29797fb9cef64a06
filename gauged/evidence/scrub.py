"""Masking scrubbed strings in everything that a data folder holds. It is safe to repeat."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from gauged.core.listener import Listener
from gauged.evidence import machine_records, masks, segments, snapshots
from gauged.evidence.catalog import File
from gauged.evidence.content import Span
from gauged.evidence.masks import Masks
from gauged.evidence.segments import DamagedError
from gauged.evidence.stores import Stores
from gauged.system import database, disk
from gauged.system.home import Home

_LEDGER_TEXTS = {
    "events": ("detail",),
    "journal": ("body",),
    "projects": ("cwd", "project"),
    "imported_projects": ("cwd", "project"),
    "repositories": ("project",),
}
"""The other columns are hashes, or name the folders that gauged archives."""
_NEEDED_AS_THEY_ARE = (masks.KIND, *machine_records.KINDS)


def carry_out(stores: Stores, listener: Listener) -> None:
    """The caller holds the `index` and `reading` locks. The index is deleted, to be made again."""
    home, archive = stores.home, stores.archive
    for derived in (home.index, home.cache):
        database.remove(derived)
    shutil.rmtree(home.status, ignore_errors=True)
    state, masking = masks.state_of(stores.ledger), Masks.of(stores.ledger)
    with archive.writing():
        for name in ("batch", "intake"):
            archive.clear_staging(name)
        archive.take_stock()
        files = archive.catalog.files()
        with listener.progress("Scrubbing", len(files)) as advance:
            for file in files:
                _mask_archived(stores, file, masking)
                advance(1)
    _mask_ledger(stores, masking)
    for path in _loose_files(home):
        _mask_in_place(path, masking)
    disk.write_atomically(home.masked, state)


def other_texts(stores: Stores) -> Iterator[bytes]:
    """All that a scrub masks outside the archive."""
    ledger = stores.ledger
    for table, columns in _LEDGER_TEXTS.items():
        rows = ledger.execute(f"SELECT {', '.join(columns)} FROM {table}")
        while some := rows.fetchmany(10_000):
            yield "\n".join(text for row in some for text in row).encode()
    yield from (segments.decompress(data) for (data,) in ledger.execute("SELECT data FROM blobs"))
    for path in _loose_files(stores.home):
        with contextlib.suppress(FileNotFoundError):
            yield path.read_bytes()


def _loose_files(home: Home) -> Iterator[Path]:
    """Those that are neither archived, nor a database, nor the user's own config."""
    for folder in (home.spool, home.refused, home.logs, home.backups, home.run, home.experiment):
        yield from (path for path in folder.rglob("*") if path.is_file() and path != home.masked)
    yield from home.path.glob(f"{home.ledger.name}.replaced*")
    yield from home.path.glob(f"{disk.TEMPORARY}*")


def _mask_archived(stores: Stores, file: File, masking: Masks) -> None:
    """All segments are masked before any is replaced, since a string can lie across two."""
    archive, staged = stores.archive, []
    content = archive.content(file, masking)
    for segment in archive.catalog.segments(file):
        with contextlib.suppress(DamagedError):
            data = content.read(Span(segment.offset, segment.end))
            if (digest := segments.digest(data)) != segment.xxh128:
                staged.append((segment._replace(xxh128=digest), segments.compress(data)))
    for segment, packed in staged:
        archive.write(segment, segments.decompress(packed))


def _mask_ledger(stores: Stores, masking: Masks) -> None:
    ledger = stores.ledger
    ledger.db.create_function("masked", 1, masking.text, deterministic=True)
    with ledger.writing():
        for table, columns in _LEDGER_TEXTS.items():
            only = f"AND kind NOT IN {_NEEDED_AS_THEY_ARE}" if table == "journal" else ""
            for column in columns:
                new = f"masked({column})"
                ledger.execute(
                    f"UPDATE OR REPLACE {table} SET {column} = {new} WHERE {column} != {new} {only}"
                )
        snapshots.mask(ledger, masking)
    database.scrub(ledger.db)


def _mask_in_place(path: Path, masking: Masks) -> None:
    """The daemon may have it open, and a spooled event's time is its file's."""
    with contextlib.suppress(FileNotFoundError):
        status, data = path.stat(), path.read_bytes()
        if (masked := masking.apply(data)) != data:
            with path.open("r+b", buffering=0) as file:
                file.write(masked)
                os.fsync(file.fileno())
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
