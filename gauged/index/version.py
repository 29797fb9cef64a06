"""The index's version: a hash of the code and settings that give its rows their meaning."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import gauged
from gauged.core.text import key_of
from gauged.evidence.stores import Stores
from gauged.system import disk

_PACKAGES = ("core", "system", "parsing", "harnesses", "evidence", "index")
_ROOTS = ("index/build/indexing.py", "harnesses/*.py", "harnesses/*/adapter.py")
# Not `ast`, which takes half a second and differs between the Pythons of a host and a container.
_STRING_OR_COMMENT = r"""(?s)\"\"\".*?\"\"\"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*"""
_IMPORT = r"from gauged\.([\w.]+) import (\([^)]*|.*)"


def index_version(stores: Stores, *, may_write: bool = True) -> int:
    memory = stores.settings.memory
    settings = memory.stores, memory.write_tools, memory.retrieval_tools
    return key_of(_code_hash(stores.home.code_hash, may_write), settings) >> 32 or 1


@functools.cache
def _code_hash(kept_in: Path, may_write: bool) -> int:
    """It is worked out again only when a file has changed."""
    package = Path(gauged.__path__[0])
    stamp = key_of(*_file_states(package))
    with contextlib.suppress(OSError, ValueError):
        kept_stamp, kept = map(int, kept_in.read_bytes().split())
        if kept_stamp == stamp:
            return kept
    found = meaning_of(package)
    with contextlib.suppress(OSError):
        if may_write:
            disk.write_atomically(kept_in, b"%d %d\n" % (stamp, found))
    return found


def _file_states(package: Path) -> Iterator[tuple[str, int, int]]:
    for top in _PACKAGES:
        for folder, inner, names in os.walk(f"{package}/{top}"):
            inner[:] = sorted(name for name in inner if name != "__pycache__")
            for name in sorted(names):
                status = os.stat(f"{folder}/{name}")
                yield name, status.st_size, status.st_ctime_ns


def meaning_of(package: Path) -> int:
    """Of the builder, the harnesses and all that they import."""
    waiting = [path for pattern in _ROOTS for path in package.glob(pattern)]
    codes: dict[Path, str] = {}
    while waiting:
        if (path := waiting.pop()) not in codes and path.is_file():
            codes[path] = without_prose(path.read_text("utf-8"))
            for module, names in re.findall(_IMPORT, codes[path]):
                folder = package.joinpath(*module.split("."))
                waiting += [folder / f"{name}.py" for name in re.findall(r"\w+", names)]
                waiting.append(folder.with_suffix(".py"))
    return key_of(*(codes[path] for path in sorted(codes)))


def without_prose(source: str) -> str:
    """Without comments, docstrings and blank lines."""

    def kept(found: re.Match[str]) -> str:
        if not found[0].startswith('"""'):
            return "" if found[0].startswith("#") else found[0]
        before, _, indent = source[: found.start()].rpartition("\n")
        return found[0] if indent.strip() or before.endswith(("(", ",")) else ""

    lines = re.sub(_STRING_OR_COMMENT, kept, source).split("\n")
    return "\n".join(filter(None, map(str.rstrip, lines)))
