"""A run's manifest: all that went into it, so that it can be run again to the same bytes.

It holds numbers and hashes but no name, path or text, so forgetting has nothing to remove from it.
"""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
import xxhash
from msgspec import Struct

import gauged
from gauged.advice.changes import markers
from gauged.core.errors import GaugedError
from gauged.core.window import NEVER_MS, Window
from gauged.evidence import segments, snapshots
from gauged.evidence.archive import Archive
from gauged.evidence.segments import Segment
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import versions
from gauged.harnesses.claude_code.records import length_before
from gauged.index.build import forks
from gauged.index.queries.contents import Contents
from gauged.research import agent_stores
from gauged.research.structs import copied
from gauged.research.studies import memories, notes, population, spec_file
from gauged.research.studies.measures import Family, families_of
from gauged.research.studies.memories import Memory
from gauged.research.studies.notes import Note
from gauged.research.studies.population import Candidate, Member
from gauged.research.studies.registry import Registration
from gauged.research.studies.spec import ANALYSER, Spec, Written

_RUN_CHARS = 12
_PARTS = (
    "SELECT file, size FROM transcripts JOIN sources USING (file)"
    " WHERE session = ? ORDER BY position"
)
_MEMORY_FILES = """SELECT file, size, folder FROM memory_files JOIN sources USING (file)
    WHERE at_ms < ? ORDER BY name, generation"""


class FilePrefix(Struct, array_like=True):
    """The first `length` bytes of an archived file, which is known by a hash of its path."""

    file: int
    length: int
    xxh128: str


class FrozenSession(Struct, array_like=True):
    """A session, and the bytes of it that the run read."""

    member: Member
    parts: list[FilePrefix]
    inherited: list[int]
    """What it copied from another session. A later fork could change who owns a record."""
    snapshot: str | None


class Change(Struct):
    at: datetime
    source: str
    what: str


class Registered(Struct):
    id: int
    at_ms: int
    number: int
    analyser: int


class Manifest(Struct):
    """A stored format."""

    spec: Spec
    spec_sha256: str
    analyser: int
    gauged: str
    registered: Registered | None
    """None for an exploratory run."""
    since_ms: int | None
    until_ms: int | None
    excluded: dict[str, int]
    uncovered: int
    """Sessions that an exploratory run takes in, though an instrument missed them."""
    claude_versions: list[str]
    changes: list[Change]
    sessions: list[FrozenSession]
    memories: list[Memory]
    memory_files: list[FilePrefix]
    notes: list[Note]

    def identity(self) -> str:
        """The same evidence under the same spec is the same run, whichever build made it."""
        unsigned = msgspec.structs.replace(self, gauged="")
        return hashlib.sha256(msgspec.json.encode(unsigned)).hexdigest()[:_RUN_CHARS]

    @property
    def files(self) -> list[FilePrefix]:
        return [*(part for one in self.sessions for part in one.parts), *self.memory_files]


class Study(NamedTuple):
    """A spec, and the sessions to run it on."""

    written: Written
    registration: Registration | None
    """None if it is not registered, or is to be explored."""
    window: Window = Window()
    project: str | None = None


