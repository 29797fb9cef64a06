"""Laying text out for a terminal or a pipe. Whatever passes through here cannot control it."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from gauged.core.text import printable

_MIN_COLUMN = 12
_GAP = "  "
# No line ends between a count and its noun.
_AFTER_A_FIGURE = re.compile(r"(?:(?<= \d)|(?<= \d\d)|(?<=[ ,]\d\d\d)) (?=[a-z])")
# A path, an MCP tool or a plugin's skill shares its start with its neighbours.
_TOLD_BY_ITS_END = re.compile(r"/|^mcp__|^[\w-]+:\w")


class Page(NamedTuple):
    width: int | None = None
    """None when the output is piped: nothing is then shortened."""
    colour: bool = False
    margin: int = 0
    """Columns at the left that the caller fills."""

    def indented(self, columns: int) -> "Page":
        return self._replace(margin=self.margin + columns)

    def bold(self, text: str) -> str:
        return self._styled("1", text)

    def dim(self, text: str) -> str:
        return self._styled("2", text)

    def label(self, text: str) -> str:
        return self._styled("1;36", text)

    def alert(self, text: str) -> str:
        return self._styled("33", text)

    def added(self, text: str) -> str:
        return self._styled("32", text)

    def _styled(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, indent: int = 0) -> list[str]:
        """Lines of a paragraph, all but the first indented."""
        room = max(20, min(self.width or 80, 100) - self.margin - indent)
        joined = _AFTER_A_FIGURE.sub("\0", printable(text))
        wrapped = textwrap.wrap(joined, room, break_long_words=False, break_on_hyphens=False)
        lines = [line.replace("\0", " ") for line in wrapped]
        return [*lines[:1], *(" " * indent + line for line in lines[1:])]

    def figures(self, rows: Sequence[Sequence[str]], names: int = 1) -> list[str]:
        """A grid of so many columns of text, then figures."""
        return self.grid(rows, [column >= names for column in range(len(rows[0]))])

    def grid(self, rows: Sequence[Sequence[str]], right: Sequence[bool]) -> list[str]:
        """Align rows under the first. Too wide a grid has its widest text columns shortened."""
        cells = [[printable(cell) for cell in row] for row in rows]
        widths = [max(map(_cells, column)) for column in zip(*cells, strict=True)]
        needed = self.margin + sum(widths) + len(_GAP) * (len(widths) - 1)
        excess = needed - self.width if self.width else 0
        for _ in range(excess):
            widest = max(range(len(widths)), key=lambda n: 0 if right[n] else widths[n])
            if widths[widest] <= _MIN_COLUMN:
                break
            widths[widest] -= 1
        lines = [_GAP.join(map(_fit, row, widths, right)).rstrip() for row in cells]
        return [self.bold(lines[0]), *lines[1:]]


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fit(text: str, width: int, right: bool) -> str:
    if _cells(text) > width:
        keeps_end = _TOLD_BY_ITS_END.search(text)
        text = text[-width:] if keeps_end else text[:width]
        while _cells(text) >= width:
            text = text[1:] if keeps_end else text[:-1]
        text = f"…{text}" if keeps_end else f"{text}…"
    padding = " " * (width - _cells(text))
    return padding + text if right else text + padding
