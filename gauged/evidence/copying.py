"""Finding the source files under a watched folder, and copying what is new in them."""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gauged.evidence import segments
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


def signature(status: os.stat_result) -> int:
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


def scan(tree: str, problems: dict[str, str]) -> list[tuple[str, int, int]]:
    """Each regular file's path, signature and time. Note what is unreadable in `problems`."""
    found, folders = [], [tree]
    while folders:
        for path, entry in _entries(folders.pop(), problems):
            try:
                if entry.is_dir():
                    if not entry.is_symlink() or _is_safe_to_follow(path):
                        folders.append(path)
                elif stat.S_ISREG((status := entry.stat()).st_mode):
                    found.append((path, signature(status), status.st_mtime_ns))
            except OSError as error:
                _note(error, path, problems)
    return found


def _entries(folder: str, problems: dict[str, str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """By descriptor, so that the kernel does not walk the whole path for each file."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        _note(error, folder, problems)
        return
    try:
        yield from [(f"{folder}/{entry.name}", entry) for entry in os.scandir(descriptor)]
    finally:
        os.close(descriptor)


def _note(error: OSError, path: str, problems: dict[str, str]) -> None:
    if not isinstance(error, FileNotFoundError):
        problems[path] = error.strerror or "unreadable"


def _is_safe_to_follow(link: str) -> bool:
    """A link to a folder on the way to it, or above one, would loop or take in the whole disk."""
    inside = os.path.realpath(link).rstrip("/") + "/"
    return not any(f"{os.path.realpath(above)}/".startswith(inside) for above in Path(link).parents)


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
