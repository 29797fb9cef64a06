"""The index's version: a hash of the code and settings that give its rows their meaning."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import gauged
from gauged.core.text import key_of
from gauged.evidence.stores import Stores
from gauged.system import disk

_PACKAGES = ("core", "system", "parsing", "harnesses", "evidence", "index")
_BUILDER = "index/build/indexing.py"


def index_version(stores: Stores) -> int:
    memory = stores.settings.memory
    settings = memory.stores, memory.write_tools, memory.retrieval_tools
    return key_of(_code_hash(stores.home.code_hash), settings) >> 32 or 1


@functools.cache
def _code_hash(kept_in: Path) -> int:
    """Parsing the code takes longer than a report, so it is done only when a file has changed."""
    package = Path(gauged.__path__[0])
    stamp = key_of(sys.version, *_file_states(package))
    with contextlib.suppress(OSError, ValueError):
        kept_stamp, kept = map(int, kept_in.read_bytes().split())
        if kept_stamp == stamp:
            return kept
    found = meaning_of(package)
    with contextlib.suppress(OSError):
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
    """Of the builder, the harnesses and all that they import. Comments and layout do not count."""
    import ast

    waiting = [
        package / _BUILDER,
        *package.glob("harnesses/*.py"),
        *package.glob("harnesses/*/adapter.py"),
    ]
    codes: dict[Path, str] = {}
    while waiting:
        if (path := waiting.pop()) in codes or not path.is_file():
            continue
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("gauged."):
                module = package.parent.joinpath(*(node.module or "").split("."))
                inside = (module / f"{one.name}.py" for one in node.names)
                waiting += [module.with_suffix(".py"), *inside]
            elif isinstance(body := getattr(node, "body", None), list):
                body[:] = [
                    one
                    for one in body
                    if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))
                ]
        codes[path] = ast.dump(tree)
    return key_of(*(codes[path] for path in sorted(codes)))
