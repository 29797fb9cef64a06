"""Paths of other machines. An imported file goes by `/@MACHINE` and the path that it had there."""

import re

THIS = "this"
"""What the user calls this machine. Its own files that come back by an import go by it too."""
MARK = "/@"
NAME = re.compile(r"\w[\w.-]{0,62}")


def is_imported(path: str) -> bool:
    return path.startswith(MARK)


def split(path: str) -> tuple[str | None, str]:
    """The name that a path was imported under, if any, and the path on that machine."""
    if not is_imported(path):
        return None, path
    name, slash, rest = path[len(MARK) :].partition("/")
    return name, slash + rest


def plain(path: str) -> str:
    return split(path)[1]


def machine_of(path: str) -> str | None:
    """None for this machine."""
    name = split(path)[0]
    return None if name == THIS else name


def have_one_origin(path: str, other: str) -> bool:
    """Were both imported under one name, or neither at all?"""
    return split(path)[0] == split(other)[0]


def on(name: str | None, path: str) -> str:
    """A machine's own path, as it is held here."""
    return f"{MARK}{name}/{plain(path).removeprefix('/')}" if name else plain(path)
