"""Putting a table's rows in the order of one of its columns."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from gauged.core.errors import GaugedError
from gauged.core.output import Column, Table, key_of

Row = TypeVar("Row")


def ordered(table: Table, rows: Iterable[Row], column: Column, descending: bool) -> list[Row]:
    """Some of a table's rows. Unknown goes after the known, and a row for the rest goes last."""

    def value(row: Row) -> Any:
        return column.value(row) if column.value else column.cell(row).casefold() or None

    valued = [(value(row), row) for row in rows]
    known = [pair for pair in valued if pair[0] is not None]
    known.sort(key=lambda pair: pair[0], reverse=descending)
    unknown = [pair for pair in valued if pair[0] is None]
    return sorted((row for _, row in known + unknown), key=table.is_rest)


def column_named(columns: Sequence[Column], typed: str) -> Column:
    """By its title, or by a start that only one has."""
    key = key_of(typed)
    fitting = [one for one in columns if one.key == key]
    fitting = fitting or [one for one in columns if key and one.key.startswith(key)]
    if len(fitting) != 1:
        keys = ", ".join(one.key for one in columns)
        raise GaugedError(f"This table has no column {typed!r}. It has: {keys}.")
    return fitting[0]
