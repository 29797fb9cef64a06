"""Which index lines was each session given, and which did it follow?"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.gauges.pointer_forms import Line, lines_of
from gauged.index.queries.memory_texts import MemoryTexts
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
        for file in MemoryTexts(view).by_path.values():
            if not file.is_index:
                text = view.text(file.latest.text) if file.latest else ""
                self._files[file.folder][file.path] = text
        sessions = view.scope.rows(
            "SELECT session, mode, memory_folder FROM scope"
            " WHERE NOT instr(ifnull(cwd, ''), :trial)",
            trial=f"/{TRIAL_PREFIX}",
        )
        self._modes = {session: mode for session, mode, _ in sessions}
        self.indexes: dict[int, list[_Index]] = defaultdict(list)
        unrecorded = self._find_indexes({session: folder for session, _, folder in sessions})
        self.unrecorded_sessions = len(unrecorded - set(self.indexes))

    def uses(self, session: int) -> Iterator[LineUse]:
        """Each line counts once, for the model that got it first."""
        indexes, rows = self.indexes[session], self._view.scope.rows
        followed = set()
        for path, at_ms in rows(
            "SELECT path, at_ms FROM reads WHERE session = :session AND context = 0"
            " AND path LIKE '%.md' AND NOT prepares_edit",
            session=session,
        ):
            followed.update(self._latest_lines_to(path, at_ms, indexes))
        query = "SELECT path FROM memory_writes WHERE session = :session"
        written = {path for (path,) in rows(query, session=session)}
        firsts = {line: index for index in reversed(indexes) for line in self._lines_of(index)}
        mode = self._modes[session]
        for line, index in firsts.items():
            if line.target not in written:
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
        in_bundle = defaultdict(list)
        for bundle, path, text in view.scope.rows(
            "SELECT bundle, path, text FROM items WHERE kind = :kind", kind=Kind.MEMORY_INDEX
        ):
            in_bundle[bundle].append((path, text))
        for boot in view.boots:
            if boot.context or not boot.requests or boot.session not in folders:
                continue
            if Kind.INSTRUCTION in boot.unknown.split():
                unrecorded.add(boot.session)
            for load in view.loads(boot):
                for path, text in in_bundle.get(load.bundle, ()):
                    if text is None:
                        unrecorded.add(boot.session)
                        continue
                    index = _Index(
                        at_ms=(boot.at_ms if load.at_boot else load.at_ms) or 0,
                        model=boot.model,
                        is_reconstructed=load.evidence == "reconstructed",
                        folder=folders[boot.session] or posixpath.dirname(path),
                        text=text,
                    )
                    self.indexes[boot.session].append(index)
        return unrecorded
