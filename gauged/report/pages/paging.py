"""One page of a table. Its rows are searched and sorted before any is left out."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from gauged.core import words
from gauged.core.ordering import ordered
from gauged.core.output import Column, Table
from gauged.report.pages.address import Address

_SHORTENED = ("id", "session", "title", "text")
"""Fields of a row that a cell may show only the start of."""


class Header(NamedTuple):
    column: Column
    url: str = ""
    """It sorts by the column, or turns the order round."""
    order: str = ""
    """As `aria-sort` has it."""


class TablePage(NamedTuple):
    headers: list[Header]
    rows: Sequence[Any]
    address: Address | None = None
    counted: str = ""
    earlier: str = ""
    later: str = ""


def page_of(table: Table, name: str, address: Address | None, size: int) -> TablePage:
    """Without an address it is a saved report's, and holds every row."""
    if not address:
        rows = list(table.rows)
        for column in (one for one in table.columns if one.key == table.order):
            rows = ordered(table, rows, column, bool(column.value))
        return TablePage([Header(column) for column in table.columns], rows)
    here = address.of_table(name)
    sought = here.filter.casefold().split()
    rows = [row for row in table.rows if not sought or _has(row, table.columns, sought)]
    headers, keys = [], [column.key for column in table.columns]
    if here.sort not in keys:
        here = here.but(sort="", order="")
    for column in table.columns:
        order, is_descending = "", bool(column.value)
        if column.key == (here.sort or table.order):
            was_descending = here.order == "desc" if here.order else is_descending
            rows = ordered(table, rows, column, was_descending)
            order = "descending" if was_descending else "ascending"
            is_descending = not was_descending
        sorting = here.but(sort=column.key, order="desc" if is_descending else "asc", page=1)
        headers.append(Header(column, f"{sorting.url}#{name}", order))
    last = max(1, -(-len(rows) // size))
    number = min(here.page, last)
    start, end = (number - 1) * size, min(number * size, len(rows))
    count = words.count(len(table.rows), "row")
    count = f"{len(rows):,} that match, of {count}" if sought else count
    return TablePage(
        headers,
        rows[start:end],
        here,
        f"{start + 1:,} to {end:,} of {count}" if last > 1 else count,
        f"{here.but(page=number - 1).url}#{name}" if number > 1 else "",
        f"{here.but(page=number + 1).url}#{name}" if number < last else "",
    )


def exact(column: Column, row: Any) -> str | None:
    """The number that a saved report sorts a cell by, unless that is its text. "" if unknown."""
    if not column.value:
        return None
    value = column.value(row)
    number = value.timestamp() if isinstance(value, datetime) else value
    said = "" if number is None else f"{number:.12g}"
    return None if said == column.cell(row) else said


def _has(row: Any, columns: Sequence[Column], sought: list[str]) -> bool:
    texts = [column.cell(row) for column in columns]
    texts += [getattr(row, field, "") for field in _SHORTENED]
    text = " ".join(one for one in texts if isinstance(one, str)).casefold()
    return all(word in text for word in sought)
