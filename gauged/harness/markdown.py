"""How Claude Code reads an instruction file: its comments, its imports, its cut."""

import posixpath
import re

from gauged.harness import frontmatter

MAX_IMPORT_HOPS = 4
INDEX_NAME = "MEMORY.md"
INSTRUCTION_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_INDEX_LINES = 200
_INDEX_CHARS = 25_000
_FENCED = r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)"
_COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
_BLOCK_COMMENTS = re.compile(rf"({_FENCED})|^ {{0,3}}{_COMMENT}[ \t]*\n*", re.MULTILINE)
_NOT_PROSE = re.compile(rf"{_FENCED}|`[^`\n]*`|{_COMMENT}", re.MULTILINE)
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\]|\\ )+)")


def without_comments(text: str) -> str:
    return _BLOCK_COMMENTS.sub(lambda found: found[1] or "", text) if "<!--" in text else text


def imports_in(text: str, path: str, home: str) -> list[str]:
    """The paths that `@` names outside code."""
    prose = _NOT_PROSE.sub(" ", frontmatter.split(text)[1])
    named = (found.replace("\\ ", " ").partition("#")[0] for found in _IMPORT.findall(prose))
    expanded = (home + name[1:] if name.startswith("~/") else name for name in named if name)
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in expanded]


def loaded_index(text: str) -> str:
    """The part of a memory index that reaches the model."""
    kept = "\n".join(text.strip().split("\n")[:_INDEX_LINES])
    if len(kept) > _INDEX_CHARS:
        end = kept.rfind("\n", 0, _INDEX_CHARS + 1)
        kept = kept[: end if end > 0 else _INDEX_CHARS]
    return kept
