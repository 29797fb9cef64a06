"""A memory index: Markdown whose lines point to the files of its folder."""

import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote

_LINK = re.compile(r"\]\(\s*<([^>\n]+)>|\]\(\s*([^)\n\"]+?)\s*(?:\"[^\"\n]*\")?\)|\[\[([^\]|#\n]+)")
_BARE_NAME = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.md\b")
_LABELLED_LINK = re.compile(r"\[([^][\n]*)\]\([^)\n]*\)")
_WIKI_LINK = re.compile(r"\[\[[^][\n]*\]\]")
_FENCED_CODE = re.compile(r"^ {0,3}(```|~~~).*?(^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"#+\s(?!.*\.md\b)")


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


def _target(angled: str, plain: str, wiki: str) -> str:
    if wiki:
        return f"{wiki.strip().removesuffix('.md')}.md"
    return unquote((angled or plain).partition("#")[0])


def entries(index: str) -> list[str]:
    """The lines of an index that are no heading, rule or code."""
    lines = (line.strip()[:4000] for line in _FENCED_CODE.sub("", index).split("\n"))
    return [line for line in lines if re.search(r"\w", line) and not _HEADING.match(line)]


def prose_of(line: str) -> tuple[list[str], str]:
    """The labels of a line's links, and what it says beside its links and file names."""
    labels = _LABELLED_LINK.findall(line)
    return labels, _BARE_NAME.sub(" ", _WIKI_LINK.sub(" ", _LABELLED_LINK.sub(" ", line)))
