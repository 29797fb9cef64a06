"""Reading files through an object, so that a commit can stand in for the work tree."""

import os
from collections.abc import Iterator

MAX_FILE_BYTES = 4 << 20
_MAX_FILES_PER_FOLDER = 2000
_MAX_DEPTH = 8


class Files:
    """The disk as it is. Paths are absolute."""

    def real(self, path: str) -> str:
        """With its links followed."""
        return path if "\0" in path else os.path.realpath(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(folder))[:_MAX_FILES_PER_FOLDER]
        except (OSError, ValueError):
            return []

    def read(self, path: str) -> bytes | None:
        """None if the file cannot be read, or is over `MAX_FILE_BYTES`."""
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError:
            return None
        return data if len(data) <= MAX_FILE_BYTES else None

    def markdown_under(self, folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        for name in self.names_in(folder):
            path = f"{folder}/{name}"
            if not self.is_folder(path):
                if name.endswith(".md"):
                    yield path
            elif (real := self.real(path)) not in above and len(above) < _MAX_DEPTH:
                yield from self.markdown_under(path, (*above, real))
