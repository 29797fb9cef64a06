"""The work on one session, which any process can do: reading it, and searching it for reuse."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec import Struct

from gauged.core.errors import TooMuchError
from gauged.core.shelf import thaw
from gauged.core.text import key_of
from gauged.evidence import disk_facts, segments
from gauged.evidence.catalog import File
from gauged.evidence.copying import Captured, Copy, NewSession, Source, UnreadableError
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores, open_stores
from gauged.index import store, tables
from gauged.index.build import checkpoints, sources
from gauged.index.build.evidence import Evidence, Part
from gauged.index.build.session import Reading, read_on, read_whole
from gauged.index.build.shared_rows import SharedRows
from gauged.index.build.writings import Writings, writings_of
from gauged.index.fulltext import Passage
from gauged.index.reuse.library import Library
from gauged.index.reuse.match import Matched, Progress, match
from gauged.index.store import Values
from gauged.index.tracking import Tracking
from gauged.system import database
from gauged.system.home import Home

CHECKPOINT_FROM_BYTES = 256 << 10
"""A smaller session is as quickly read again whole."""
# One that was never seen to grow gets a checkpoint only if it is large and was written lately.
_LARGE_BYTES, _LATELY_NS = 8 << 20, 24 * 3600 * 10**9


class Result(Struct, array_like=True):
    """A `Reading`, ready to be written."""

    header: tables.Session
    is_whole: bool
    rows: Values
    provisional: dict[int, Values]
    checkpoint: checkpoints.Change | None
    to_match: bytes
    """A packed `_ToMatch`."""
    passages: list[Passage]
    disk_facts: dict[int, Any]


class Done(NamedTuple):
    shared: Values
    """These must reach the index even if the result does not."""
    result: bytes | None
    """Packed, since that crosses between processes more quickly."""
    captured: list[Captured] = []  # noqa: RUF012
    sizes: dict[int, int] = {}  # noqa: RUF012
    """The files that a new session was read from."""


class _ToMatch(Struct, array_like=True):
    writings: Writings
    progress: bytes | None


RESULT = msgspec.msgpack.Decoder(Result)
_TO_MATCH = msgspec.msgpack.Decoder(_ToMatch)


class Desk:
    """It only reads the index. With `most_bytes`, it refuses to read more of a session."""

    def __init__(
        self,
        db: sqlite3.Connection,
        stores: Stores,
        tracking: Tracking,
        most_bytes: int | None = None,
    ) -> None:
        self._db, self._stores, self._tracking, self._most_bytes = db, stores, tracking, most_bytes
        self._shared, self._library = SharedRows(db), Library(db)
        self._masks = Masks.of(stores.ledger)
        self._disk_facts = disk_facts.known(stores.ledger)
        self._last_event = store.meta(db).get("last_event", 0)

    def read(self, name: str) -> Done:
        session = store.session_id(name)
        if saved := checkpoints.load(self._db, session):
            state = thaw(saved.frozen)
            evidence = self._evidence(name, saved.last_event, state.offsets)
            self._allow(evidence, sum(state.offsets.values()))
            if reading := read_on(evidence, self._shared, state):
                return self._done(reading, saved)
        evidence = self._evidence(name)
        self._allow(evidence)
        has_grown = self._db.execute(
            "SELECT 1 FROM sessions WHERE session = ?", (session,)
        ).fetchall()
        pauses = _may_grow(evidence, has_grown=bool(has_grown))
        return self._done(read_whole(evidence, self._shared, pauses=pauses))

    def take_in(self, new: NewSession) -> Done:
        """Stage a session's files for the archive, and read it from the same buffers."""
        folder = self._stores.archive.staging_folder("intake")
        copies = {
            key_of(source.path, 1): Copy(folder, source, self._masks) for source in new.sources
        }
        unreadable = []

        def opener(part: Part, *_: object) -> Iterator[bytes]:
            try:
                yield from copies[part.file].chunks()
            except UnreadableError:
                unreadable.append(part)

        try:
            files = [_as_archived(source) for source in new.sources]
            evidence = self._evidence(new.name, files=files)
            pauses = _may_grow(evidence, has_grown=False)
            done = self._done(read_whole(evidence, self._shared, pauses=pauses, opener=opener))
        except UnreadableError:
            return Done({}, None)
        with contextlib.suppress(UnreadableError):
            if not unreadable:
                captured = [copy.finish() for copy in copies.values()]
                sizes = {part.file: part.size for part in (*evidence.parts, *evidence.metadata)}
                return Done(done.shared, done.result, captured, sizes)
        return Done(done.shared, None)

    def match(self, job: tuple[str, bytes | None]) -> Matched:
        """If what the session wrote is not given, it is read again."""
        name, packed = job

        def evidence() -> Evidence:
            return self._evidence(name)

        if packed:
            given = _TO_MATCH.decode(segments.decompress(packed))
            progress = (
                msgspec.msgpack.decode(given.progress, type=Progress) if given.progress else None
            )
            can_go_on = progress or given.writings.is_whole
            if can_go_on and (
                found := match(self._library, name, evidence, lambda: given.writings, progress)
            ):
                return found

        def read_again() -> Writings:
            self._allow(whole := evidence())
            return writings_of(whole)

        found = match(self._library, name, evidence, read_again, None)
        assert found
        return found

    def _evidence(
        self,
        name: str,
        after_event: int = 0,
        offsets: dict[int, int] | None = None,
        files: list[File] | None = None,
    ) -> Evidence:
        events = self._stores.ledger.events_between(name, after_event, self._last_event)
        return sources.evidence_of(
            self._db, self._stores, self._tracking, name, events, offsets or {}, files
        )._replace(disk_facts=self._disk_facts)

    def _allow(self, evidence: Evidence, read: int = 0) -> None:
        if self._most_bytes and sum(part.size for part in evidence.parts) - read > self._most_bytes:
            raise TooMuchError

    def _done(self, reading: Reading, saved: checkpoints.Loaded | None = None) -> Done:
        frozen = reading.checkpoint
        to_match = _ToMatch(reading.writings, saved.matched if saved else None)
        result = Result(
            reading.header,
            saved is None,
            store.values_of(reading.rows),
            {owner: store.values_of(rows) for owner, rows in reading.provisional.items()},
            checkpoints.change_to(frozen, self._last_event, saved) if frozen else None,
            segments.compress(msgspec.msgpack.encode(to_match)),
            reading.passages,
            reading.disk_facts,
        )
        return Done(store.values_of(self._shared.take()), msgspec.msgpack.encode(result))


