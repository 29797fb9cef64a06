"""What a command prints, as blocks. `report/text.py` and `report/markdown.py` lay them out.

A plain `str` is a paragraph that is wrapped to the terminal's width. An empty one prints nothing.
"""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.words import clipped

Style = Literal["bold", "dim", "label", "alert", "added"]


class Heading(str):
    """The title of what follows."""


class Alert(str):
    """A paragraph that asks for attention."""


class Bullet(str):
    """A paragraph that is one of a list."""


class Command(str):
    """A command to copy, under the paragraph that it belongs to."""


class Paragraph(Struct):
    text: str
    style: Style | None = None
    indent: int = 0
    hanging: int = 0
    """Further indent for every line after the first."""


class Line(Struct):
    """Text that is never wrapped, such as a command or a path."""

    text: str
    style: Style | None = None


class Labelled(Struct):
    """A paragraph to the right of a label."""

    label: str
    text: str
    label_width: int
    label_style: Style | None = None
    indent: int = 0


Grid = list[list[str]]
"""Rows under a row of titles. The first column is text, and the others are figures."""


class AlignedGrid(Struct):
    """A grid that says which columns are text. The others are aligned right."""

    rows: Grid
    text_columns: Container[int] = (0,)
    has_titles: bool = True
    spare: Sequence[int] = ()
    """Columns that a narrow terminal can go without, the least missed first."""


class Section(NamedTuple):
    label: str
    blocks: Sequence[str | Paragraph | Line | Grid | AlignedGrid]


Block = str | Paragraph | Line | Labelled | Grid | AlignedGrid | Section
BLANK = Line("")


def spaced(*groups: Iterable[Block]) -> list[Block]:
    """Join groups of blocks with a blank line between them. Empty groups are left out."""
    return [block for group in map(list, groups) if group for block in (BLANK, *group)][1:]


class Column(NamedTuple):
    title: str
    cell: Callable[[Any], str]
    right: bool = False
    about: Callable[[Any], str | None] | None = None
    """The item that a cell names, as `gauged why` takes it."""
    value: Callable[[Any], float | datetime | None] | None = None
    """The exact figure behind a cell, to sort by. Without one, the text is sorted."""
    session: Callable[[Any], str | None] | None = None
    """The session that a cell leads to."""
    line: Callable[[Any], tuple[str, int]] | None = None
    """The session and the place in its transcripts that a cell leads to."""
    command: Callable[[Any], str] | None = None
    """The command of gauged's whose page a cell leads to."""
    has_code: bool = False
    """What a cell has between backticks is code."""
    is_spare: bool = False
    """A narrow terminal goes without it, unless the rows are sorted by it."""

    @property
    def key(self) -> str:
        """Its name for `--sort`, and in a page's address."""
        return key_of(self.title)


def key_of(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))


def figure(
    title: str,
    value: Callable[[Any], Any],
    shown: Callable[[Any], str] = words.number,
    *,
    is_spare: bool = False,
) -> Column:
    """A column of numbers or times."""
    return Column(title, lambda row: shown(value(row)), right=True, value=value, is_spare=is_spare)


def priced_column(cost_of: Callable[[Any], Any] = lambda row: row) -> Column:
    """What a row cost, from whatever has its `dollars` and `unpriced`, or None."""

    def cell(row: Any) -> str:
        cost = cost_of(row)
        return words.priced(cost.dollars, cost.unpriced) if cost else words.UNKNOWN

    return Column("cost", cell, right=True, value=lambda row: cost_of(row) and cost_of(row).dollars)


SESSION_COLUMNS = (
    Column("session", lambda row: words.session_id(row.session), session=lambda row: row.session),
    Column("title", lambda row: clipped(row.title, 32)),
)
"""For rows with the fields `session` and `title`."""


class Table(NamedTuple):
    rows: Sequence[Struct]
    """JSON and CSV hold every field of these; text holds the `columns`."""
    columns: Sequence[Column] = ()
    method: str = ""
    """How the figures were made."""
    remarks: Sequence[str] = ()
    """What the reader must know of the rows, which stands below them."""
    extra: Any = None
    """More JSON fields, as `Fields` or a struct, to stand beside `rows`."""
    title: str | None = None
    shown: Sequence[Struct] | None = None
    """The rows for text, where those are not all of them."""
    empty: str = "Nothing here."
    body: Callable[["Table"], Iterable[Block]] | None = None
    """Its text, where that is not just its grid. It gets the table once that is redacted."""
    lead: Sequence[str] = ()
    """What the rows show and what to do about it, which stands above them. The chief is first."""
    prompt: Sequence[str] = ()
    """Lines that the user can give to an agent, to have it act on the lead."""
    order: str = ""
    """The key of the column that text is sorted by."""
    is_rest: Callable[[Any], bool] = lambda _: False
    """A row that stands for all that has no row of its own. It stays last."""
    limit: int | None = None
    """Set if text is cut to so many rows. A `body` then keeps its other lists as short."""

    @property
    def listed(self) -> Sequence[Any]:
        return self.rows if self.shown is None else self.shown

    def grid(self) -> AlignedGrid:
        titles = [column.title for column in self.columns]
        cells = [[column.cell(row) for column in self.columns] for row in self.listed]
        text_columns = [n for n, column in enumerate(self.columns) if not column.right]
        spare = [n for n, one in enumerate(self.columns) if one.is_spare and one.key != self.order]
        return AlignedGrid([titles, *cells], text_columns, spare=spare[::-1])

    def blocks(self, with_method: bool = True) -> list[Block]:
        is_measured = with_method and self.method and (self.rows or self.remarks)
        body = self.body or (lambda table: [table.grid()])
        return spaced(
            [Heading(self.title)] if self.title else [],
            map(_note, self.lead),
            body(self) if self.rows else filter(None, [self.empty]),
            map(_note, self.remarks),
            [Paragraph(self.method, "dim")] if is_measured else [],
        )


def _note(text: str) -> Block:
    return text if type(text) is not str else Paragraph(text, hanging=2) if text else BLANK
