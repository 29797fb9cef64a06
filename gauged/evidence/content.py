"""The bytes of a file, archived or on disk, by range. Parts of an archived one may be damaged."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.evidence import masks, packed, segments
from gauged.evidence.masks import Masks
from gauged.evidence.segments import DamagedError, Segment


class Span(NamedTuple):
    start: int
    end: int


class Content:
    """`pieces` are the ranges that it should have, each with its hash if that is known."""

    def __init__(self, size: int, pieces: dict[Span, str], read: masks.Read) -> None:
        self.size, self.pieces, self._read = size, pieces, read

    @classmethod
    def archived(cls, folder: str, held: Sequence[Segment], masking: Masks) -> "Content":
        @functools.lru_cache(maxsize=3)
        def parts_of(segment: Segment) -> list[tuple[int, bytes]]:
            try:
                return [(segment.offset, segments.read(folder, segment))]
            except DamagedError:
                return segments.salvage(folder, segment)

        def parts_in(start: int, end: int) -> Iterator[tuple[int, bytes]]:
            touched = (one for one in held if one.offset < end and start < one.end)
            return (part for one in touched for part in parts_of(one))

        def read(offset: int, length: int) -> bytes:
            """Masks look a little beyond a range, so what is damaged only has to keep its place."""
            found, at, end = [], offset, min(size, offset + length)
            for start, data in parts_in(offset, end):
                if start < end and at < start + len(data):
                    found += [b"\n" * (start - at), data[max(0, at - start) : end - start]]
                    at = min(end, start + len(data))
            return b"".join(found) + b"\n" * (end - at)

        def checked(offset: int, length: int) -> bytes:
            at, end = offset, min(size, offset + length)
            for start, data in parts_in(offset, end):
                if start <= at < start + len(data):
                    at = start + len(data)
            if at < end:
                raise DamagedError(f"{held[0].path}: a segment is damaged or missing")
            return masked(offset, length)

        size, masked = max(one.end for one in held), masking.over(read)
        return cls(size, {Span(one.offset, one.end): one.xxh128 for one in held}, checked)

    @classmethod
    def on_disk(cls, path: str, size: int, masking: Masks) -> "Content":
        """Of a file that a harness compressed, the unpacked bytes."""

        def read(offset: int, length: int) -> bytes:
            try:
                with open(path, "rb") as file:
                    if packed.is_packed(path):
                        with packed.unpacking(file.fileno()) as unpacked:
                            unpacked.seek(offset)
                            return unpacked.read(max(0, min(length, size - offset)))
                    return os.pread(file.fileno(), max(0, min(length, size - offset)), offset)
            except OSError as error:
                raise DamagedError(f"{path}: {error.strerror}") from error

        starts = range(0, size or 1, segments.MAX_BYTES)
        spans = (Span(start, min(size, start + segments.MAX_BYTES)) for start in starts)
        return cls(size, dict.fromkeys(spans, ""), masking.over(read))

    def read(self, span: Span) -> bytes:
        """Raise `DamagedError` unless all of it is there."""
        data = self._read(span.start, span.end - span.start)
        if len(data) != span.end - span.start:
            raise DamagedError("It is shorter than it was.")
        return data

    def whole_parts(self) -> Iterator[tuple[int, bytes]]:
        """Each undamaged piece, or else its undamaged blocks, with the offset."""
        done = 0
        for first, end in self.pieces:
            starts = range(first, end, segments.BLOCK_BYTES)
            blocks = [Span(at, min(end, at + segments.BLOCK_BYTES)) for at in starts]
            for start, stop in (Span(first, end), *blocks):
                with contextlib.suppress(DamagedError):
                    if stop > done or not self.size:
                        data = self.read(Span(start := max(start, done), stop))
                        done = stop
                        yield start, data

    def chunks(self) -> Iterator[bytes]:
        return (data for _, data in self.whole_parts())

    def agrees_with(self, other: "Content") -> bool | None:
        """Is one the beginning of the other? None if damage leaves nothing to compare."""
        shorter, longer = sorted((self, other), key=lambda one: one.size)
        verdict = None
        for span, digest in shorter.pieces.items():
            with contextlib.suppress(DamagedError):
                is_same = bool(digest) and digest == longer.pieces.get(span)
                if not is_same and shorter.read(span) != longer.read(span):
                    return False
                verdict = True
        return verdict

    def lacking_in(self, other: "Content") -> Iterator[Span]:
        """Its ranges for which the other has no piece."""
        for start, end in self.pieces:
            at = start
            for held in other.pieces:
                if held.start < end and at < held.end:
                    if at < held.start:
                        yield Span(at, held.start)
                    at = held.end
            if at < end:
                yield Span(at, end)
