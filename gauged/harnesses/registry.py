"""The only door to the harnesses.

A harness is a file `NAME.py` in this package, or a folder's `adapter.py`, that sets `HARNESS`.
"""

import functools
import importlib
from pathlib import Path

from gauged.harnesses.protocol import Harness

_DEFAULT = "claude_code"


@functools.cache
def by_name() -> dict[str, Harness]:
    package = Path(__file__).parent
    found: list[Harness] = []
    for path in (*package.glob("[!.]*.py"), *package.glob("*/adapter.py")):
        # Looking first spares every command the import of the other modules here.
        if b"\nHARNESS" in path.read_bytes():
            module = ".".join(path.relative_to(package).with_suffix("").parts)
            found.append(importlib.import_module(f".{module}", __package__).HARNESS)
    found.sort(key=lambda harness: (harness.name != _DEFAULT, harness.name))
    return {harness.name: harness for harness in found}


def default() -> Harness:
    """The one that `gauged install` is for. All hook events are taken to be its."""
    return by_name()[_DEFAULT]


def every() -> list[Harness]:
    """The default one first."""
    return list(by_name().values())


def current_roots() -> list[Path]:
    """The default harness's config folder, and those of the others where they exist."""
    first, *others = (harness.current_root() for harness in every())
    return [first, *filter(Path.is_dir, others)]


def owner_of(root: Path) -> Harness:
    """For a config folder that the ledger does not know yet."""
    return next((harness for harness in every() if harness.current_root() == root), default())
