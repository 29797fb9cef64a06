"""What a command has to say, before a format lays it out."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec


class Column(NamedTuple):
    title: str
    cell: Callable[[Any], str]
    right: bool = False
    about: Callable[[Any], str | None] | None = None
    """The item that a cell names, as `gauged why` takes it."""
    moment: Callable[[Any], datetime | None] | None = None
    """For sorting a column of days."""


class Table(NamedTuple):
    rows: Sequence[msgspec.Struct]
    """JSON and CSV hold every field of these; text holds the `columns`."""
    columns: Sequence[Column] = ()
    method: str = ""
    """How the figures were made."""
    remarks: Sequence[str] = ()
    """What `extra` says, in words."""
    extra: Any = None
    """A struct of more JSON fields, to stand beside `rows`."""
    title: str | None = None
    shown: Sequence[msgspec.Struct] | None = None
    """The rows for text, where all of them would be too many."""
    empty: str = "Nothing here."


class Alert(str):
    """A paragraph that asks for attention."""


Grid = list[list[str]]
"""Rows under a row of titles. The first column is text, and the others are figures."""


class Section(NamedTuple):
    label: str
    blocks: list[str | Grid]
