"""Checking every archived byte, and repairing from sources that still hold it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.archive import Archive
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError, Segment


class Damage(Struct):
    path: str
    """The source file, or the segment itself if nothing says whose it is."""
    problem: str
    repaired: bool = False


class Verified(Struct):
    files: int
    segments: int
    source_bytes: int
    damage: list[Damage]


class Survey(NamedTuple):
    held: dict[File, list[Segment]]
    missing: set[str]
    """The sources of segments that are not on disk."""
    strays: list[str]
    """Segments on disk that the catalog does not have."""


def survey(archive: Archive, when_busy: Callable[[], None] = lambda: None) -> Survey:
    """Compare the catalog with the folder, and open no segment."""
    with archive.writing(when_busy):
        held = {file: archive.catalog.segments(file) for file in archive.catalog.files()}
        folders = os.walk(archive.folder, onerror=_unless_missing)
        paths = (os.path.join(folder, name) for folder, _, names in folders for name in names)
        found = {path for path in paths if path.endswith(segments.SUFFIX)}
    sources = {s.location(archive.folder): s.path for some in held.values() for s in some}
    missing = {sources[gone] for gone in sources.keys() - found}
    return Survey(held, missing, sorted(found - {*sources}))


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be listed has lost nothing."""
    if not isinstance(error, FileNotFoundError):
        raise error


def verify(archive: Archive, advance: Callable[[int], None], *, repair: bool) -> Verified:
    """The caller must keep merges away, by holding the index lock."""
    held, _, strays = survey(archive)
    damage, left = [], set()
    with ThreadPoolExecutor(2) as pool:
        checked = pool.map(lambda file: list(_problems(archive, file, held[file])), held)
        for file, problems in zip(held, checked, strict=True):
            for segment, problem in problems:
                fixed = repair and _repair(archive, segment, held[file])
                damage.append(Damage(clean(file.path), clean(problem), fixed))
                if not fixed:
                    left.add(file.id)
                strays = [path for path in strays if path != segment.location(archive.folder)]
            advance(1)
    for path in strays:
        damage.append(Damage(clean(path), "its label is unreadable, so its source is unknown"))
    archive.note_damage(left)
    count = sum(map(len, held.values()))
    return Verified(len(held), count, sum(file.size for file in held), damage)


def _problems(archive: Archive, file: File, held: list[Segment]) -> Iterator[tuple[Segment, str]]:
    end = 0
    for segment in held:
        if segment.offset > end:
            gap = segment._replace(offset=end, length=segment.offset - end, xxh128="")
            span = f"bytes {end:,} to {segment.offset:,} of generation {file.generation}"
            yield gap, f"{span} are missing"
        end = segment.end
        try:
            segments.read(archive.folder, segment)
            if segments.read_label(segment.location(archive.folder))[1:] != segment[1:]:
                yield segment, f"{segment.location(archive.folder)}: its label has changed"
        except DamagedError as error:
            yield segment, str(error)


def _repair(archive: Archive, damaged: Segment, held: list[Segment]) -> bool:
    """Rewrite a segment from bytes that match its hash. For a gap, all the others must match."""
    data = None
    with contextlib.suppress(DamagedError):
        data = segments.read(archive.folder, damaged)
    with contextlib.suppress(OSError), open(damaged.path, "rb") as source:
        to_match, read = [damaged] if damaged.xxh128 else held, partial(os.pread, source.fileno())
        if all(segments.digest(read(s.length, s.offset)) == s.xxh128 for s in to_match):
            data = read(damaged.length, damaged.offset)
    if data is None or damaged.xxh128 not in ("", segments.digest(data)):
        return False
    whole = damaged._replace(xxh128=segments.digest(data))
    with archive.writing():
        archive.write(whole, data)
    return True
