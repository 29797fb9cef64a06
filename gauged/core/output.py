"""What a command prints, as blocks. `report/text.py` and `report/markdown.py` lay them out.

A plain `str` is a paragraph that is wrapped to the terminal's width. An empty one prints nothing.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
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


class Section(NamedTuple):
    label: str
    blocks: list[str | Grid]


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

    @property
    def key(self) -> str:
        """Its name for `--sort`, and in a page's address."""
        return key_of(self.title)

    @property
    def moment(self) -> None:
        return None


def key_of(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))


def figure(
    title: str, value: Callable[[Any], Any], shown: Callable[[Any], str] = words.number
) -> Column:
    """A column of numbers or times."""
    return Column(title, lambda row: shown(value(row)), right=True, value=value)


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
    """What `extra` says, in words."""
    extra: Any = None
    """More JSON fields, as `Fields` or a struct, to stand beside `rows`."""
    title: str | None = None
    shown: Sequence[Struct] | None = None
    """The rows for text, where all of them would be too many."""
    empty: str = "Nothing here."
    body: Callable[["Table"], Iterable[Block]] | None = None
    """Its text, where that is not just its grid. It gets the table once that is redacted."""
    lead: Sequence[str | Line] = ()
    """What to do about it, which stands above the rows. A `Line` is there to be copied."""

    def grid(self) -> AlignedGrid:
        titles = [column.title for column in self.columns]
        cells = [[column.cell(row) for column in self.columns] for row in self.shown or self.rows]
        text_columns = [n for n, column in enumerate(self.columns) if not column.right]
        return AlignedGrid([titles, *cells], text_columns)

    def blocks(self) -> Iterator[Block]:
        yield from (self.title or "", BLANK)
        yield from (Paragraph(one, hanging=2) if isinstance(one, str) else one for one in self.lead)
        yield from [BLANK] if self.lead else []
        if self.rows:
            yield from self.body(self) if self.body else [self.grid()]
        else:
            yield Line(self.empty)
        yield BLANK
        yield from (Paragraph(remark, hanging=2) if remark else BLANK for remark in self.remarks)
        if self.rows or self.remarks:
            yield Paragraph(self.method, "dim")
