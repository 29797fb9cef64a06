"""The structure of a Markdown file: its sections, and its statements with what leads up to them."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from gauged.parsing import frontmatter, markdown

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

NO_HEADING = "(top)"


class Section(NamedTuple):
    """A heading and its text, up to the next heading of any level."""

    headings: tuple[str, ...]
    """Down to its own, without the file's title. Empty for what stands before the first."""
    line: int
    text: str

    @property
    def name(self) -> str:
        """Its heading, after the one above it."""
        return " > ".join(self.headings[-2:]) or NO_HEADING


class Statement(NamedTuple):
    """A heading, a paragraph, a list item or a table's row."""

    line: int
    text: str
    """With its line breaks, but without the marks of a list or a quote."""
    leads: tuple[str, ...]
    """Its heading, then the paragraph that introduces its list, then the items that it is under."""

    @property
    def is_heading(self) -> bool:
        return not self.leads


def sections(text: str) -> list[Section]:
    """Their texts add up to the file's, but for blank lines at its start."""
    lines, tokens = text.split("\n"), _tokens(text)
    starts: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    above: dict[str, str] = {}
    for token, title in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        if token.type == "heading_open" and token.level == 0 and token.map:
            above = {tag: name for tag, name in above.items() if tag < token.tag}
            above[token.tag] = " ".join(title.content.split())
            starts.append((token.map[0], tuple(above.values())))
    if len({headings[0] for _, headings in starts[1:]}) == 1:
        starts = [(start, headings[1:] or headings) for start, headings in starts]
    ends = [start for start, _ in starts[1:]] + [len(lines)]
    found = [
        Section(headings, start + 1, "\n".join(lines[start:end]) + "\n" * (end < len(lines)))
        for (start, headings), end in zip(starts, ends, strict=True)
    ]
    return [section for section in found if section.text.strip()]


def statements(text: str) -> Iterator[Statement]:
    """All prose, in order. Code blocks and comments are none."""
    heading, previous = "", ""
    leads: list[str] = []
    cells: list[str] = []
    tokens = _tokens(text)
    for token, inner in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
        line = token.map[0] + 1 if token.map else 0
        if token.type == "heading_open":
            heading, previous = inner.content, ""
            yield Statement(line, heading, ())
        elif token.type == "paragraph_open":
            yield Statement(line, inner.content, (heading, *leads))
            previous = inner.content
        elif token.type.endswith("_list_open"):
            leads.append(previous)
        elif token.type.endswith("_list_close"):
            leads.pop()
        elif token.type == "tr_open":
            row_line, cells = line, []
        elif token.type == "td_open":
            cells.append(inner.content)
        elif token.type == "tr_close" and cells:
            yield Statement(row_line, " | ".join(cells), (heading, *leads))
        if token.type in ("list_item_open", "fence", "hr") or token.type.endswith("_list_close"):
            previous = ""


def pieces(prose: str) -> Iterator[tuple[str, bool]]:
    """A statement's text without emphasis and link targets, each piece with whether it is code."""
    for token in _parser(inline=True).parseInline(prose)[0].children or ():
        yield "\n" if token.type.endswith("break") else token.content, token.type == "code_inline"


def _tokens(text: str) -> "list[Token]":
    """The frontmatter and comments are blanked, so that lines keep their numbers."""
    body = frontmatter.split(text)[1]
    skipped = text.count("\n", 0, len(text) - len(body))
    # The parser would count a lone carriage return as a line's end.
    return _parser().parse("\n" * skipped + markdown.blank_comments(body).replace("\r", " "))


@functools.cache
def _parser(*, inline: bool = False) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Tags such as <important> wrap prose in these files, so they are not taken for HTML.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser if inline else parser.disable("inline")
