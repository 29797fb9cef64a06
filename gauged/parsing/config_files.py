"""Reading a harness's configuration files, where an unreadable file differs from a missing one."""

import json
import os
import stat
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
        status = path.stat()
        if status.st_size > _MAX_FILE_BYTES or not stat.S_ISREG(status.st_mode):
            raise UnreadableError(path, "is too large, or is not a file")
        return decode(path.read_bytes())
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
    waiting, seen = [path], set()
    while waiting:
        try:
            mode = (path := waiting.pop()).stat().st_mode
        except (OSError, ValueError):
            continue
        if not stat.S_ISDIR(mode):
            if path.suffix in suffixes and stat.S_ISREG(mode):
                yield path
        elif path.name not in _NOT_CONFIGURATION and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            waiting += reversed(children(path))


def peek(path: str | Path) -> Settings:
    """Like `json_at`, but whatever cannot be read is empty."""
    try:
        return object_in(decode(Path(path).read_bytes())) if os.path.isfile(path) else {}
    except OSError:
        return {}


def object_in(text: str) -> Settings:
    """Empty if the text is not a JSON object."""
    try:
        return table_at(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def value_at(settings: object, keys: Iterable[str]) -> Any:
    """None if there is nothing at these nested keys."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def table_at(settings: object, *keys: str) -> Settings:
    """Empty if there is no object at these nested keys."""
    return value if isinstance(value := value_at(settings, keys), dict) else {}


def list_at(settings: object, *keys: str) -> list[Any]:
    """Empty if there is no list at these nested keys."""
    return value if isinstance(value := value_at(settings, keys), list) else []
