"""Source files that a harness compressed. They are archived, and restored, unpacked."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from gauged.evidence import segments
from gauged.harnesses import registry

SUFFIX = ".zst"


def unpacked_path(path: str) -> str:
    """The same path, for any other file."""
    others = (one.unpacked_path(path) for one in registry.every() if path.endswith(SUFFIX))
    return next((one for one in others if one != path), path)


def is_packed(path: str) -> bool:
    return unpacked_path(path) != path


@contextlib.contextmanager
def unpacking(descriptor: int) -> Iterator[BinaryIO]:
    """Raise `OSError` for what cannot be unpacked."""
    packed = io.BytesIO(os.pread(descriptor, os.fstat(descriptor).st_size, 0))
    try:
        with segments.open_packed(packed) as file:
            yield file  # type: ignore[misc]
    except (segments.PackingError, EOFError) as error:
        raise OSError(0, "it is not whole zstd data") from error


def unpacked_copy(descriptor: int) -> int:
    """The descriptor of a nameless file, for the caller to close."""
    with tempfile.TemporaryFile() as copy, unpacking(descriptor) as file:
        shutil.copyfileobj(file, copy)
        copy.flush()
        return os.dup(copy.fileno())


def size_of(path: str, size_on_disk: int) -> int:
    """As it is archived."""
    if is_packed(path):
        with (
            contextlib.suppress(OSError),
            open(path, "rb") as file,
            unpacking(file.fileno()) as whole,
        ):
            return whole.seek(0, os.SEEK_END)
    return size_on_disk
