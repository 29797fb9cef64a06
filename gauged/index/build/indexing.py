"""Bringing the index up to date: only the sessions whose evidence changed are read."""

import contextlib
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gauged.core.errors import TooMuchError
from gauged.core.listener import Listener
from gauged.evidence.copying import NewSession
from gauged.evidence.stores import Stores
from gauged.index import store
from gauged.index.build import bases, checkpoints, forks, removal, sources
from gauged.index.build.desk import RESULT, Desk, Done, Elsewhere
from gauged.index.build.retracking import retrack
from gauged.index.build.writer import Writer
from gauged.index.reuse import first_seen
from gauged.index.tracking import remember_links, tracking_of
from gauged.system import locks
from gauged.system.workers import Workers

_COMMIT_EVERY_S = 1.5
_SPILL_FROM_BYTES = 4 << 20
_MOST_SESSIONS_IF_LIMITED = 64
_SIZE = "(SELECT total(size) FROM sources WHERE owner = name)"


class Indexer:
    """What is left to do is kept in the index itself, so a crash forgets none of it.

    The caller holds the index lock. With `most_bytes`, it raises `TooMuchError` rather than read
    more than that of a session.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        stores: Stores,
        listener: Listener,
        most_bytes: int | None = None,
    ) -> None:
        self.read: set[str] = set()
        self.matched: set[str] = set()
        self.db, self._stores, self._listener, self._most_bytes = db, stores, listener, most_bytes
        self._writer = Writer(db, stores.ledger, tracking_of(stores))
        self._workers, self._committed = Workers(), time.monotonic()
        self._spill = tempfile.SpooledTemporaryFile(_SPILL_FROM_BYTES, dir=str(stores.home.run))  # noqa: SIM115
        self._spilled: dict[str, tuple[int, int]] = {}
        """For each session that was read, where in the spill it has what it wrote."""
        self._reread: set[str] = set()

    def close(self) -> None:
        self._workers.close()
        self._spill.close()

    def note_changes(self, *, thorough: bool = False) -> None:
        """`thorough` compares every file with the catalog, not only those that it says changed."""
        db, stores = self.db, self._stores
        self._retrack()
        has_memories = sources.mark_stale(db, stores, self._writer.tracking, thorough=thorough)
        if not self._most_bytes:
            # Damage may have been repaired since.
            sources.mark(db, sources.damaged_sessions(db))
        if has_memories or not self._most_bytes:
            remember_links(db, stores.ledger)
            self._retrack()
        removal.remove_sessions(db, stores.ledger, only_stale=not stores.home.forgetting.exists())

    def take_in(self, offered: Iterable[NewSession], taken: Callable[[NewSession], None]) -> None:
        """Archive and read sessions in one go, unless the archive has a part of them already."""
        db, home, archive = self.db, self._stores.home, self._stores.archive
        is_known = "SELECT 1 FROM sources WHERE owner = ? LIMIT 1"
        new = [one for one in offered if not db.execute(is_known, (one.name,)).fetchall()]
        waiting: list[tuple[NewSession, Done]] = []

        def enter() -> None:
            with archive.writing():
                archive.notice_loss()
                archive.was_behind([one for _, done in waiting for one in done.captured])
                # The daemon may have been quicker.
                is_held = archive.catalog.latest
                first = [
                    pair
                    for pair in waiting
                    if not any(is_held(one.path) for one in pair[0].sources)
                ]
                archive.enter([one for _, done in first for one in done.captured])
            for session, done in first:
                files = ((file, size, session.name) for file, size in done.sizes.items())
                db.executemany("REPLACE INTO sources VALUES (?, ?, ?)", files)
                self._write(session.name, done.result)
                taken(session)
            waiting.clear()

        with (
            locks.locked(home.lock("intake")),
            archive.staging("intake"),
            self._listener.progress("Reading", len(new)) as advance,
            # No worker may still be staging when the folder is cleared.
            contextlib.closing(self._workers),
        ):
            results = self._each("take_in", new, [one.size for one in new])
            for session, done in zip(new, results, strict=True):
                store.insert(db, 0, done.shared)
                if done.result:
                    waiting.append((session, done))
                advance(1)
                if self._is_commit_due():
                    enter()
                    self._commit()
            enter()

    def read_stale(self) -> bool:
        """Return False if that named a memory folder which was not known."""
        db = self.db
        # Reading a fork can change what it and its parent inherited: those go round again.
        while True:
            if forks_of_changed := bases.outdated(db):
                sources.mark(db, forks_of_changed.values())
                checkpoints.drop(db, f"session IN ({', '.join(map(str, forks_of_changed))})")
            # In the order of the tables' keys, so that each page is written once.
            stale = db.execute(f"SELECT name, {_SIZE} FROM stale").fetchall()
            stale.sort(key=lambda pair: store.session_id(pair[0]))
            if stale:
                self._read(dict(stale))
            elif self._writer.compares_forks:
                break
            else:
                self._writer.flush()
                forks.compare_all(db)
                self._writer.compares_forks = True
        self._writer.flush()
        has_found, self._writer.has_found_stores = self._writer.has_found_stores, False
        return not has_found and tracking_of(self._stores) == self._writer.tracking

    def finish(self) -> None:
        """Search what was read for reuse, and let readers see it."""
        db, failed = self.db, []
        first_seen.settle(db)
        # By project, because a worker keeps a project's passages at hand.
        query = f"SELECT name, {_SIZE} FROM json_each(?) JOIN sessions ON session = value"
        names = [name for (name,) in db.execute("SELECT name FROM unmatched")]
        sizes = dict(
            db.execute(f"{query} ORDER BY project", (str(list(map(store.session_id, names))),))
        )
        self._allow(len(sizes))
        jobs = ((name, self._unspilled(name)) for name in sizes)
        work = [
            self._spilled[name][1] * 20 if name in self._spilled else size
            for name, size in sizes.items()
        ]
        with self._listener.progress("Matching", len(sizes)) as advance:
            for name, matched in zip(sizes, self._each("match", jobs, work), strict=True):
                self._writer.write_matched(name, matched)
                db.execute("DELETE FROM unmatched WHERE name = ?", (name,))
                failed += [matched.failure.name] if matched.failure else []
                advance(1)
                if self._is_commit_due():
                    self._commit()
        self.matched.update(sizes)
        self._spilled.clear()
        checkpoints.drop_unlikely(db)
        store.set_meta(db, is_complete=True)
        self._commit()
        if failed:
            more = f" and {len(failed) - 1:,} more" if failed[1:] else ""
            self._listener.warning(
                f"Reuse is unknown in session {failed[0]}{more}. Run: gauged doctor"
            )

    def _retrack(self) -> None:
        self._writer.tracking = tracking_of(self._stores)
        retrack(self.db, self._stores, self._writer)

    def _read(self, sizes: dict[str, float]) -> None:
        self._allow(len(sizes))
        self._reread.clear()
        query = "SELECT name FROM checkpoints CROSS JOIN sessions USING (session)"
        resumed = {name for (name,) in self.db.execute(query)}
        work = [0 if name in resumed else size for name, size in sizes.items()]
        with self._listener.progress("Indexing", len(sizes)) as advance:
            for name, done in zip(sizes, self._each("read", sizes, work), strict=True):
                store.insert(self.db, 0, done.shared)
                # A worker may have gone on from a checkpoint that has been replaced since.
                if name not in self._reread:
                    self._write(name, done.result)
                advance(1)
                if self._is_commit_due():
                    self._commit()

    def _each(
        self, method: str, jobs: Iterable[Any], sizes: list[float] | list[int]
    ) -> Iterator[Any]:
        """What a desk's method gives for each job, in order."""
        if self._most_bytes or len(sizes) < 2 or not self._workers.are_worth(sum(sizes)):
            return map(getattr(self._desk(), method), jobs)
        self._commit()
        work = Elsewhere(self._stores.home.path, self._writer.tracking, uuid.uuid4().hex, method)
        in_order = iter(sizes)
        return self._workers.map(
            work, jobs, total_bytes=sum(sizes), bytes_of=lambda _: next(in_order)
        )

    def _desk(self) -> Desk:
        return Desk(self.db, self._stores, self._writer.tracking, self._most_bytes)

    def _allow(self, sessions: int) -> None:
        if self._most_bytes and sessions > _MOST_SESSIONS_IF_LIMITED:
            raise TooMuchError

    def _write(self, name: str, packed: bytes | None) -> None:
        assert packed
        result = RESULT.decode(packed)
        self.db.execute("DELETE FROM stale WHERE name = ?", (name,))
        self._writer.write(result)
        self._spilled[name] = self._spill.seek(0, 2), self._spill.write(result.to_match)
        self.read.add(name)

    def _unspilled(self, name: str) -> bytes | None:
        if name not in self._spilled:
            return None
        self._spill.seek(self._spilled[name][0])
        return self._spill.read(self._spilled[name][1])

    def _is_commit_due(self) -> bool:
        return time.monotonic() - self._committed > _COMMIT_EVERY_S

    def _commit(self) -> None:
        """Readers may see this state, so in it no record may count for two sessions."""
        db, query = self.db, "SELECT name FROM stale WHERE is_miscounted LIMIT 1"
        while store.meta(db).get("is_complete") and (found := db.execute(query).fetchone()):
            done = self._desk().read(found[0])
            store.insert(db, 0, done.shared)
            self._write(found[0], done.result)
            self._reread.add(found[0])
        self._writer.flush()
        db.commit()
        self._committed = time.monotonic()
