"""Running a query so that its rows have names."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from typing import TypeVar

Row = TypeVar("Row")


def select(
    db: sqlite3.Connection,
    row: Callable[..., Row],
    query: str,
    values: Sequence[object] | Mapping[str, object] = (),
) -> list[Row]:
    """The query's columns are the fields of `row`, in order."""
    return list(starmap(row, db.execute(query, values)))
