"""Blocks as text, for a terminal or a pipe."""

from collections.abc import Iterable

from gauged.core.output import (
    Alert,
    AlignedGrid,
    Block,
    Heading,
    Labelled,
    Line,
    Paragraph,
    Section,
)
from gauged.core.text import printable
from gauged.report.terminal import Page

LABEL_WIDTH = 14


def layout(blocks: Iterable[Block], page: Page) -> str:
    return "\n".join(line for block in blocks for line in _lines(block, page)).rstrip("\n")


def _lines(block: Block, page: Page) -> list[str]:
    match block:
        case Heading():
            return _lines(Paragraph(block, "bold"), page)
        case Alert():
            return _lines(Paragraph(f"! {block}", "alert", hanging=2), page)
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
        case AlignedGrid(rows, text_columns, has_titles):
            first, *rest = page.grid(rows, text_columns)
            return [page.styled(first, "bold" if has_titles else None), *rest]
        case Section(label, blocks):
            first, *rest = (
                line for one in blocks for line in _lines(one, page.indented(LABEL_WIDTH))
            )
            lead = page.styled(label.upper().ljust(LABEL_WIDTH), "label")
            return [lead + first, *(" " * LABEL_WIDTH + line for line in rest)]
