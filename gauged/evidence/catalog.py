"""What the archive holds. It caches the segments' labels, and can be rebuilt from them."""

import os
import sqlite3
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from gauged.evidence.segments import Segment

_SCHEMA = """
BEGIN;
-- One generation of one source. Paths are blobs because a file name need not be UTF-8.
CREATE TABLE files (id INTEGER PRIMARY KEY, tree BLOB, path BLOB, generation INT, size INT,
                    mtime_ns INT);
CREATE INDEX files_by_path ON files (path, generation);
CREATE TABLE segments (file INT, offset INT, length INT, xxh128 TEXT, mtime_ns INT, stored INT,
                       PRIMARY KEY (file, offset)) WITHOUT ROWID;
-- Sources that existed at the last look. A null signature asks for a full comparison.
CREATE TABLE sources (path BLOB PRIMARY KEY, signature INT) WITHOUT ROWID;
-- Hashes of the sources that were turned away, each in one state and under one set of rules.
CREATE TABLE skipped (hash INTEGER PRIMARY KEY);
COMMIT;
"""
# Since when a generation is known to be replaced or deleted. The segments do not say, so a new
# catalog starts these times again. An earlier release's catalog lacks the table.
_OUTDATED = "CREATE TABLE IF NOT EXISTS outdated (file INTEGER PRIMARY KEY, since_ms INT)"
# The latest change of each file, so that the index need not compare them all.
_CHANGES = "CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, file INT UNIQUE);"
_CHANGES += "".join(
    f"CREATE TRIGGER on_{event} AFTER {event} ON files BEGIN DELETE FROM changes"
    f" WHERE file = {row}.id; INSERT INTO changes (file) VALUES ({row}.id); END;"
    for event, row in (("insert", "new"), ("update", "new"), ("delete", "old"))
)
# Sources that are not archived, because they equal a file from another machine or home folder.
_TWINS = "CREATE TABLE IF NOT EXISTS twins (path BLOB PRIMARY KEY, held BLOB) WITHOUT ROWID"
_NAMES, _AS_THEY_ARE = sys.getfilesystemencoding(), "surrogateescape"


class File(NamedTuple):
    id: int
    tree: str
    path: str
    generation: int
    size: int
    mtime_ns: int


class Totals(NamedTuple):
    files: int
    only_here: int
    source_bytes: int
    stored_bytes: int


