"""Copying what is new in a source file into the archive."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.evidence import segments
from gauged.evidence.scan import signature
from gauged.evidence.segments import Segment

# A second write within the file system's clock tick would leave the signature as it was.
_CLOCK_TICK_NS = 2_000_000_000
_PEEK_BYTES = 1 << 16

Captured = tuple[list[tuple[Segment, int]], int | None]
"""The new segments, each with the bytes that it takes, and the source's signature if settled."""


class Source(NamedTuple):
    tree: str
    path: str
    descriptor: int | None = None
    """Already open, so that a file which has since been deleted can still be read."""

    def open(self) -> int:
        """A descriptor for the caller to close. A named pipe does not make it wait."""
        if self.descriptor is None:
            return os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        return os.dup(self.descriptor)

    def chunks(self, *, last_bytes: int | None = None) -> Iterator[bytes]:
        """The file's bytes, or only its last ones. They end early if it cannot be read."""
        with contextlib.suppress(OSError):
            descriptor = self.open()
            try:
                offset = max(0, os.fstat(descriptor).st_size - last_bytes) if last_bytes else 0
                while chunk := os.pread(descriptor, _PEEK_BYTES, offset):
                    offset += len(chunk)
                    yield chunk
            finally:
                os.close(descriptor)


class UnreadableError(Exception):
    """The source could not be read. A failure to write the archive stays an `OSError`."""


def capture(archive: str, source: Source, held: Sequence[Segment], *, whole: bool) -> Captured:
    """Archive the bytes of `source` that follow `held`, or all of them if its prefix changed.

    `held` are the latest generation's segments: all of them if `whole`, else only the last.
    """
    try:
        descriptor = source.open()
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    try:
        status = os.fstat(descriptor)
        settled = whole and time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
        written = list(_write_new(archive, source, descriptor, status, held))
        return written, signature(status) if settled else None
    finally:
        os.close(descriptor)


def _write_new(
    archive: str, source: Source, descriptor: int, status: os.stat_result, held: Sequence[Segment]
) -> Iterator[tuple[Segment, int]]:
    generation, offset = (held[-1].generation, held[-1].end) if held else (0, 0)
    matches = (segments.digest(_read(descriptor, s.offset, s.length)) == s.xxh128 for s in held)
    continues = bool(held) and status.st_size >= offset and all(matches)
    if continues and status.st_size == offset:
        return
    # A document that grew is a new version of it, and must stay apart when segments are merged.
    if not continues or (offset and source.path.endswith(".md")):
        generation, offset = generation + 1, 0
    while True:
        data = _read(descriptor, offset, min(segments.MAX_BYTES, status.st_size - offset))
        if offset and not data:
            return
        digest, mtime_ns = segments.digest(data), status.st_mtime_ns
        segment = Segment(source.tree, source.path, generation, offset, len(data), digest, mtime_ns)
        yield segment, segments.write(archive, segment, data)
        offset = segment.end
        if offset >= status.st_size or not data:
            return


def _read(descriptor: int, offset: int, length: int) -> bytes:
    try:
        return os.pread(descriptor, length, offset)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
