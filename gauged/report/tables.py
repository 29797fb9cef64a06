"""Tables as text: findings first, the largest rows next, and on a terminal one screenful."""

import bisect
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.ordering import column_named, ordered
from gauged.core.output import Block, Column, Paragraph, Table, spaced
from gauged.core.text import width_of
from gauged.core.words import count
from gauged.report import text
from gauged.report.text import Page

MOST_LINES = 40
_LEAST_ROWS = 8
_NOTES_TRIED = (None, 6, 4, 3, 2, 1)


class Listing(NamedTuple):
    """What `--sort`, `--reverse`, `--limit` and `--explain` ask for."""

    sort: str | None = None
    reverse: bool = False
    limit: int | None = None
    """0 for every row. None for every row too, except on a terminal."""
    explain: bool = False


def as_asked(tables: Sequence[Table], listing: Listing) -> list[Table]:
    """For JSON and CSV, whose rows keep their order unless another is asked for."""
    if listing.sort is None and not listing.reverse:
        return list(tables)
    return [
        table._replace(rows=_in_order(table, table.rows, listing.reverse))
        for table in _with_order(tables, listing.sort)
    ]


def in_order(tables: Sequence[Table], listing: Listing) -> list[Table]:
    """For people, who get the largest first unless they ask for another order."""
    return [
        table._replace(shown=_in_order(table, table.listed, listing.reverse))
        for table in _with_order(tables, listing.sort)
    ]


def as_text(tables: Sequence[Table], listing: Listing, page: Page) -> str:
    """Several tables share one screen."""
    tables = in_order(tables, listing)
    tables = [one for one in tables if one.rows or one.lead] or tables
    if listing.limit is not None or not page.width:
        return _laid_out(tables, listing, page, None, listing.limit or None)
    # A method is asked for by name, so it does not push out the rows that it explains.
    plain = functools.partial(_laid_out, tables, listing._replace(explain=False), page)
    if sum(len(one.listed) for one in tables) < MOST_LINES and fits(plain(None, None), page):
        return _laid_out(tables, listing, page, None, None)
    # Rows give way first, and notes only so that a few rows are left.
    fitting = {n: most_that_fit(functools.partial(plain, n), page) for n in _NOTES_TRIED}
    enough = min(_LEAST_ROWS / len(tables), max(fitting.values()))
    notes, rows = next(pair for pair in fitting.items() if pair[1] >= enough)
    return _laid_out(tables, listing, page, notes, rows)


def fits(laid_out: str, page: Page) -> bool:
    """A line that is wider than the terminal takes several of its lines."""
    widths = (width_of(text.unstyled(line)) for line in laid_out.split("\n"))
    return sum(math.ceil(n / (page.width or math.inf)) or 1 for n in widths) <= MOST_LINES


def most_that_fit(laid_out: Callable[[int], str], page: Page) -> int:
    """How many rows can be shown: at least one."""
    counts = range(1, MOST_LINES)
    return bisect.bisect(counts, False, key=lambda rows: not fits(laid_out(rows), page)) or 1


def _laid_out(
    tables: Sequence[Table], listing: Listing, page: Page, notes: int | None, rows: int | None
) -> str:
    cut, said = [_cut(table, rows, notes) for table in tables], set[str]()
    for number, table in enumerate(cut):
        cut[number] = table._replace(remarks=[one for one in table.remarks if one not in said])
        said.update(tables[number].remarks[:notes])
    blocks = spaced(*(table.blocks(listing.explain) for table in cut))
    return text.layout([*blocks, *_hints(tables, listing, rows, notes)], page)


def _with_order(tables: Sequence[Table], typed: str | None) -> list[Table]:
    """One harness's table can lack a column that the other has, and then keeps its order."""
    if typed is None:
        return list(tables)
    columns = {column.key: column for table in tables for column in table.columns}
    if not columns:
        raise GaugedError("This table has no columns to sort by.")
    key = column_named([*columns.values()], typed).key
    return [table._replace(order=key) if _column(table, key) else table for table in tables]


def _column(table: Table, key: str) -> Column | None:
    return next((column for column in table.columns if column.key == key), None)


def _in_order(table: Table, rows: Sequence[Any], reverse: bool) -> list[Any]:
    if column := _column(table, table.order):
        return ordered(table, rows, column, bool(column.value) != reverse)
    return sorted(rows[:: -1 if reverse else 1], key=table.is_rest)


def _cut(table: Table, rows: int | None, notes: int | None) -> Table:
    own = [row for row in table.listed if not table.is_rest(row)]
    remarks = list(table.remarks[:notes])
    if own[rows:] and rows:
        by = _column(table, table.order)
        shown = f"{rows:,} of {count(len(own), 'row')}"
        remarks.insert(0, f"Shown: {shown}{f', sorted by {by.key}' if by else ''}.")
    kept = [*own[:rows], *filter(table.is_rest, table.listed)]
    return table._replace(shown=kept, limit=rows, lead=table.lead[:notes], remarks=remarks)


def _hints(
    tables: Sequence[Table], listing: Listing, rows: int | None, notes: int | None
) -> list[Block]:
    hints, options = [], []
    if notes and (left := sum(len(one.lead[notes:]) + len(one.remarks[notes:]) for one in tables)):
        hints.append(f"{count(left, 'more note')}.")
    if rows:
        options += ["--limit 0 for all", "--sort COLUMN"]
    if not listing.explain and any(one.method and (one.rows or one.remarks) for one in tables):
        options.append("--explain for the method")
    hints += [f"Add {', '.join(options)}."] if options else []
    return [Paragraph(" ".join(hints), "dim")]