class Catalog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        try:
            self.db.execute("PRAGMA synchronous = FULL")
            self.is_complete = {"changes", "twins"} <= {*self._tables()}
        except sqlite3.Error:
            self.db.close()
            raise

    def create_if_new(self) -> bool:
        """Add the tables that it lacks, and return whether it had none."""
        if is_new := not self._tables():
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.executescript(_SCHEMA)
        self.db.execute(_OUTDATED)
        self.db.execute(_TWINS)
        if "changes" not in self._tables():
            self.db.executescript(f"BEGIN; {_CHANGES} COMMIT;")
        return is_new

    def is_at(self, place: int) -> bool:
        """False for a copy, which can be older or newer than the archive copied with it."""
        return self._column("PRAGMA user_version") == [place]

    def settle_at(self, place: int) -> None:
        self.db.execute(f"PRAGMA application_id = {int.from_bytes(os.urandom(3))}")
        self.db.execute(f"PRAGMA user_version = {place}")

    def position(self) -> tuple[int, int]:
        """What tells this catalog from any other, and the number of its last change."""
        (identity,) = self._column("PRAGMA application_id")
        return identity, self._column("SELECT max(number) FROM changes")[0] or 0

    def changed_after(self, number: int) -> list[int]:
        """The files that were added, grew, were repaired or were removed."""
        rows = self.db.execute("SELECT file FROM changes WHERE number > ?", (number,))
        return [file for (file,) in rows]

    def is_bare(self) -> bool:
        """Is no file archived yet?"""
        return self.db.execute("SELECT 1 FROM files LIMIT 1").fetchone() is None

    def sizes(self) -> dict[int, int]:
        return dict(self.db.execute("SELECT id, size FROM files"))

    def files(self) -> list[File]:
        return self._files("ORDER BY path, generation")

    def file(self, file_id: int) -> File | None:
        return next(iter(self._files("WHERE id = ?", file_id)), None)

    def latest(self, path: str) -> File | None:
        found = self._files("WHERE path = ? ORDER BY generation DESC LIMIT 1", os.fsencode(path))
        return found[0] if found else None

    def generations(self, path: str) -> list[File]:
        return self._files("WHERE path = ? ORDER BY generation", os.fsencode(path))

    def files_under(self, top: str) -> list[File]:
        """Those whose paths begin so."""
        first = os.fsencode(top)
        where = "WHERE path BETWEEN ? AND ? ORDER BY path, generation"
        return self._files(where, first, first + b"\xff")

    def has_files_in(self, tree: str) -> bool:
        first = os.fsencode(f"{tree}/")
        return bool(self._files("WHERE path BETWEEN ? AND ? LIMIT 1", first, first + b"\xff"))

    def files_in(self, trees: Iterable[str], *, or_holding: Iterable[str] = ()) -> list[File]:
        """The files of these trees, and any others that have one of these parts in their path."""
        names, parts = list(map(os.fsencode, trees)), list(map(os.fsencode, or_holding))
        where = f"WHERE tree IN ({','.join('?' * len(names))})"
        return self._files(where + " OR instr(path, ?)" * len(parts), *names, *parts)

    def rewritten(self) -> list[File]:
        """Every generation but the first of the sources that still exist."""
        return self._files("CROSS JOIN sources USING (path) WHERE generation > 1")

    def changed_between(self, after_ns: int, until_ns: int) -> list[File]:
        """The newest first."""
        where = "WHERE mtime_ns > ? AND mtime_ns <= ? ORDER BY mtime_ns DESC"
        return self._files(where, after_ns, until_ns)

    def fragmented(self, before_ns: int, small_bytes: int) -> list[File]:
        """Files unchanged since `before_ns` that have several small segments."""
        several = (
            "SELECT file FROM segments WHERE file IN (SELECT file FROM segments WHERE offset > 0)"
            " AND length < ? GROUP BY file HAVING count(*) > 1"
        )
        return self._files(f"WHERE id IN ({several}) AND mtime_ns < ?", small_bytes, before_ns)

    def segments(self, file: File, *, from_byte: int = 0) -> list[Segment]:
        rows = self.db.execute(
            "SELECT offset, length, xxh128, mtime_ns FROM segments WHERE file = ?1 AND offset >="
            " ifnull((SELECT max(offset) FROM segments WHERE file = ?1 AND offset <= ?2), 0)"
            " ORDER BY 1",
            (file.id, from_byte),
        )
        return [Segment(file.tree, file.path, file.generation, *row) for row in rows]

    def all_segments(self) -> list[Segment]:
        """Those of one file come in their order."""
        rows = self.db.execute(
            "SELECT tree, path, generation, offset, length, xxh128, s.mtime_ns"
            " FROM segments s CROSS JOIN files ON id = file ORDER BY file, offset"
        )
        return [Segment(os.fsdecode(tree), os.fsdecode(path), *rest) for tree, path, *rest in rows]

    def hashes(self) -> dict[int, list[tuple[int, int, str]]]:
        """By file, the offset, length and hash of each segment. It is quicker than `segments`."""
        found: dict[int, list[tuple[int, int, str]]] = {}
        for row in self.db.execute("SELECT file, offset, length, xxh128 FROM segments"):
            found.setdefault(row[0], []).append(row[1:])
        return found

    def remove_segment(self, segment: Segment) -> None:
        query = "DELETE FROM segments WHERE file = ? AND offset = ?"
        self.db.execute(query, (segment.file, segment.offset))

    def add(self, segment: Segment, stored_bytes: int) -> None:
        """Enter a segment, in place of those that it covers."""
        file = segment.file
        covered = "DELETE FROM segments WHERE file = ? AND offset > ? AND offset < ?"
        self.db.execute(covered, (file, segment.offset, segment.end))
        self.db.execute(
            "INSERT OR REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?)",
            (file, segment.offset, segment.length, segment.xxh128, segment.mtime_ns, stored_bytes),
        )
        tree, path = os.fsencode(segment.tree), os.fsencode(segment.path)
        self.db.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET size = excluded.size, mtime_ns = excluded.mtime_ns WHERE excluded.size >= size",
            (file, tree, path, segment.generation, segment.end, segment.mtime_ns),
        )

    def has_more_sources_than(self, count: int) -> bool:
        return bool(self._column(f"SELECT 1 FROM sources LIMIT 1 OFFSET {count}"))

    def signatures(self, top: str = "") -> dict[str, int | None]:
        """Of the source at this path, or of those under it."""
        query = "SELECT path, signature FROM sources WHERE path"
        paths = tuple(map(os.fsencode, (top, f"{top}/", f"{top}0")))
        rows = self.db.execute(f"{query} = ? UNION ALL {query} BETWEEN ? AND ?", paths)
        return {path.decode(_NAMES, _AS_THEY_ARE): signature for path, signature in rows}

    def is_present(self, path: str) -> bool:
        query = "SELECT 1 FROM sources WHERE path = ?"
        return self.db.execute(query, (os.fsencode(path),)).fetchone() is not None

    def saw(self, path: str, signature: int | None) -> None:
        self.db.execute("REPLACE INTO sources VALUES (?, ?)", (os.fsencode(path), signature))
        latest = "SELECT id FROM files WHERE path = ? ORDER BY generation DESC LIMIT 1"
        self.db.execute(f"DELETE FROM outdated WHERE file = ({latest})", (os.fsencode(path),))
        self.db.execute("DELETE FROM twins WHERE path = ?", (os.fsencode(path),))

    def saw_twin(self, path: str, signature: int | None, held: File) -> None:
        self.saw(path, signature)
        self.db.execute(
            "INSERT INTO twins VALUES (?, ?)", tuple(map(os.fsencode, (path, held.path)))
        )
        self.db.execute("DELETE FROM outdated WHERE file = ?", (held.id,))

    def twins(self) -> dict[str, str]:
        """For each source that is not archived under its own path, the one that has its bytes."""
        rows = self.db.execute("SELECT path, held FROM twins")
        return {os.fsdecode(path): os.fsdecode(held) for path, held in rows}

    def part_twins(self, held: str) -> None:
        """The next sync looks at them as new."""
        rows = self.db.execute("SELECT path FROM twins WHERE held = ?", (os.fsencode(held),))
        self.lost([os.fsdecode(path) for (path,) in rows])

    def present(self) -> set[str]:
        """The archived paths that have a source, as far as gauged knows."""
        return {*self.signatures(), *self.twins().values()}

    def outdated(self) -> dict[int, int]:
        """For each generation that was replaced or deleted, when that was first noticed."""
        return dict(self.db.execute("SELECT file, since_ms FROM outdated"))

    def newly_outdated(self) -> list[int]:
        return self._column(
            "SELECT id FROM files f WHERE id NOT IN (SELECT file FROM outdated)"
            " AND (path NOT IN (SELECT path FROM sources UNION ALL SELECT held FROM twins)"
            " OR EXISTS (SELECT 1 FROM files WHERE path = f.path AND generation > f.generation))"
        )

    def note_outdated(self, now_ms: int) -> None:
        rows = [(file_id, now_ms) for file_id in self.newly_outdated()]
        self.db.executemany("INSERT INTO outdated VALUES (?, ?)", rows)

    def lost(self, paths: Iterable[str]) -> None:
        rows = [(os.fsencode(path),) for path in paths]
        for table in ("sources", "twins"):
            self.db.executemany(f"DELETE FROM {table} WHERE path = ?", rows)

    def skipped(self) -> set[int]:
        return set(self._column("SELECT hash FROM skipped"))

    def set_skipped(self, hashes: Iterable[int]) -> None:
        self.db.execute("DELETE FROM skipped")
        self.db.executemany("INSERT INTO skipped VALUES (?)", ((found,) for found in hashes))

    def remove(self, file: File) -> None:
        self.db.execute("DELETE FROM segments WHERE file = ?", (file.id,))
        self.db.execute("DELETE FROM files WHERE id = ?", (file.id,))
        self.db.execute("DELETE FROM outdated WHERE file = ?", (file.id,))
        if (latest := self.latest(file.path)) is None:
            self.lost([file.path])
        if latest is None or latest.generation < file.generation:
            self.part_twins(file.path)

    def totals(self, rewritten_transcripts: int) -> Totals:
        """A transcript that was rewritten is not whole anywhere else."""
        files, present, source_bytes, stored_bytes = self.db.execute(
            "SELECT (SELECT count(DISTINCT path) FROM files), (SELECT count(*) FROM sources)"
            " - (SELECT count(*) - count(DISTINCT held)"
            " FILTER (WHERE held NOT IN (SELECT path FROM sources)) FROM twins),"
            " total(length), total(stored) FROM segments"
        ).fetchone()
        only_here = files - present + rewritten_transcripts
        return Totals(files, only_here, int(source_bytes), int(stored_bytes))

    def _tables(self) -> list[str]:
        return self._column("SELECT name FROM sqlite_master")

    def _column(self, query: str) -> list[Any]:
        return [value for (value,) in self.db.execute(query)]

    def _files(self, clauses: str, *values: object) -> list[File]:
        query = f"SELECT id, tree, path, generation, size, mtime_ns FROM files {clauses}"
        return [
            File(
                file_id, tree.decode(_NAMES, _AS_THEY_ARE), path.decode(_NAMES, _AS_THEY_ARE), *rest
            )
            for file_id, tree, path, *rest in self.db.execute(query, values)
        ]
