"""The tables of `gauged show`: for each, its rows, its columns and its method."""

import importlib
from typing import NamedTuple

from gauged.core.output import Table
from gauged.index.queries.view import View

LIFELONG = ("memory",)
"""Tables of whole lives: one week's reads would make most memories look dead."""


class Asked(NamedTuple):
    view: View
    now_ms: int
    boot: int | None = None
    against: str | None = None
    item: str | None = None


def table_named(name: str, asked: Asked) -> Table:
    found: Table = importlib.import_module(f"{__name__}.{name}").table(asked)
    return found
