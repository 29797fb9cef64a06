"""The comments and the `@` imports of a Markdown instruction file."""

import posixpath
import re
from collections.abc import Iterator

from gauged.parsing import frontmatter

_FENCED = r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)"
_COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
_BLOCK_COMMENTS = re.compile(rf"({_FENCED})|^ {{0,3}}{_COMMENT}[ \t]*\n*", re.MULTILINE)
_NOT_PROSE = re.compile(rf"{_FENCED}|`[^`\n]*`|{_COMMENT}", re.MULTILINE)
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\]|\\ )+)")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,2})(?=\S)([^\n]{1,500}?)\1(?!\w)")
_LIST_ITEM = re.compile(r" {0,3}([-*+]|\d+[.)])\s")


def without_comments(text: str) -> str:
    return _BLOCK_COMMENTS.sub(lambda found: found[1] or "", text) if "<!--" in text else text


def imports_in(text: str, path: str, home: str, *, knows_sections: bool = True) -> list[str]:
    """The paths that `@` names outside code. `path` is the file's own, with links resolved."""
    prose = _NOT_PROSE.sub(" ", frontmatter.split(text)[1]) if "@" in text else ""
    prose = _EMPHASIS.sub(r" \2 ", "\n".join(_outside_indented_code(prose)))
    named = [found.replace("\\ ", " ") for found in _IMPORT.findall(prose)]
    named = [name.partition("#")[0] for name in named] if knows_sections else named
    expanded = (home + name[1:] if name.startswith("~/") else name for name in named if name)
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in expanded]


def _outside_indented_code(text: str) -> Iterator[str]:
    """Four spaces make code, except inside a list or straight after a line of prose."""
    in_list, may_be_code = False, True
    for line in text.split("\n"):
        is_indented = line.startswith(("    ", "\t"))
        if not line.strip():
            may_be_code = True
        elif in_list or not (is_indented and may_be_code):
            has_left = may_be_code and not line[0].isspace()
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and not has_left)
            may_be_code = line.startswith("#")
            yield line
