"""A segment: one immutable, self-describing zstd file that holds a byte range of a source."""

import contextlib
import json
import os
import struct
import sys
import threading
from typing import NamedTuple

import xxhash

from gauged.core.errors import GaugedError
from gauged.core.text import key_of
from gauged.system.disk import make_private_folders, write_atomically

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 8 << 20
BLOCK_BYTES = 128 << 10
"""zstd's own unit. A longer segment has a check for each, so that damage costs only a part."""
SUFFIX = ".zst"
_MAX_NAME_BYTES = 220
# zstd decoders step over a frame with this magic number, so the label leaves the data readable.
_LABEL = struct.Struct("<II")
_SKIPPABLE = 0x184D2A50
_per_thread = threading.local()
digest = xxhash.xxh3_128_hexdigest
decompress, open_packed, PackingError = zstd.decompress, zstd.open, zstd.ZstdError


class DamagedError(GaugedError):
    """A segment is missing, or does not hold the bytes that were written to it."""


class Segment(NamedTuple):
    tree: str
    """The watched folder in which the source was found."""
    path: str
    generation: int
    offset: int
    length: int
    xxh128: str
    mtime_ns: int

    @property
    def end(self) -> int:
        return self.offset + self.length

    @property
    def file(self) -> int:
        return key_of(self.path, self.generation)

    def location(self, archive: str) -> str:
        folder, name = os.path.split(self.path)
        if len(os.fsencode(name)) > _MAX_NAME_BYTES:
            name = f"{name[:40]}~{key_of(name):x}"
        return f"{archive}{folder}/{name}.{self.generation:04}.{self.offset:012}{SUFFIX}"


class Staged(NamedTuple):
    """A segment that is written, but is not yet durable or in its place."""

    segment: Segment
    location: str
    stored_bytes: int


def is_document(path: str) -> bool:
    """A document that grew is a new version of it, and must stay apart when segments are merged."""
    return path.endswith(".md")


def compress(data: bytes) -> bytes:
    if not hasattr(_per_thread, "compressor"):
        _per_thread.compressor = zstd.ZstdCompressor(level=3)
    compressor: zstd.ZstdCompressor = _per_thread.compressor
    return compressor.compress(data, compressor.FLUSH_FRAME)


def write(archive: str, segment: Segment, data: bytes) -> int:
    """Store `data` durably and return the bytes that it takes."""
    stored, location = _stored(segment, data), segment.location(archive)
    make_private_folders(os.path.dirname(location))
    write_atomically(location, stored)
    return len(stored)


def stage(folder: str, segment: Segment, data: bytes) -> Staged:
    stored, location = _stored(segment, data), f"{folder}/{segment.file:x}.{segment.offset}"
    with open(location, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(stored)
    return Staged(segment, location, len(stored))


def _stored(segment: Segment, data: bytes) -> bytes:
    label = json.dumps(segment._asdict(), separators=(",", ":")).encode()
    frames, view = [label], memoryview(data)
    if len(data) > BLOCK_BYTES:
        starts = range(0, len(data), BLOCK_BYTES)
        frames.append(b"".join(_check_of(view[at : at + BLOCK_BYTES]) for at in starts))
    return b"".join([*(_LABEL.pack(_SKIPPABLE, len(one)) + one for one in frames), compress(data)])


def _check_of(block: bytes | memoryview) -> bytes:
    return xxhash.xxh3_64_digest(block)


def salvage(archive: str, segment: Segment) -> list[tuple[int, bytes]]:
    """The blocks of a damaged segment that pass their checks, each with its offset."""
    checks, data, decoder = b"", bytearray(), zstd.ZstdDecompressor()
    with (
        contextlib.suppress(OSError, struct.error, zstd.ZstdError, EOFError),
        open(segment.location(archive), "rb") as file,
    ):
        _, checks = (file.read(_LABEL.unpack(file.read(_LABEL.size))[1]) for _ in range(2))
        # In small steps, since the one that fails gives nothing.
        while stored := file.read(256):
            data += decoder.decompress(stored)
    blocks = ((at, bytes(data[at : at + BLOCK_BYTES])) for at in range(0, len(data), BLOCK_BYTES))
    return [
        (segment.offset + at, block)
        for number, (at, block) in enumerate(blocks)
        if _check_of(block) == checks[8 * number : 8 * number + 8]
    ]


def read(archive: str, segment: Segment) -> bytes:
    """Return the segment's bytes, checked against its hash."""
    return read_at(segment.location(archive), segment)


def read_at(location: str, segment: Segment) -> bytes:
    try:
        with open(location, "rb") as file:
            stored = file.read()
        data = decompress(stored[_LABEL.size + _LABEL.unpack_from(stored)[1] :])
    except PermissionError:
        raise
    except OSError as error:
        raise DamagedError(f"{location}: {error.strerror}") from error
    except (struct.error, zstd.ZstdError) as error:
        raise DamagedError(f"{location}: does not decompress") from error
    if digest(data) != segment.xxh128:
        raise DamagedError(f"{location}: does not match its hash")
    return data


def read_label(location: str) -> Segment:
    """Return what a segment says of itself."""
    try:
        with open(location, "rb") as file:
            magic, length = _LABEL.unpack(file.read(_LABEL.size))
            if magic == _SKIPPABLE:
                label = Segment(**json.loads(file.read(min(length, 1 << 20))))
                if list(map(type, label)) == [str, str, int, int, int, str, int]:
                    return label
    except PermissionError:
        raise
    except (OSError, struct.error, ValueError, TypeError):
        pass
    raise DamagedError(f"{location}: its label is unreadable")
