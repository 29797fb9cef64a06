"""A statement as sentences and clauses, with one mark in place of each thing that it names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gauged.parsing import outline
from gauged.parsing.rules import names

_FIRST_MARK, _MOST_MARKS, _MOST_CHARS, _MOST_SAID = 0xE000, 0x1000, 4000, 600
MARK = "[\ue000-\uefff]"
_BARE_WORD = re.compile(r"(?<![\w'/.~*-])(?:--?|[.~*/]+)?\w[\w.*/+-]*(?<![.-])")
_BARE_PATH = re.compile(r"[.~/*].*|.*[/*]|.*\*.*|.*\.\w+|.*/.*/.*")
_BARE_COMMAND = re.compile(
    rf"(?<![\w./-])([a-z]+)(?: (?:{'|'.join(sorted(names.SUBCOMMANDS))}))?"
    r"(?: (?:--?[A-Za-z][\w=-]*|\.(?![\w/])|/(?=[.,;)]|$)))+"
)
_STRUCK_OUT = re.compile(r"~~[^~]+~~")
_QUOTED = re.compile(r"""(?<!\w)["'“‘]([\w./*~-][\w ./*:~-]{0,60})["'”’](?!\w)""")  # noqa: RUF001
_END = re.compile(
    r"(?<!e\.g)(?<!i\.e)(?<!etc)(?<!\bvs)[.!?]+\)?(?:\s+|$)"
    # Some lists have no bullets, and their lines no full stops.
    r"|(?<![,(:])(?<!\bor)(?<!\band)(?<!\bthe)(?<!\b[Dd]o)\n(?=[A-Z][a-z]|[A-Z]{4}|[❌✅])"
)


class Sentence(NamedTuple):
    line: int
    """Within the statement, from 0."""
    last_line: int
    text: str
    """In lower case, with marks."""


class Prose:
    def __init__(self, statement: str) -> None:
        self._names: list[str] = []
        pieces = (
            (re.sub(MARK, " ", one), is_code)
            for one, is_code in outline.pieces(_STRUCK_OUT.sub(_blank, statement[:_MOST_CHARS]))
        )
        text = "".join(self._mark(piece) if is_code else piece for piece, is_code in pieces)
        text = _QUOTED.sub(self._quoted, text.replace("\u2019", "'"))
        text = _BARE_COMMAND.sub(self._command, text)
        self.sentences = list(_sentences(_BARE_WORD.sub(self._bare, text)))

    def name(self, mark: str) -> str:
        return self._names[ord(mark) - _FIRST_MARK]

    def names_in(self, text: str) -> list[str]:
        return [self.name(mark) for mark in re.findall(MARK, text)]

    def _mark(self, text: str) -> str:
        self._names.append(text.strip())
        return chr(_FIRST_MARK + min(len(self._names), _MOST_MARKS) - 1)

    def _quoted(self, found: re.Match[str]) -> str:
        is_name = names.is_path(found[1]) or names.as_command(found[1], is_run=False)
        return self._mark(found[1]) if is_name else found[0]

    def _command(self, found: re.Match[str]) -> str:
        """Its options must keep their letter case, and its dot ends no sentence."""
        return self._mark(found[0]) if names.program_in_prose(found[1]) else found[0]

    def _bare(self, found: re.Match[str]) -> str:
        """Paths and tools, whose letter case matters. Programs stay words."""
        word, is_called_tool = found[0], found.string.startswith((" tool", " Tool"), found.end())
        if all(map(names.program_in_prose, word.split("/"))):
            return word.replace("/", " / ")
        is_path = _BARE_PATH.fullmatch(word) and names.is_path(word)
        is_tool = names.is_tool(word, is_called_one=is_called_tool)
        return self._mark(word) if is_path or is_tool else word


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _sentences(text: str) -> Iterator[Sentence]:
    start = 0
    for end in [*(found.end() for found in _END.finditer(text)), len(text)]:
        # A part of a long sentence could lack its condition.
        if 0 < len(said := text[start:end].strip()) <= _MOST_SAID:
            line = text.count("\n", 0, start)
            yield Sentence(line, line + said.count("\n"), " ".join(said.lower().split()))
        start = end
