"""Blocks as Markdown, for a wiki, an issue or a chat."""

import re
from collections.abc import Iterable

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
)
from gauged.core.text import printable

# Markup, and what GitHub turns into a link, a mention or a formula.
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|~#$@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def layout(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"# {escaped(block)}"
        case Alert():
            return f"> {escaped(block)}"
        case Bullet():
            return f"- {escaped(block)}"
        case Command():
            return f"   `{printable(block)}`"
        case str(text) | Paragraph(text) | Line(text):
            return escaped(text)
        case Labelled(label, text):
            return escaped(f"{label} {text}")
        case list(rows) | AlignedGrid(rows):
            titles, *body = ([escaped(cell) for cell in row] for row in rows)
            if isinstance(block, AlignedGrid) and not block.has_titles:
                titles, body = [""] * len(titles), [titles, *body]
            left = block.text_columns if isinstance(block, AlignedGrid) else (0,)
            rule = ["---" if column in left else "---:" for column in range(len(titles))]
            return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *body))
        case Section(label, blocks):
            return f"## {label}\n\n{layout(blocks)}"


def escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text))
