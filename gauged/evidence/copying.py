"""Copying what is new in a source file into the archive."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.evidence import packed, segments
from gauged.evidence.masks import Masks
from gauged.evidence.scan import settled_signature
from gauged.evidence.segments import Segment, Staged

_PEEK_BYTES = 1 << 16


class Captured(NamedTuple):
    path: str
    staged: list[Staged]
    signature: int | None
    """The source's, if it has settled."""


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
                if packed.is_packed(self.path):
                    with packed.unpacking(descriptor) as file:
                        yield from iter(lambda: file.read(_PEEK_BYTES), b"")
                    return
                offset = max(0, os.fstat(descriptor).st_size - last_bytes) if last_bytes else 0
                while chunk := os.pread(descriptor, _PEEK_BYTES, offset):
                    offset += len(chunk)
                    yield chunk
            finally:
                os.close(descriptor)


class NewSession(NamedTuple):
    """A session's files, none of which is archived yet."""

    name: str
    sources: list[Source]
    size: int


class UnreadableError(Exception):
    """The source could not be read. A failure to write the archive stays an `OSError`."""


class Copy:
    """Stages the bytes of `source` that follow `held`, or all of them if its prefix changed.

    `held` are the latest generation's segments: all of them if `whole`, else only the last.
    """

    def __init__(
        self,
        folder: str,
        source: Source,
        masks: Masks,
        held: Sequence[Segment] = (),
        *,
        whole: bool = True,
    ) -> None:
        self._folder, self._source, self._held, self._whole = folder, source, held, whole
        self._masks = masks
        self._staged: list[Staged] = []
        self._signature: int | None = None
        self._new = self._stage_new()

    def chunks(self) -> Iterator[bytes]:
        """The new bytes. The first call has them from the buffer that they are staged from."""
        for number in itertools.count():
            if number < len(self._staged):
                yield segments.read_at(self._staged[number].location, self._staged[number].segment)
            elif (data := next(self._new, None)) is not None:
                yield data
            else:
                return

    def finish(self) -> Captured:
        for _ in self._new:
            pass
        return Captured(self._source.path, self._staged, self._signature)

    def _stage_new(self) -> Iterator[bytes]:
        try:
            descriptor = self._source.open()
        except OSError as error:
            raise UnreadableError(error.strerror) from error
        try:
            status, last = os.fstat(descriptor), None
            signature = settled_signature(status) if self._whole else None
            size = _unpack(descriptor) if packed.is_packed(self._source.path) else status.st_size
            new = _new_segments(
                self._source, descriptor, size, status.st_mtime_ns, self._held, self._masks
            )
            for segment, data in new:
                self._staged.append(segments.stage(self._folder, segment, data))
                if segment.end < size:
                    yield data
                else:
                    last = data
        finally:
            os.close(descriptor)
        self._signature = signature
        # Only now, since a session can have more files than a process may hold open.
        if last is not None:
            yield last


def _unpack(descriptor: int) -> int:
    """Make it stand for the unpacked bytes, and return how many they are."""
    try:
        os.dup2(copy := packed.unpacked_copy(descriptor), descriptor, inheritable=False)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    os.close(copy)
    return os.fstat(descriptor).st_size


def _new_segments(
    source: Source, descriptor: int, size: int, mtime_ns: int, held: Sequence[Segment], masks: Masks
) -> Iterator[tuple[Segment, bytes]]:
    generation, offset = (held[-1].generation, held[-1].end) if held else (0, 0)
    as_it_is = functools.partial(_read, descriptor)
    masked = masks.over(as_it_is)
    as_it_was = masks.over(lambda at, length: as_it_is(at, max(0, min(length, held[-1].end - at))))
    readings = (as_it_is, masked, as_it_was) if masks else (as_it_is,)
    matches = (
        any(segments.digest(read(s.offset, s.length)) == s.xxh128 for read in readings)
        for s in held
    )
    continues = bool(held) and size >= offset and all(matches)
    if continues and size == offset:
        return
    if not continues or (offset and segments.is_document(source.path)):
        generation, offset = generation + 1, 0
    # The new bytes can complete a scrubbed string, whose start is then masked too.
    for last in (s for s in held if masks and 0 < offset < s.end + masks.margin_bytes):
        if (digest := segments.digest(data := masked(last.offset, last.length))) != last.xxh128:
            yield last._replace(xxh128=digest), data
    while True:
        data = masked(offset, min(segments.MAX_BYTES, size - offset))
        if offset and not data:
            return
        digest = segments.digest(data)
        segment = Segment(source.tree, source.path, generation, offset, len(data), digest, mtime_ns)
        yield segment, data
        offset = segment.end
        if offset >= size or not data:
            return


def _read(descriptor: int, offset: int, length: int) -> bytes:
    try:
        return os.pread(descriptor, length, offset)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
