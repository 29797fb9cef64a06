"""The archive: every source file, byte for byte, as generations of segments. It only grows."""

import contextlib
import itertools
import os
import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from gauged.core.text import key_of
from gauged.evidence import masks, segments
from gauged.evidence.catalog import Catalog, File
from gauged.evidence.content import Content
from gauged.evidence.copying import Captured, Copy, Source, UnreadableError
from gauged.evidence.masks import Masks
from gauged.evidence.segments import DamagedError, Segment
from gauged.evidence.stocktaking import take_stock
from gauged.system import database, disk, locks
from gauged.system.home import Home

_BATCH_FILES = 200
_THREADS = 8
_SMALL_SEGMENT_BYTES = 1 << 20
_HOT_NS = 120 * 10**9
_COLD_AFTER_NS = 30 * 60 * 10**9


class Archive:
    """Anyone may read. Writers go through `writing`."""

    def __init__(self, home: Home, catalog: Catalog) -> None:
        self.catalog = catalog
        self.folder = str(home.archive)
        self.emptied = home.run / "archive.emptied"
        self._home = home
        self._unfinished = home.run / "archive.unfinished"
        self._damage = home.run / "archive.damaged"

    @classmethod
    def open(cls, home: Home) -> "Archive":
        try:
            catalog = Catalog(database.connect(home.catalog))
        except sqlite3.DatabaseError as error:
            if not database.is_corruption(error):
                raise
            database.remove(home.catalog)
            catalog = Catalog(database.connect(home.catalog))
        archive = cls(home, catalog)
        if not (catalog.is_complete and catalog.is_at(archive._place())):
            with archive.writing():
                if not catalog.is_at(archive._place()):
                    archive.take_stock()
                    catalog.settle_at(archive._place())
        return archive

    def close(self) -> None:
        self.catalog.db.close()

    @contextlib.contextmanager
    def writing(self, when_busy: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Hold the archive's lock, first finishing whatever a crashed writer left."""
        with locks.locked(self._home.lock("archive"), when_busy):
            interrupted = self._unfinished.exists()
            self._unfinished.touch(0o600)
            if not self.catalog.create_if_new() and interrupted:
                self.clear_staging("batch")
                self.take_stock()
            with self.catalog.db:
                yield
            self._unfinished.unlink()

    def add(
        self,
        sources: Sequence[Source],
        *,
        admit: Callable[[list[Source]], list[Source]],
        masking: Callable[[], Masks],
        quick: bool = False,
        advance: Callable[[int], None] = lambda _: None,
    ) -> dict[str, str]:
        """Archive what is new in `sources`, in order. Return the unreadable ones, with reasons.

        With `quick`, the old bytes of a large file that is being written are taken as unchanged if
        its last segment is. They are all compared once it is quiet.
        """
        problems: dict[str, str] = {}
        with ThreadPoolExecutor(_THREADS) as pool:
            for offered in _batches(sources):
                with self.writing():
                    self.notice_loss()
                    # Under the lock, so that nothing slips in behind a forget or a scrub.
                    batch = admit(offered)
                    found = None
                    while found is None:
                        found = self._add_batch(pool, batch, masking(), quick)
                    problems |= found
                    advance(len(offered))
        return problems

    def _add_batch(
        self, pool: Executor, batch: list[Source], masking: Masks, quick: bool
    ) -> dict[str, str] | None:
        """None if it must be done again."""
        problems, captured, jobs = {}, [], []
        with self.staging("batch") as folder:
            try:
                for source in batch:
                    file = self.catalog.latest(source.path)
                    start = file.size if quick and file and _is_hot_and_large(file) else 0
                    held = self.catalog.segments(file, from_byte=start) if file else []
                    copy = Copy(folder, source, masking, held, whole=not start)
                    jobs.append(pool.submit(copy.finish))
                for source, job in zip(batch, jobs, strict=True):
                    try:
                        captured.append(job.result())
                    except UnreadableError as error:
                        if os.path.lexists(source.path):
                            problems[source.path] = str(error)
            except BaseException:
                # No thread may still be writing once the lock is released.
                pool.shutdown(cancel_futures=True)
                raise
            if self.was_behind(captured):
                return None
            self.enter(captured)
        return problems

    def was_behind(self, captured: Sequence[Captured]) -> bool:
        """Would these replace segments that the catalog lacks? It then takes those in."""
        places = (one.segment.location(self.folder) for some in captured for one in some.staged)
        if not any(map(os.path.exists, places)):
            return False
        before = self.catalog.position()
        self.take_stock()
        return self.catalog.position() != before

    @contextlib.contextmanager
    def staging(self, name: str) -> Iterator[str]:
        """A folder for segments on their way in. The caller holds a lock that keeps others out."""
        self.clear_staging(name)
        disk.make_private_folders(folder := self.staging_folder(name))
        try:
            yield folder
        finally:
            self.clear_staging(name)

    def staging_folder(self, name: str) -> str:
        return f"{self._home.staged}-{name}"

    def clear_staging(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.staging_folder(name))

    def enter(self, captured: Sequence[Captured]) -> None:
        """Make staged segments durable, and put them in place. Call it while `writing`."""
        staged, folders = [one for some in captured for one in some.staged], set[str]()
        disk.sync_all([one.location for one in staged])
        for segment, location, stored_bytes in staged:
            folder = os.path.dirname(final := segment.location(self.folder))
            if folder not in folders:
                disk.make_private_folders(folder)
            os.replace(location, final)
            self.catalog.add(segment, stored_bytes)
            folders.add(folder)
            while segment.offset == 0 and folder != self.folder:
                folders.add(folder := os.path.dirname(folder))
        disk.sync_all(folders)
        for path, _, signature in captured:
            self.catalog.saw(path, signature)

    def read(self, file: File) -> Iterator[bytes]:
        for segment in self.catalog.segments(file):
            yield segments.read(self.folder, segment)

    def content(self, file: File, masking: Masks = masks.NONE) -> Content:
        return Content.archived(self.folder, self.catalog.segments(file), masking)

    def write(self, segment: Segment, data: bytes) -> None:
        """Store a segment durably, in place of those that it covers. Call it while `writing`."""
        self.catalog.add(segment, segments.write(self.folder, segment, data))
        disk.sync_folder(os.path.dirname(segment.location(self.folder)))

    def note_outdated(self, now_ms: int) -> None:
        """Date the generations that were replaced or deleted since the last call."""
        if self.catalog.newly_outdated():
            with self.writing():
                self.catalog.note_outdated(now_ms)

    def note_damage(self, file_ids: set[int]) -> None:
        """Record the files that a verification could not repair."""
        disk.write_if_different(self._damage, " ".join(map(str, sorted(file_ids))).encode())

    def damaged(self) -> set[str]:
        """The source paths of the files that a verification could not repair."""
        return {file.path for file in map(self.catalog.file, self._damaged_ids()) if file}

    def notice_loss(self) -> bool:
        """Was the folder emptied? A marker keeps the answer, which a new segment hides."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        is_empty = all(name.startswith(self._home.staged.name) for name in names)
        if is_empty and self.catalog.sizes().keys() - self._damaged_ids():
            self.emptied.touch(0o600)
        return self.emptied.exists()

    def remove(self, files: Collection[File]) -> None:
        """Call it while `writing`. Folders that this empties go too: their names say something."""
        stems: dict[str, set[str]] = defaultdict(set)
        for file in files:
            start = Segment(file.tree, file.path, file.generation, 0, 0, "", 0)
            folder, name = os.path.split(start.location(self.folder))
            stems[folder].add(name.rsplit(".", 2)[0])
            self.catalog.remove(file)
        for folder, going in stems.items():
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                if name.endswith(segments.SUFFIX) and name.rsplit(".", 2)[0] in going:
                    os.unlink(f"{folder}/{name}")
            with contextlib.suppress(OSError):
                empty = folder
                while empty != self.folder:
                    os.rmdir(empty)
                    empty = os.path.dirname(empty)
        if damaged := self._damaged_ids():
            self.note_damage(damaged - {file.id for file in files})

    def merge_cold(self) -> None:
        """Join the many small segments that a watched file leaves, once it has gone quiet."""
        for file in self.catalog.fragmented(time.time_ns() - _COLD_AFTER_NS, _SMALL_SEGMENT_BYTES):
            # Merging removes segments, so it is left for later while anyone may be reading them.
            with locks.locked_if_free(self._home.lock("reading")) as is_free:
                if not is_free:
                    return
                with self.writing(), contextlib.suppress(DamagedError):
                    for run in _runs(self.catalog.segments(file)):
                        self._merge(run)

    def _damaged_ids(self) -> set[int]:
        noted = self._damage.read_bytes().split() if self._damage.exists() else []
        return {int(one) for one in noted if one.isdigit()}

    def _merge(self, run: Sequence[Segment]) -> None:
        data = b"".join(segments.read(self.folder, segment) for segment in run)
        digest, mtime_ns = segments.digest(data), run[-1].mtime_ns
        self.write(run[0]._replace(length=len(data), xxh128=digest, mtime_ns=mtime_ns), data)
        for segment in run[1:]:
            os.unlink(segment.location(self.folder))

    def take_stock(self) -> None:
        """Catalog every segment on disk, and clear what an interrupted write or merge left.

        Call it while `writing`.
        """
        with self.catalog.db:
            stock = take_stock(self.catalog, self.folder)
        for location in stock.needless:
            os.unlink(location)

    def _place(self) -> int:
        return key_of(os.stat(self._home.catalog).st_ino) >> 32 or 1


def _is_hot_and_large(file: File) -> bool:
    return file.size > _SMALL_SEGMENT_BYTES and 0 <= time.time_ns() - file.mtime_ns < _HOT_NS


def _batches(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """Split so that no batch names a path twice: the second must see what the first wrote."""
    batch: dict[str, Source] = {}
    for source in sources:
        if source.path in batch or len(batch) == _BATCH_FILES:
            yield list(batch.values())
            batch = {}
        batch[source.path] = source
    if batch:
        yield list(batch.values())


def _runs(held: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Group neighbouring small segments, each group small enough to be one segment."""

    def group(segment: Segment) -> tuple[bool, int]:
        return segment.length < _SMALL_SEGMENT_BYTES, segment.offset // segments.MAX_BYTES

    for (small, _), members in itertools.groupby(held, group):
        run = list(members)
        if small and len(run) > 1 and sum(s.length for s in run) == run[-1].end - run[0].offset:
            yield run
