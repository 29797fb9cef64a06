"""The report as Markdown, for a wiki, an issue or a chat."""

import re
from collections.abc import Iterator

from gauged.text import printable

# Markup, and what GitHub turns into a link, a mention or a formula.
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text))


def table(grid: list[list[str]]) -> Iterator[str]:
    """The first column is text, and the others are figures."""
    titles, *rows = ([escaped(cell) for cell in row] for row in grid)
    for row in (titles, ["---", *["---:"] * (len(titles) - 1)], *rows):
        yield f"| {' | '.join(row)} |"
