"""Blocks as text for a terminal or a pipe: wrapped, aligned, and with control codes escaped."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from gauged.core.output import (
    Alert,
    AlignedGrid,
    Block,
    Bullet,
    Command,
    Heading,
    Labelled,
    Line,
    Paragraph,
    Section,
    Style,
)
from gauged.core.text import printable, width_of

_CODES = {"bold": "1", "dim": "2", "label": "1;36", "alert": "33", "added": "32"}
_MIN_COLUMN, _READABLE = 12, 24
_GAP = "  "
LABEL_WIDTH = 13
_STYLE = re.compile(r"\x1b\[[\d;]*m")
# No line ends between a count and its noun.
_AFTER_A_FIGURE = re.compile(r"(?:(?<= \d)|(?<= \d\d)|(?<=[ ,]\d\d\d)) (?=[a-z])")
# Nor within a command that is there to be copied.
_COMMAND = re.compile(r"(?<=: )(?:gauged|claude|codex) [^.;,]*")
# A path, an MCP tool or a plugin's skill shares its start with its neighbours.
_SHORTENED_AT_THE_START = re.compile(r"^\S*/|^mcp__|^[\w-]+:\w")


class Page(NamedTuple):
    width: int | None = None
    """None when the output is piped: nothing is then shortened."""
    colour: bool = False
    margin: int = 0
    """Columns at the left that the caller fills."""

    def indented(self, columns: int) -> "Page":
        return self._replace(margin=self.margin + columns)

    def styled(self, text: str, style: Style | None) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour and style else text

    def wrap(self, text: str, indent: int = 0) -> list[str]:
        """Lines of a paragraph, all but the first indented."""
        room = max(20, min(self.width or 80, 100) - self.margin - indent)
        joined = _AFTER_A_FIGURE.sub("\0", printable(text))
        joined = _COMMAND.sub(
            lambda m: m[0].replace(" ", "\0" if len(m[0]) < room else " "), joined
        )
        wrapped = textwrap.wrap(joined, room, break_long_words=False, break_on_hyphens=False)
        lines = [line.replace("\0", " ") for line in wrapped]
        return [*lines[:1], *(" " * indent + line for line in lines[1:])]

    def grid(self, grid: AlignedGrid) -> list[str]:
        """Align rows in columns. Too wide a grid loses its spare ones, and then some text."""
        kept = list(range(len(grid.rows[0])))
        every = [[printable(cell) for cell in row] for row in grid.rows]
        whole = [max(map(width_of, column)) for column in zip(*every, strict=True)]
        least = [min(n, _READABLE) if at in grid.text_columns else n for at, n in enumerate(whole)]
        for column in grid.spare:
            if self._excess([least[at] for at in kept]) > 0:
                kept.remove(column)
        cells = [[row[at] for at in kept] for row in every]
        widths, right = [whole[at] for at in kept], [at not in grid.text_columns for at in kept]
        excess = self._excess(widths)
        for _ in range(excess):
            widest = max(range(len(widths)), key=lambda n: 0 if right[n] else widths[n])
            if widths[widest] <= _MIN_COLUMN:
                break
            widths[widest] -= 1
        return [_GAP.join(map(_fit, row, widths, right)).rstrip() for row in cells]

    def _excess(self, widths: list[int]) -> int:
        needed = self.margin + sum(widths) + len(_GAP) * (len(widths) - 1)
        return needed - self.width if self.width else 0


def _fit(text: str, width: int, right: bool) -> str:
    if width_of(text) > width:
        keeps_end = _SHORTENED_AT_THE_START.search(text)
        text = text[-width:] if keeps_end else text[:width]
        while width_of(text) >= width:
            text = text[1:] if keeps_end else text[:-1]
        text = f"…{text}" if keeps_end else f"{text}…"
    padding = " " * (width - width_of(text))
    return padding + text if right else text + padding


def unstyled(line: str) -> str:
    return _STYLE.sub("", line)


def layout(blocks: Iterable[Block], page: Page) -> str:
    return "\n".join(line for block in blocks for line in _lines(block, page)).rstrip("\n")


def _lines(block: Block, page: Page) -> list[str]:
    match block:
        case Heading():
            return _lines(Paragraph(block, "bold"), page)
        case Alert():
            return _lines(Paragraph(f"! {block}", "alert", hanging=2), page)
        case Bullet():
            return _lines(Paragraph(f"- {block}", hanging=2), page)
        case Command():
            return _lines(Line(f"   {block}", "bold"), page)
        case str():
            return page.wrap(block)
        case Paragraph(text, style, indent, hanging):
            lines = page.indented(indent).wrap(text, hanging)
            return [page.styled(" " * indent + line, style) for line in lines]
        case Line(text, style):
            return [page.styled(printable(text), style)]
        case Labelled(label, text, width, style, indent):
            first, *rest = page.wrap(text, indent + width) or [""]
            return [" " * indent + page.styled(label.ljust(width), style) + first, *rest]
        case list():
            return _lines(AlignedGrid(block), page)
        case AlignedGrid():
            first, *rest = page.grid(block)
            return [page.styled(first, "bold" if block.has_titles else None), *rest]
        case Section(label, blocks):
            first, *rest = (
                line for one in blocks for line in _lines(one, page.indented(LABEL_WIDTH))
            )
            lead = page.styled(label.upper().ljust(LABEL_WIDTH), "label")
            return [lead + first, *(" " * LABEL_WIDTH + line for line in rest)]
