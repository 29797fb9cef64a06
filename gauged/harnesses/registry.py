"""The only door to the harnesses.

A harness is a file `NAME.py` in this package, or a folder's `adapter.py`, that sets `HARNESS`.
"""

import functools
import importlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from gauged.core.errors import GaugedError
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


def others() -> list[Harness]:
    """All but the default one."""
    return every()[1:]


def current_roots() -> list[Path]:
    """The default harness's config folder. The others' are found by `capture.discovery`."""
    return [default().current_root()]


def in_use(known: Iterable[Harness] = ()) -> list[Harness]:
    """The `known` ones, and those that have a config folder here. Failing all, the default one."""
    known = list(known)

    def is_here(harness: Harness) -> bool:
        root = harness.current_root()
        # Other programs make folders in the default harness's, as for skills.
        if harness is default():
            is_chosen = os.environ.get(harness.root_variable or "")
            return (
                bool(is_chosen) or harness.is_root(root) or any(map(Path.is_file, root.glob("*")))
            )
        return root.is_dir()

    return [one for one in every() if one in known or is_here(one)] or [default()]


def named(typed: str) -> Harness:
    """By its name or title, or the first word of that."""
    wanted = re.sub(r"[ -]", "_", typed.strip().lower())
    for harness in every():
        if wanted in (harness.name, harness.name.partition("_")[0]):
            return harness
    raise GaugedError(f"There is no harness {typed!r}. gauged knows: {', '.join(by_name())}.")


def owner_of(root: Path) -> Harness:
    """For a config folder that the ledger does not know yet."""
    current = (harness for harness in every() if harness.current_root() == root)
    return next(current, None) or next((one for one in every() if one.is_root(root)), default())
