"""A demo project's memory folder, which its sessions fill."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path

from gauged.demo.script import Memory
from gauged.harnesses.claude_code.author import Author


class MemoryFolder:
    def __init__(self, folder: Path, memories: Mapping[str, Memory], now: datetime) -> None:
        self._folder, self._memories = folder, memories
        self._deadline = (now - timedelta(days=18)).date().isoformat()
        self._index_path, self._index = folder / "MEMORY.md", ""

    def index(self) -> dict[str, str]:
        """What a boot loads, by path."""
        return {str(self._index_path): self._index.strip()} if self._index else {}

    def file(self, name: str) -> tuple[Path, str]:
        memory = self._memories[name]
        head = f"name: {name}\ndescription: {memory.description}\ntype: {memory.type}"
        text = memory.text.replace("$deadline", self._deadline)
        return self._folder / f"{name}.md", f"---\n{head}\n---\n\n{text}"

    def write(self, session: Author, name: str) -> None:
        _write(session, *self.file(name))
        if line := self._memories[name].index_line:
            before, self._index = self._index, f"{self._index}- {line}\n"
            _write(session, self._index_path, self._index, before or None)


def _write(session: Author, path: Path, text: str, before: str | None = None) -> None:
    session.write(path, text, before)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (session.at.timestamp(),) * 2)
