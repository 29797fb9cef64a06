"""What is left of an instruction file once it is loaded, and what it imports."""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from gauged.parsing import markdown

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_LINK_LABEL = re.compile(r"\[(@[^]\s]+)\]\(")
_NO_IMPORT = re.compile(r"@(?![A-Za-z0-9._~/-])")


def as_loaded(body: str) -> str:
    """A comment goes only if it is a block of its own. Line ends stay, unless there is one."""
    return (_with_html(body, _uncommented) if "<!--" in body else body).strip()


def imports_in(body: str, path: str, home: str) -> list[str]:
    if "@" not in body:
        return []
    prose = _with_html(body, lambda html: _uncommented(html) if _is_comment(html) else "\n")
    return markdown.imports_in(
        _NO_IMPORT.sub("", _LINK_LABEL.sub(r" \1 (", f"\n.\n\n{prose}")), path, home
    )


def _is_comment(html: str) -> bool:
    return html.lstrip().startswith("<!--")


def _uncommented(html: str) -> str:
    rest = _COMMENT.sub("", html) if _is_comment(html) else html
    return rest if rest.strip() else ""


def _with_html(text: str, change: Callable[[str], str]) -> str:
    """Change each block of HTML, which includes the empty lines after it."""
    text = re.sub(r"\r\n?", "\n", text)
    if "<" not in text:
        return text
    lines = re.findall(r".*\n|.+", text)
    for token in reversed(_parser().parse(text)):
        if token.type == "html_block" and token.level == 0 and token.map:
            start, end = token.map
            while lines[end : end + 1] == ["\n"]:
                end += 1
            lines[start:end] = [change("".join(lines[start:end]))]
    return "".join(lines)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")
