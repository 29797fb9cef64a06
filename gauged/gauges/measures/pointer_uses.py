"""Which index lines was each session given, and which did it follow?"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.gauges.measures.pointer_forms import Line, lines_of
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import markdown_reads
from gauged.index.queries.view import View
from gauged.system.home import TRIAL_PREFIX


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
        for file in view.once(MemoryTexts).by_path.values():
            if not file.is_index:
                text = view.text(file.latest.text) if file.latest else ""
                self._files[file.folder][file.path] = text
        folders = {
            key: session.memory_folder
            for key, session in view.scope.sessions.items()
            if f"/{TRIAL_PREFIX}" not in (session.cwd or "")
        }
        self._written: dict[int, set[str]] = defaultdict(set)
        for file in view.once(MemoryTexts).by_path.values():
            for write in file.writes:
                self._written[write.session].add(file.path)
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
                has_index = Kind.MEMORY_INDEX in view.kinds(load.bundle)
                entries = view.entries(load.bundle) if has_index else ()
                for entry in (one for one in entries if one.kind == Kind.MEMORY_INDEX):
                    if entry.text is None:
                        unrecorded.add(boot.session)
                        continue
                    index = _Index(
                        at_ms=(boot.at_ms if load.at_boot else load.at_ms) or 0,
                        model=boot.model,
                        is_reconstructed=load.evidence == "reconstructed",
                        folder=folders[boot.session] or posixpath.dirname(entry.path or ""),
                        text=entry.text,
                    )
                    self.indexes[boot.session].append(index)
        return unrecorded
