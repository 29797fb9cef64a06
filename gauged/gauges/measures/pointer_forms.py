"""Which form does a line of a memory index have, and which file does it point to?"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from gauged.harnesses import registry
from gauged.parsing import frontmatter
from gauged.parsing.memory_index import prose_of


class Form(StrEnum):
    NAME = "name"
    DESCRIPTION = "description"
    CRITERION = "criterion"
    NAME_AND_CRITERION = "name+criterion"


class Line(NamedTuple):
    text: str
    form: Form
    target: str | None
    """None if no file can be told, so that following it cannot be measured."""


_WHEN = r"when(ever)?|before|after|if|while|during|in case|prior to|any ?time"
_OPEN = r"read|re-read|open|consult|see|check|load|review|use|refer|look|relevant|applies|needed"
_FILLER = r"this|it|me|to|at|here|first|only|the|file|notes?"
_CRITERION = re.compile(
    rf"\b({_OPEN})\W+(({_FILLER})\W+){{0,4}}({_WHEN})\b"
    rf"|(^\W*(\d+\W+)?|[:;(\[\u2013\u2014]\W*|\s-+\s+)(only\s+)?({_WHEN})\s+(?!and\b|or\b)\w",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")
_MAX_TITLE_WORDS = 4
_MIN_TELLING_CHARS = 4
_MIN_SHARED_WORDS = 2


def lines_of(index: str, folder: str, files: Mapping[str, str]) -> Iterator[Line]:
    """`files` are the folder's memories, with their texts. A line that names two counts twice."""
    memory = registry.default().memory
    entries = [
        (
            entry,
            [p.target for p in memory.pointers(entry, folder) if p.is_link or p.target in files],
        )
        for entry in memory.entries(index)
    ]
    named = {target for _, targets in entries for target in targets}
    unnamed = {path: text for path, text in files.items() if path not in named}
    for entry, targets in entries:
        form = form_of(entry, targets)
        if form is Form.CRITERION:
            yield Line(entry, form, _meant_by(entry, unnamed))
        elif targets:
            yield from (Line(entry, form, target) for target in dict.fromkeys(targets))
        else:
            yield Line(entry, form, None)


def form_of(line: str, targets: list[str]) -> Form:
    labels, rest = prose_of(line)
    if any(_CRITERION.search(part) for part in (*labels, rest)):
        return Form.NAME_AND_CRITERION if targets else Form.CRITERION
    name_words = {word for target in targets for word in _words(posixpath.basename(target))}
    label_words, other_words = _words(" ".join(labels)), _words(rest)
    is_title = len(label_words) <= _MAX_TITLE_WORDS or label_words <= name_words
    return Form.NAME if targets and is_title and other_words <= name_words else Form.DESCRIPTION


def _meant_by(line: str, files: Mapping[str, str]) -> str | None:
    """The one file whose name and description share the most words with the line."""
    said = _telling(line)
    scores = {}
    for path, text in files.items():
        name = _telling(posixpath.basename(path))
        fields = frontmatter.fields(frontmatter.split(text)[0])
        shared = said & (name | _telling(frontmatter.text_of(fields, "description")))
        if len(shared) >= _MIN_SHARED_WORDS or (name and name <= said):
            scores[path] = len(shared)
    best = [path for path, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _telling(text: str) -> set[str]:
    """Its longer words, without the common endings and the words of any criterion."""
    plain = re.compile(f"{_WHEN}|{_OPEN}|{_FILLER}|that|with|from|about")
    words = (w for w in _words(text) if len(w) >= _MIN_TELLING_CHARS and not plain.fullmatch(w))
    return {re.sub(r"(ing|e[ds]|[es])$", "", word) for word in words}
