"""Markdown: an instruction file's comments and `@` imports, and a memory index's pointers."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from gauged.parsing import frontmatter

_FENCED = r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)"
_COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
_BLOCK_COMMENTS = re.compile(rf"({_FENCED})|^ {{0,3}}{_COMMENT}[ \t]*\n*", re.MULTILINE)
_NOT_PROSE = re.compile(rf"{_FENCED}|`[^`\n]*`|{_COMMENT}", re.MULTILINE)
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\]|\\ )+)")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,2})(?=\S)([^\n]{1,500}?)\1(?!\w)")
_LIST_ITEM = re.compile(r" {0,3}([-*+]|\d+[.)])\s")
_LINK = re.compile(r"\]\(\s*<([^>\n]+)>|\]\(\s*([^)\n\"]+?)\s*(?:\"[^\"\n]*\")?\)|\[\[([^\]|#\n]+)")
_BARE_NAME = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.md\b")
_LABELLED_LINK = re.compile(r"\[([^][\n]*)\]\([^)\n]*\)")
_WIKI_LINK = re.compile(r"\[\[[^][\n]*\]\]")
_FENCED_CODE = re.compile(r"^ {0,3}(```|~~~).*?(^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"#+\s(?!.*\.md\b)")


def without_comments(text: str) -> str:
    return _BLOCK_COMMENTS.sub(lambda found: found[1] or "", text) if "<!--" in text else text


def blank_comments(text: str) -> str:
    """Like `without_comments`, but every other line keeps its number."""
    return _BLOCK_COMMENTS.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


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


class Pointer(NamedTuple):
    line: str
    target: str
    is_link: bool
    """Otherwise it is a bare file name, which may be prose about some other file."""
    is_loaded: bool


def pointers(text: str, folder: str, loaded_lines: int) -> list[Pointer]:
    """The files that an index names. Only its first `loaded_lines` reach the model."""
    found = []
    for number, line in enumerate(text.split("\n")):
        links = [_target(*groups) for groups in _LINK.findall(line[:4000])]
        for name in links or _BARE_NAME.findall(line[:4000]):
            if name.endswith(".md") and "://" not in name:
                target = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
                found.append(Pointer(line.strip(), target, bool(links), number < loaded_lines))
    return found


def without_blocks(text: str) -> str:
    """Without its fenced code."""
    return _FENCED_CODE.sub("", text)


def links_to_notes(text: str) -> list[str]:
    """The names in its `[[links]]`, and the Markdown files that its other links give."""
    prose = _NOT_PROSE.sub(" ", frontmatter.split(text)[1]) if "](" in text or "[[" in text else ""
    found = [_target(angled, plain, "") for angled, plain, _ in _LINK.findall(prose)]
    named = (link[2:-2] for link in _WIKI_LINK.findall(prose) if re.match(r"\[\[[^\W\d]", link))
    # TOML writes its tables so.
    named = (name for name in named if not ("toml" in text.lower() and name.isalpha()))
    files = (name.removeprefix("./") for name in found if name.endswith(".md"))
    return list(dict.fromkeys([*(re.split(r"[|#]", name)[0].strip() for name in named), *files]))


def _target(angled: str, plain: str, wiki: str) -> str:
    if wiki:
        return f"{wiki.strip().removesuffix('.md')}.md"
    return unquote((angled or plain).partition("#")[0])


def entries(index: str) -> list[str]:
    """The lines of an index that are no heading, rule or code."""
    lines = (line.strip()[:4000] for line in without_blocks(index).split("\n"))
    return [line for line in lines if re.search(r"\w", line) and not _HEADING.match(line)]


def prose_of(line: str) -> tuple[list[str], str]:
    """The labels of a line's links, and what it says beside its links and file names."""
    labels = _LABELLED_LINK.findall(line)
    return labels, _BARE_NAME.sub(" ", _WIKI_LINK.sub(" ", _LABELLED_LINK.sub(" ", line)))