def freeze(db: Connection, stores: Stores, study: Study) -> Manifest:
    """No clock is read: an open window closes with the last of its sessions.

    Where `--until` closes it, nothing from after that enters, not even a resumed session's rest.
    """
    spec, registration, window = study.written.spec, study.registration, study.window
    close_ms, registered = window.until_ms, None
    everyone = population.candidates(db, 0, close_ms)
    if registration:
        registered = copied(Registered, registration, analyser=registration.frozen.analyser)
        window = Window(registration.at_ms, close_ms)
        chosen = population.select(everyone, spec.population, registration.at_ms)
    else:
        lenient = msgspec.structs.replace(spec.population, needs=())
        chosen = population.select(everyone, lenient, 0, window.since_ms or 0, study.project or "")
    until_ms = close_ms or max((one.ended_ms + 1 for one in chosen.included), default=None)
    covered = Window(window.since_ms, until_ms)
    marked = markers(Contents(db, stores), covered) if chosen.included else []
    families = families_of(spec_file.measures_of(spec))
    projects = [one.project for one in chosen.included if one.project]
    needs_notes = families & {Family.TIERS, Family.CENSUS}
    needs_memories = families - {Family.POPULATION, Family.CATALOG}
    listed = notes.listed(db, stores, projects) if needs_notes else []
    archived = db.execute(_MEMORY_FILES, (close_ms or NEVER_MS,)) if needs_memories else ()
    is_left_out = agent_stores.left_out(db)
    kept = [(file, size) for file, size, folder in archived if not is_left_out(folder)]
    return Manifest(
        spec=spec,
        spec_sha256=study.written.sha256,
        analyser=ANALYSER,
        gauged=gauged.__version__,
        registered=registered,
        since_ms=window.since_ms,
        until_ms=until_ms,
        excluded=chosen.excluded,
        uncovered=sum(bool({*one.missing} & {*spec.population.needs}) for one in chosen.judged),
        claude_versions=_version_range(chosen.judged),
        changes=[Change(marker.at, marker.source, marker.what) for marker in marked],
        sessions=[_frozen(db, stores, one.member, close_ms) for one in chosen.included],
        memories=memories.described(db, stores.archive.catalog, close_ms) if needs_memories else [],
        memory_files=[_file_prefix(stores.archive, file, size) for file, size in kept],
        notes=[note for note in listed if note.created_ms < (close_ms or NEVER_MS)],
    )


def segments_of(archive: Archive, held: FilePrefix) -> list[Segment]:
    file = archive.catalog.file(held.file)
    if file is None or file.size < held.length:
        raise GaugedError(
            "Some of this run's evidence is no longer in the archive, so it cannot be run again. "
            "If you did not have it forgotten, run: gauged archive verify"
        )
    return [one for one in archive.catalog.segments(file) if one.offset < held.length]


def read(folder: str, stored: list[Segment], held: FilePrefix) -> Iterator[bytes]:
    """The bytes that a manifest names, checked against it."""
    digest = xxhash.xxh3_128()
    for chunk in _prefix(folder, stored, held.length):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != held.xxh128:
        raise GaugedError(
            f"The archive's copy of {stored[0].path} is not the one in this run's manifest. "
            "If you did not scrub it, run: gauged archive verify"
        )


def _prefix(folder: str, stored: list[Segment], length: int) -> Iterator[bytes]:
    """Segments are merged as a file goes cold, so a length can end inside one."""
    return (segments.read(folder, one)[: length - one.offset] for one in stored)


def _file_prefix(archive: Archive, file: int, length: int) -> FilePrefix:
    stored, digest = segments_of(archive, FilePrefix(file, length, "")), xxhash.xxh3_128()
    if [one.length for one in stored] == [length]:
        return FilePrefix(file, length, stored[0].xxh128)
    for chunk in _prefix(archive.folder, stored, length):
        digest.update(chunk)
    return FilePrefix(file, length, digest.hexdigest())


def _frozen(db: Connection, stores: Stores, member: Member, close_ms: int | None) -> FrozenSession:
    """The lengths are those that the index read: the daemon may have archived more since."""
    archive, parts = stores.archive, []
    for file, length in db.execute(_PARTS, (member.session,)).fetchall():
        kept = length
        if close_ms:
            stored = segments_of(archive, FilePrefix(file, length, ""))
            kept = length_before(b"".join(_prefix(archive.folder, stored, length)), close_ms)
        if kept:
            parts.append(_file_prefix(archive, file, kept))
    [(name,)] = db.execute("SELECT name FROM sessions WHERE session = ?", (member.session,))
    first = snapshots.first_of(stores.ledger, name, close_ms or NEVER_MS)
    inherited = sorted(forks.inherited_keys(db, member.session))
    return FrozenSession(member, parts, inherited, first.manifest if first else None)


def _version_range(judged: list[Candidate]) -> list[str]:
    """The oldest and the newest, as digits only."""
    seen = sorted({version for one in judged if (version := versions.parse(one.version))})
    return [".".join(map(str, version)) for version in dict.fromkeys([*seen[:1], *seen[-1:]])]
