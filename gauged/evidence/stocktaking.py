"""Bringing a catalog into line with the segments that really lie in the archive's folder."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from gauged.evidence import segments
from gauged.evidence.catalog import Catalog
from gauged.evidence.segments import DamagedError, Segment
from gauged.system import disk


class Stock(NamedTuple):
    needless: list[str]
    """What an interrupted write or merge left."""
    strays: list[str]
    """Segments that neither their label nor the catalog says anything of."""


def take_stock(catalog: Catalog, archive: str) -> Stock:
    """It writes only to the catalog, which keeps what it knows of missing segments."""
    known = {segment.location(archive): segment for segment in catalog.all_segments()}
    stock, previous = Stock([], []), None
    for location in files_in(archive):
        if os.path.basename(location).startswith(disk.TEMPORARY):
            stock.needless.append(location)
        elif not location.endswith(segments.SUFFIX):
            continue
        elif not (segment := segment_at(archive, location, known.get(location))):
            stock.strays.append(location)
        elif previous and _covers(previous, segment) and _is_whole(archive, previous):
            stock.needless.append(location)
            catalog.remove_segment(segment)
        else:
            if segment != known.get(location) or (previous and _covers(previous, segment)):
                catalog.add(segment, os.path.getsize(location))
            previous = segment
    return stock


def files_in(archive: str) -> Iterator[str]:
    """The segments of one file come in their order."""
    for folder, _, names in os.walk(archive, onerror=_unless_missing):
        yield from (f"{folder}/{name}" for name in sorted(names))


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be listed has lost nothing."""
    if not isinstance(error, FileNotFoundError):
        raise error


def segment_at(archive: str, location: str, known: Segment | None) -> Segment | None:
    """Where the label and the catalog disagree, the bytes decide."""
    with contextlib.suppress(DamagedError):
        label = segments.read_label(location)
        is_placed = label.location(archive) == location
        if is_placed and (known in (None, label) or _is_other(archive, label, known)):
            return label
    return known


def _is_other(archive: str, label: Segment, known: Segment | None) -> bool:
    return bool(known and label.xxh128 != known.xxh128) and _is_whole(archive, label)


def _covers(earlier: Segment, later: Segment) -> bool:
    return earlier.file == later.file and later.end <= earlier.end


def _is_whole(archive: str, segment: Segment) -> bool:
    with contextlib.suppress(DamagedError):
        return len(segments.read(archive, segment)) == segment.length
    return False