def _as_archived(source: Source) -> File:
    try:
        status = os.stat(source.path)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    return File(
        key_of(source.path, 1), source.tree, source.path, 1, status.st_size, status.st_mtime_ns
    )


def _may_grow(evidence: Evidence, *, has_grown: bool) -> bool:
    size = sum(part.size for part in evidence.parts)
    is_late = time.time_ns() - evidence.changed_ns < _LATELY_NS
    return size >= CHECKPOINT_FROM_BYTES and (has_grown or (size >= _LARGE_BYTES and is_late))


@dataclass(frozen=True)
class Elsewhere:
    """Calls a method of a desk that the worker process opens once for each `run`."""

    home: Path
    tracking: Tracking
    run: str
    method: str

    def __call__(self, job: Any) -> Any:
        if _Opened.run != self.run:
            _Opened.held.close()
            stores = _Opened.held.enter_context(open_stores(Home(self.home)))
            db = _Opened.held.enter_context(contextlib.closing(database.connect(stores.home.index)))
            _Opened.run, _Opened.desk = self.run, Desk(db, stores, self.tracking)
        return getattr(_Opened.desk, self.method)(job)


class _Opened:
    run: ClassVar[str] = ""
    desk: ClassVar[Desk]
    held = contextlib.ExitStack()
