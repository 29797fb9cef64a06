"""The lines of a memory index: each one's form and file, and which sessions followed it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.harnesses import registry
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import markdown_reads
from gauged.index.queries.view import View
from gauged.parsing import frontmatter
from gauged.parsing.markdown import prose_of
from gauged.system.home import TRIAL_PREFIX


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
    pointers = {entry: memory.pointers(entry, folder) for entry in memory.entries(index)}
    entries = [
        (entry, [p.target for p in found if p.is_link or p.target in files])
        for entry, found in pointers.items()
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
    """The text's longer words, without the common endings and the words of any criterion."""
    plain = re.compile(f"{_WHEN}|{_OPEN}|{_FILLER}|that|with|from|about")
    words = (w for w in _words(text) if len(w) >= _MIN_TELLING_CHARS and not plain.fullmatch(w))
    return {re.sub(r"(ing|e[ds]|[es])$", "", word) for word in words}


class _Index(NamedTuple):
    """A memory index as one session's own context was given it."""

    at_ms: int
    model: str | None
    is_reconstructed: bool
    folder: str
    text: int


class LineUse(NamedTuple):
    """A line in a session."""

    mode: str
    model: str | None
    folder: str
    line: Line
    is_reconstructed: bool
    is_followed: bool


class GivenLines:
    def __init__(self, view: View) -> None:
        self._view = view
        self._lines: dict[tuple[str, int], list[Line]] = {}
        self._files: dict[str, dict[str, str]] = defaultdict(dict)
        self._written: dict[int, set[str]] = defaultdict(set)
        for file in view.once(MemoryTexts).by_path.values():
            for write in file.writes:
                self._written[write.session].add(file.path)
            if not file.is_index:
                text = view.text(file.latest.text) if file.latest else ""
                self._files[file.folder][file.path] = text
        folders = {
            key: session.memory_folder
            for key, session in view.scope.sessions.items()
            if f"/{TRIAL_PREFIX}" not in (session.cwd or "")
            if not view.harness.memory.is_kept_by_harness
        }
        self.indexes: dict[int, list[_Index]] = defaultdict(list)
        unrecorded = self._find_indexes(folders)
        self.unrecorded_sessions = len(unrecorded - set(self.indexes))

    def uses(self, session: int) -> Iterator[LineUse]:
        """Each line counts once, for the model that got it first."""
        indexes, scope = self.indexes[session], self._view.scope
        # Trying to open a line's file is following it, so a failed read counts here.
        followed = {
            line
            for read in markdown_reads(scope, session)
            if not read.prepares_edit
            for line in self._latest_lines_to(read.path or "", read.at_ms, indexes)
        }
        firsts = {line: index for index in reversed(indexes) for line in self._lines_of(index)}
        mode = scope.sessions[session].mode
        for line, index in firsts.items():
            if line.target not in self._written[session]:
                yield LineUse(
                    mode, index.model, index.folder, line, index.is_reconstructed, line in followed
                )

    def _latest_lines_to(self, path: str, at_ms: int | None, indexes: list[_Index]) -> list[Line]:
        """A compaction or a resume can bring another wording. The last before a read led to it."""
        for index in reversed(indexes):
            lines = [line for line in self._lines_of(index) if line.target == path]
            if lines and (index is indexes[0] or index.at_ms <= (at_ms or 0)):
                return lines
        return []

    def _lines_of(self, index: _Index) -> list[Line]:
        key = index.folder, index.text
        if key not in self._lines:
            text = self._view.text(index.text)
            self._lines[key] = list(lines_of(text, index.folder, self._files[index.folder]))
        return self._lines[key]

    def _find_indexes(self, folders: dict[int, str | None]) -> set[int]:
        """Return the sessions with a boot that may have had one unrecorded."""
        view, unrecorded = self._view, set()
        for boot in view.boots:
            if boot.context or not boot.requests or boot.session not in folders:
                continue
            if Kind.INSTRUCTION in boot.unknown_kinds:
                unrecorded.add(boot.session)
            for load in view.loads(boot):
                is_reconstructed = load.evidence == "reconstructed"
                # One that comes with a system prompt is an agent's.
                kinds = view.kinds(load.bundle)
                has_index = Kind.MEMORY_INDEX in kinds and Kind.SYSTEM_PROMPT not in kinds
                entries = view.entries(load.bundle) if has_index else ()
                for entry in (one for one in entries if one.kind == Kind.MEMORY_INDEX):
                    if entry.text is None:
                        unrecorded.add(boot.session)
                        continue
                    at_ms = (boot.at_ms if load.at_boot else load.at_ms) or 0
                    folder = folders[boot.session] or posixpath.dirname(entry.path or "")
                    index = _Index(at_ms, boot.model, is_reconstructed, folder, entry.text)
                    self.indexes[boot.session].append(index)
        return unrecorded
