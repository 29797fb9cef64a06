"""A backup: a second data folder that follows this one, and drops only what the user removed."""

import contextlib
import functools
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gauged.capture import forget
from gauged.capture.exclusions import removal_tombstone
from gauged.capture.merging import Merged, Merger, Offer
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.evidence import machine_records, masks, scrub, verify
from gauged.evidence.as_found import ledger_in
from gauged.evidence.catalog import File
from gauged.evidence.ledger import Ledger
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores, open_stores
from gauged.system import database, disk, locks
from gauged.system.home import Home

_NOT_CONTENT = ("lost+found", ".DS_Store", ".stfolder")


class BackedUp(NamedTuple):
    merged: Merged
    removed_files: int
    was_scrubbed: bool
    checked: verify.Verified


def back_up(source: Stores, target: Home, listener: Listener) -> BackedUp:
    def refuse() -> None:
        raise GaugedError(f"Another gauged is at work in {target.path}. Try again later.")

    _claim(source, target)
    with locks.locked(target.lock("index"), refuse):
        _check_it_is_ours(source.ledger, target)
        with locks.locked(target.lock("reading")):
            _copy_ledger(source.ledger, target)
            _copy_small_files(source.home, target)
        with open_stores(target, source.settings) as copy:
            with locks.locked(target.lock("reading")):
                removed = _remove_what_went(source, copy)
                is_unmasked = any(masks.are_pending(copy.ledger, h) for h in (target, source.home))
                was_scrubbed = is_unmasked and not copy.archive.catalog.is_bare()
                if is_unmasked:
                    scrub.carry_out(copy, listener)
            merger, offers = Merger(copy, mirror=True), _offers(source)
            with listener.progress("Copying", len(offers)) as advance:
                merger.add(offers, advance)
            copy.archive.merge_cold()
            with listener.progress("Verifying", len(offers)) as advance:
                checked = verify.verify(copy.archive, advance, merger.original)
        target.mark_as_backup(datetime.now(UTC).isoformat(timespec="seconds"))
    return BackedUp(merger.merged, removed, was_scrubbed, checked)


def _claim(source: Stores, target: Home) -> None:
    path = target.path
    for own in (source.home.path, *map(Path, source.trees.all())):
        if path.resolve().is_relative_to(own.resolve()):
            raise GaugedError(f"A backup cannot lie in {own}. Name a folder elsewhere.")
    if not target.is_backup():
        names = os.listdir(path) if path.exists() else []
        if any(name not in _NOT_CONTENT and not name.startswith(disk.TEMPORARY) for name in names):
            raise GaugedError(
                f"{path} holds other things, and is no backup that gauged made. Nothing was "
                f"changed. Name a new or empty folder, such as {path / 'gauged'}."
            )
        disk.make_private_folders(path)
        with contextlib.suppress(PermissionError):
            path.chmod(0o700)
        target.mark_as_backup()
    target.prepare()


def _check_it_is_ours(ledger: Ledger, target: Home) -> None:
    """Its ledger is about to be replaced, so this one must have grown from it."""
    if not (theirs := ledger_in(target)):
        return
    with contextlib.closing(theirs):
        first = machine_records.own(theirs)[:1]
        if first in ([], machine_records.own(ledger)[:1]) and ledger.goes_on_from(theirs):
            return
    raise GaugedError(
        f"{target.path} is the backup of another data folder, or of a later state of this one. "
        "Nothing was changed. Back up to a new folder. To take that one in, run: gauged archive "
        f"import {shlex.quote(str(target.path))}"
    )


def _copy_ledger(ledger: Ledger, target: Home) -> None:
    draft = target.run / "ledger.new"
    database.remove(draft)
    with contextlib.closing(database.connect(draft)) as db:
        ledger.db.backup(db)
    disk.sync_all([str(draft)])
    # A backup that someone ran a report on has these.
    for derived in (target.index, target.cache):
        database.remove(derived)
    for side in ("-wal", "-shm", "-journal"):
        Path(f"{target.ledger}{side}").unlink(missing_ok=True)
    os.replace(draft, target.ledger)
    disk.sync_folder(target.path)


def _copy_small_files(home: Home, target: Home) -> None:
    def files(one: Home) -> set[Path]:
        inside = (
            path for folder in (one.backups, one.refused, one.spool) for path in folder.glob("*")
        )
        return {
            path.relative_to(one.path) for path in (one.config, one.team, *inside) if path.is_file()
        }

    names = files(home)
    for name in files(target) - names:
        if name.parent.name != home.backups.name:
            (target.path / name).unlink()
    for name in names:
        # The daemon may take an event out of the spool meanwhile.
        with contextlib.suppress(FileNotFoundError):
            status, data = (home.path / name).stat(), (home.path / name).read_bytes()
            disk.make_private_folders((target.path / name).parent)
            disk.write_if_different(target.path / name, data)
            os.utime(target.path / name, ns=(status.st_atime_ns, status.st_mtime_ns))


def _remove_what_went(source: Stores, copy: Stores) -> int:
    """What the source merely lost stays."""
    catalog, tombstones = copy.archive.catalog, copy.ledger.tombstones()
    if not tombstones:
        return 0

    def has_gone(file: File) -> bool:
        """A later file can have the same path and generation."""
        there = source.archive.catalog.file(file.id)
        is_same = there and copy.archive.content(file).agrees_with(source.archive.content(there))
        return not is_same

    before = len(catalog.sizes())
    with copy.archive.writing():
        removed = (file for file in catalog.files() if removal_tombstone(file) in tombstones)
        copy.archive.remove(list(filter(has_gone, removed)))
    forget.purge(copy)
    if (count := before - len(catalog.sizes())) or source.home.forgetting.exists():
        for db in (copy.ledger.db, catalog.db):
            database.scrub(db)
    return count


def _offers(source: Stores) -> list[Offer]:
    catalog, masking = source.archive.catalog, Masks.of(source.ledger)
    gone, present = set(forget.covered(source)), catalog.present()
    files = [file for file in catalog.files() if file not in gone]
    latest = {file.path: file for file in files}
    # Unless a scrub is unfinished, the archive is masked already.
    masking = masking if masks.are_pending(source.ledger, source.home) else masks.NONE
    return [
        Offer(
            file,
            functools.partial(source.archive.content, file, masking),
            latest[file.path] == file,
            file.path in present,
        )
        for file in files
    ]
