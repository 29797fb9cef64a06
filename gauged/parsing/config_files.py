"""Reading a harness's configuration files, where an unreadable file differs from a missing one."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gauged.core.errors import GaugedError
from gauged.core.text import clean, decode

Settings = dict[str, Any]

_MAX_FILE_BYTES = 32 << 20
_NOT_CONFIGURATION = frozenset({".git", ".venv", "__pycache__", "node_modules"})


class UnreadableError(GaugedError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(clean(f"{path} {cause}"))
        self.path = path


def text_at(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES or not path.is_file():
            raise UnreadableError(path, "is too large, or is not a file")
        return decode(path.read_bytes()).replace("\r\n", "\n")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return ""
    except OSError as error:
        raise UnreadableError(path, f"cannot be read: {error.strerror}") from error


def json_at(path: Path) -> Settings:
    """Empty if there is no such file."""
    try:
        value = json.loads(text_at(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UnreadableError(path, "is not valid JSON") from error
    if not isinstance(value, dict):
        raise UnreadableError(path, "does not hold a JSON object")
    return value


def children(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return []
    except OSError as error:
        raise UnreadableError(folder, f"cannot be read: {error.strerror}") from error


def files_under(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """The path itself, if it is a file. Links are followed, and each folder is entered once."""
    waiting, seen = [path] if os.path.exists(path) else [], set()
    while waiting:
        path = waiting.pop()
        if not os.path.isdir(path):
            if path.suffix in suffixes and os.path.isfile(path):
                yield path
        elif path.name not in _NOT_CONFIGURATION and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            waiting += reversed(children(path))


def peek(path: str | Path) -> Settings:
    """For looking only: whatever cannot be read is empty."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if os.path.isfile(path):
            value = json.loads(decode(Path(path).read_bytes()))
            return value if isinstance(value, dict) else {}
    return {}


def value_at(settings: object, keys: Iterable[str]) -> Any:
    value: Any = settings
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
