"""Checking every archived byte, and repairing from sources that still hold it."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec import Struct

from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.archive import Archive
from gauged.evidence.catalog import File
from gauged.evidence.content import Content, Span
from gauged.evidence.masks import Masks
from gauged.evidence.segments import DamagedError, Segment
from gauged.evidence.stocktaking import files_in, segment_at

Originals = Callable[[File], Content | None]
"""Where else a file's bytes may be."""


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
        return _compared(archive)


def _compared(archive: Archive) -> Survey:
    held = {file: archive.catalog.segments(file) for file in archive.catalog.files()}
    found = {path for path in files_in(archive.folder) if path.endswith(segments.SUFFIX)}
    sources = {s.location(archive.folder): s.path for some in held.values() for s in some}
    missing = {sources[gone] for gone in sources.keys() - found}
    return Survey(held, missing, sorted(found - {*sources}))


def strays(archive: Archive) -> list[str]:
    """The segments of which nothing says whose they are. It takes no lock, and writes nothing."""
    known = {one.location(archive.folder) for one in archive.catalog.all_segments()}
    found = (path for path in files_in(archive.folder) if path.endswith(segments.SUFFIX))
    return [
        path for path in found if path not in known and not segment_at(archive.folder, path, None)
    ]


def sources_of(archive: Archive, masks: Masks) -> Originals:
    """A file's source on this machine, or its twin."""
    twins = {held: path for path, held in archive.catalog.twins().items()}
    return lambda file: Content.on_disk(twins.get(file.path, file.path), file.size, masks)


def verify(
    archive: Archive, advance: Callable[[int], None], originals: Originals | None
) -> Verified:
    """Repair from `originals`, if given. The caller holds the index lock, to keep merges away."""
    with archive.writing():
        archive.take_stock()
        surveyed = _compared(archive)
    verified, left = _check(archive, surveyed, advance, originals)
    archive.note_damage(left)
    return verified


def verify_as_found(
    archive: Archive, strays: list[str], advance: Callable[[int], None]
) -> Verified:
    """It writes nothing."""
    return _check(archive, _compared(archive)._replace(strays=strays), advance, None)[0]


def _check(
    archive: Archive, surveyed: Survey, advance: Callable[[int], None], originals: Originals | None
) -> tuple[Verified, set[int]]:
    """With the files that are still damaged."""
    held, _, strays = surveyed
    damage, left = [], set()
    with ThreadPoolExecutor(2) as pool:
        checked = pool.map(lambda file: list(_problems(archive, file, held[file])), held)
        for file, problems in zip(held, checked, strict=True):
            for segment, problem in problems:
                fixed = bool(originals and _repair(archive, segment, file, originals(file)))
                damage.append(Damage(clean(file.path), clean(problem), fixed))
                if not fixed:
                    left.add(file.id)
                strays = [path for path in strays if path != segment.location(archive.folder)]
            advance(1)
    for path in strays:
        damage.append(Damage(clean(path), "its label is unreadable, so its source is unknown"))
    count = sum(map(len, held.values()))
    return Verified(len(held), count, sum(file.size for file in held), damage), left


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


def _repair(archive: Archive, damaged: Segment, file: File, original: Content | None) -> bool:
    """Rewrite a segment from bytes that match its hash. For a gap, all the others must match."""
    data = None
    with contextlib.suppress(DamagedError):
        data = segments.read(archive.folder, damaged)
    with contextlib.suppress(DamagedError):
        to_match = [damaged] if damaged.xxh128 else archive.catalog.segments(file)
        if original and all(
            segments.digest(original.read(Span(one.offset, one.end))) == one.xxh128
            for one in to_match
        ):
            data = original.read(Span(damaged.offset, damaged.end))
    if data is None or damaged.xxh128 not in ("", segments.digest(data)):
        return False
    whole = damaged._replace(xxh128=segments.digest(data))
    with archive.writing():
        archive.write(whole, data)
    return True
