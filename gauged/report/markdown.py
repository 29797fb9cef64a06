"""The report as Markdown, for a wiki, an issue or a chat."""

import re
from collections.abc import Iterator

from gauged.core.output import Alert, Grid
from gauged.core.text import printable
from gauged.report import outline
from gauged.report.model import Report

# Markup, and what GitHub turns into a link, a mention or a formula.
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|~#$@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text))


def table(grid: Grid) -> Iterator[str]:
    """The first column is text, and the others are figures."""
    titles, *rows = ([escaped(cell) for cell in row] for row in grid)
    for row in (titles, ["---", *["---:"] * (len(titles) - 1)], *rows):
        yield f"| {' | '.join(row)} |"


def render(report: Report) -> str:
    paragraphs = [f"# gauged: {escaped(outline.title(report))}", escaped(outline.legend(report))]
    for label, blocks in outline.sections(report):
        paragraphs.append(f"## {label}")
        for block in blocks:
            if isinstance(block, list):
                paragraphs.append("\n".join(table(block)))
            else:
                paragraphs.append("> " * isinstance(block, Alert) + escaped(block))
    return "\n\n".join(filter(None, paragraphs))
