"""What must stay out: whatever the user said to forget, and projects that config excludes."""

import contextlib
import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator

from gauged.evidence import segments
from gauged.evidence.capture import Source
from gauged.harness import layout, records
from gauged.harness.projects import project_of
from gauged.settings import Settings
from gauged.text import clean, key_of

_PEEK_BYTES = 1 << 16


def session_stone(name: str) -> int:
    """Tombstones are hashes, so that they keep nothing of what was forgotten."""
    return key_of("session", name)


def version_stone(path: str, size: int, digest: Callable[[], str]) -> int:
    """One state of a file. If it changes, it is new evidence."""
    return key_of("version", path, digest() if path.endswith(".md") else size)


class Admission:
    def __init__(self, settings: Settings, tombstones: set[int]) -> None:
        self._tombstones = tombstones
        self._patterns = [_pattern(typed) for typed in settings.archive.exclude]
        self._cwds: dict[str, str | None] = {}

    def admits_event(self, session: str, cwd: str | None) -> bool:
        return session_stone(session) not in self._tombstones and not self.excludes(cwd)

    def admits(self, source: Source) -> bool:
        return not (self._is_forgotten(source) or self._is_excluded(source))

    def excludes(self, cwd: str | None) -> bool:
        if not (cwd and self._patterns):
            return False
        folders = {cwd.replace("\\", "/"), project_of(cwd)}
        return any(
            fnmatch.fnmatchcase(f"{f}/", f"{p}/*") or f"{f}/".startswith(f"{p}/")
            for f in folders
            for p in self._patterns
        )

    def _is_forgotten(self, source: Source) -> bool:
        if not self._tombstones:
            return False
        if role := layout.session_file(source.tree, source.path):
            session = (
                role.session or records.session_named_in(_chunks(source)) or f"agent-{role.agent}"
            )
            if session_stone(clean(session)) in self._tombstones:
                return True
        with contextlib.suppress(OSError):
            size = os.stat(source.path if source.descriptor is None else source.descriptor).st_size
            stone = version_stone(
                source.path, size, lambda: segments.digest(b"".join(_chunks(source)))
            )
            return stone in self._tombstones
        return False

    def _is_excluded(self, source: Source) -> bool:
        """By the folder that its own records name, else its session's, else its neighbours'."""
        if not self._patterns:
            return False
        if not source.tree.endswith("/projects"):
            return self.excludes(source.tree)
        folder = layout.top_folder(source.tree, source.path)
        role = layout.session_file(source.tree, source.path)
        named = [f"{source.tree}/{folder}/{role.session}.jsonl"] if role and role.session else []
        cwd = next(filter(None, map(self._cwd_in, named)), None)
        cwd = cwd or (
            records.cwd_named_in(_chunks(source)) if role and role.is_transcript else None
        )
        if cwd is None:
            neighbours = sorted(glob.glob(f"{glob.escape(f'{source.tree}/{folder}')}/*.jsonl"))
            cwd = next(filter(None, map(self._cwd_in, neighbours)), None)
        if cwd:
            return self.excludes(cwd)
        # The name cannot tell a folder inside the project from a neighbour, so both stay out.
        names = (re.sub(r"[^A-Za-z0-9*?]", "-", pattern) for pattern in self._patterns)
        return any(fnmatch.fnmatchcase(f"{folder}-", f"{name}-*") for name in names)

    def _cwd_in(self, path: str) -> str | None:
        if path not in self._cwds:
            self._cwds[path] = records.cwd_named_in(_chunks(Source("", path)))
        return self._cwds[path]


def _pattern(typed: str) -> str:
    """A bare name is a folder of that name anywhere."""
    pattern = os.path.expanduser(typed.strip()).replace("\\", "/").rstrip("/")
    return pattern if re.match(r"/|\*|[A-Za-z]:/", pattern) else f"*/{pattern}"


def _chunks(source: Source) -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        descriptor = source.open()
        try:
            offset = 0
            while chunk := os.pread(descriptor, _PEEK_BYTES, offset):
                offset += len(chunk)
                yield chunk
        finally:
            os.close(descriptor)
