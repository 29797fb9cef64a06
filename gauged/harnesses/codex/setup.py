"""Codex's settings for one working folder, as they are on the disk."""

import os
import re
import tomllib
from typing import Any, TypeVar

from gauged.core.text import decode
from gauged.parsing.config_files import Settings, table_at, value_at
from gauged.system.files import Files
from gauged.system.projects import repository_of

_WORKTREE = re.compile(r"(/(?:.*/)?\.?codex[^/]*)/worktrees/[^/]+/([^/]+)(?:/|$)")

Value = TypeVar("Value")


class Setup:
    """With `is_shared`, only the repository's files count."""

    def __init__(self, root: str, cwd: str, files: Files, *, is_shared: bool = False) -> None:
        self.root, self.cwd, self.files, self.is_shared = root, cwd, files, is_shared
        self.unreadable: list[str] = []
        self.user = {} if is_shared else self.toml(f"{root}/config.toml")
        self.folders = self._from_top()
        """From the project's top down to the working folder."""
        # A worktree has the trust of its main checkout.
        places = [repository_of(cwd) or "", *self.folders]
        levels = (value_at(self.user, ["projects", one, "trust_level"]) for one in places)
        self.trust = "trusted" if is_shared else next(filter(None, reversed([*levels])), None)
        self.config_folders = [
            f"{folder}/.codex"
            for folder in self.folders
            if self.trust == "trusted" and f"{folder}/.codex" != root
        ]
        self.layers = [self.user, *(self.toml(f"{one}/config.toml") for one in self.config_folders)]

    def value(self, default: Value, *keys: str) -> Value:
        """The project's own settings outrank the user's."""
        found = (value_at(layer, keys) for layer in reversed(self.layers))
        return next((one for one in found if isinstance(one, type(default))), default)

    def toml(self, path: str) -> Settings:
        try:
            return tomllib.loads(self.text(path))
        except tomllib.TOMLDecodeError:
            self.unreadable.append(path)
            return {}

    def text(self, path: str) -> str:
        return decode(self.files.read(path) or b"") if self.files.is_file(path) else ""

    def _from_top(self) -> list[str]:
        named: Any = self.user.get("project_root_markers")
        markers, folders = named if isinstance(named, list) else [".git"], [self.cwd]
        while not any(os.path.lexists(f"{folders[0]}/{marker}") for marker in markers):
            if (above := os.path.dirname(folders[0])) == folders[0]:
                return [self.cwd]
            folders.insert(0, above)
        return folders


def project_of_worktree(cwd: str) -> str | None:
    """A worktree is named after its repository, and the settings list those that were opened."""
    if not (found := _WORKTREE.match(cwd)) or os.path.exists(f"{found[0].rstrip('/')}/.git"):
        return None
    opened = table_at(Setup(found[1], "/", Files()).user, "projects")
    named = [
        one for one in opened if os.path.basename(one) == found[2] and not _WORKTREE.match(one)
    ]
    return named[0] if len(named) == 1 else f"{found[1]}/worktrees/{found[2]}"
