"""Blocks as text, for a terminal or a pipe."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gauged.core.output import (
    BLANK,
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

if TYPE_CHECKING:
    from gauged.report.model import Report

_LABEL = 14


def render(report: "Report", page: Page) -> str:
    from gauged.report import outline

    legend = outline.legend(report)
    under = Line(" " * _LABEL + legend, "dim") if legend else BLANK
    return layout(
        [Heading(f"gauged  {outline.title(report)}"), under, *outline.sections(report)], page
    )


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
            first, *rest = (line for one in blocks for line in _lines(one, page.indented(_LABEL)))
            lead = page.styled(label.upper().ljust(_LABEL), "label")
            return [lead + first, *(" " * _LABEL + line for line in rest)]
