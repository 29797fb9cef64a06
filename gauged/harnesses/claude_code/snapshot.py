"""A snapshot: the files that could load into a session, as they were when it started.

It is taken before the version is known, so it holds candidates. `loading` picks among them.
"""

import contextlib
import os
from pathlib import Path

import xxhash
from msgspec import Struct, field

from gauged.core import clock
from gauged.core.text import clean, decode
from gauged.harnesses.claude_code import candidates, layout, memory
from gauged.harnesses.claude_code.settings import layers, switches
from gauged.parsing import markdown
from gauged.parsing.config_files import peek
from gauged.system.files import Files
from gauged.system.projects import project_of

_PROMPT_MS = 5000


class Candidate(Struct, frozen=True, omit_defaults=True):
    role: str
    """`instruction`, `rule`, `import`, `agents_md`, `memory_index`, `skill`, `command`, `agent`,
    or `setting` for instructions that stand in a settings file."""
    scope: str
    path: str
    blob: str | None = None
    """The hash of its text. None if it changed after the session began, or could not be read."""
    name: str | None = None
    plugin: str | None = None
    target: str | None = None
    """Where its path leads, if a link is on the way."""


class Snapshot(Struct):
    """Stored in the ledger as JSON. Of the settings it keeps only those that change what loads."""

    cwd: str
    home: str
    memory_folder: str
    memory_enabled: bool
    excludes: list[str]
    skill_overrides: dict[str, str]
    files: list[Candidate] = field(default_factory=list)
    doubtful: bool = False
    """It was taken late, and a file may have been deleted or a setting changed meanwhile."""
    denied_agents: list[str] = field(default_factory=list)
    older: "Snapshot | None" = None
    """If it differs: for versions that read no settings at the repository's root."""


def take(root: str, cwd: str, began_ms: int) -> tuple[Snapshot, dict[str, bytes]]:
    """Return the snapshot, and the texts that it names by hash."""
    read, once_read = (layers.of_session(root, cwd, from_repository=new) for new in (True, False))
    collector = _Collector(root, cwd, began_ms, read)
    snapshot, blobs = collector.take(), collector.blobs
    if any(layer.settings for layer in read if layer not in once_read):
        collector = _Collector(root, cwd, began_ms, once_read)
        if (older := collector.take()) != snapshot:
            snapshot.older, blobs = older, blobs | collector.blobs
    return snapshot, blobs


class _Collector(Files):
    def __init__(self, root: str, cwd: str, began_ms: int, files: list[layers.Layer]) -> None:
        self.blobs: dict[str, bytes] = {}
        self._root, self._began_ms = root, began_ms
        self._late = clock.now_ms() - began_ms > _PROMPT_MS
        self._project = project_of(cwd)
        self._seen: set[str] = set()
        self._managed_text = layers.deciding([f for f in files if f.scope == "managed"], "claudeMd")
        settings = [layer.settings for layer in files]
        self._plugins = [n for n, on in candidates.merged(settings, "enabledPlugins").items() if on]
        default = memory.default_folder(layout.tree_of(Path(root)), self._project)
        enabled = [layer["autoMemoryEnabled"] for layer in settings if "autoMemoryEnabled" in layer]
        overrides = candidates.merged(settings, "skillOverrides")
        self.snapshot = Snapshot(
            cwd=cwd,
            home=clean(os.path.expanduser("~")),
            memory_folder=clean(layers.memory_folder(files) or default),
            memory_enabled=enabled[-1:] != [False],
            excludes=candidates.excludes(settings),
            skill_overrides={name: clean(str(value)) for name, value in overrides.items()},
            denied_agents=[clean(n) for layer in settings for n in switches.denied_agents(layer)],
        )
        for path in (*(layer.path for layer in files), cwd, f"{cwd}/.claude"):
            self._doubt(path)
        self.snapshot.doubtful |= not os.path.isdir(cwd)

    def take(self) -> Snapshot:
        layer = self._managed_text
        if layer and isinstance(text := layer.settings["claudeMd"], str):
            blob = None if self._has_changed(layer.path) else self._keep(clean(text))
            self.snapshot.files.append(Candidate("setting", "managed", clean(layer.path), blob))
        self._take_instructions()
        self._take_catalogs()
        return self.snapshot

    def _take_instructions(self) -> None:
        folders = candidates.ancestors(self.snapshot.cwd)
        for role, scope, path in candidates.instructions(self, self._root, folders):
            self._instruction(role, scope, path)
        self._add("memory_index", "user", f"{self.snapshot.memory_folder}/{layout.INDEX_NAME}")

    def _keep(self, text: str) -> str:
        blob = xxhash.xxh3_128_hexdigest(text.encode())
        self.blobs[blob] = text.encode()
        return blob

    def _take_catalogs(self) -> None:
        for scope, folder in candidates.catalogs(self._root, self.snapshot.cwd):
            self._catalogs(scope, folder)
        record = peek(f"{self._root}/plugins/installed_plugins.json")
        installed = candidates.merged([record], "plugins")
        for name in self._plugins:
            entries = installed.get(name)
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, dict) and isinstance(path := entry.get("installPath"), str):
                    self._catalogs("plugin", path, name.partition("@")[0])
                    break

    def _catalogs(self, scope: str, folder: str, plugin: str | None = None) -> None:
        for role in ("skill", "command", "agent"):
            for name, path in candidates.definitions(self, role, f"{folder}/{role}s"):
                self._add(role, scope, path, name, plugin)

    def _instruction(self, role: str, scope: str, path: str, hops: int = 0) -> None:
        text = self._add(role, scope, path)
        if text and hops < layout.MAX_IMPORT_HOPS:
            for imported in markdown.imports_in(text, os.path.realpath(path), self.snapshot.home):
                if scope in ("user", "managed") or imported.startswith(f"{self.snapshot.cwd}/"):
                    self._instruction("import", scope, imported, hops + 1)
                elif imported not in self._seen and os.path.isfile(imported):
                    # It loads only if the user approved it, so it is named and not read.
                    self.snapshot.files.append(Candidate("import", scope, clean(imported)))

    def _add(
        self, role: str, scope: str, path: str, name: str | None = None, plugin: str | None = None
    ) -> str | None:
        if path in self._seen or not os.path.isfile(path):
            return None
        self._seen.add(path)
        text = blob = None
        with contextlib.suppress(OSError):
            # Asked after the read, so that a write during it is seen too.
            if (data := self.read(path)) is not None and not self._has_changed(path):
                text = decode(data)
                blob = self._keep(text)
        target = None if (real := os.path.realpath(path)) == path else clean(real)
        found = Candidate(role, scope, clean(path), blob, name and clean(name), plugin, target)
        self.snapshot.files.append(found)
        return text

    def _has_changed(self, path: str) -> bool:
        """By the inode's time, which unlike the file's cannot be set back."""
        changed_ns = max(os.stat(path).st_ctime_ns, os.lstat(path).st_ctime_ns)
        return changed_ns // 10**6 > self._began_ms

    def _doubt(self, path: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.snapshot.doubtful |= self._late and self._has_changed(path)

    def names_in(self, folder: str) -> list[str]:
        self._doubt(folder)
        return super().names_in(folder)
