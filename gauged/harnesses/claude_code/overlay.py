"""Settings for one run of Claude Code, `claude --settings FILE`, and what they change at boot.

It is imported before every launch during an experiment, so it stays light.
"""

import fnmatch
import os
import re
from typing import Any, NamedTuple

Overlay = dict[str, Any]

EMPTY_FILE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "empty_overlay.json")
EMPTY_INLINE = "{}"
"""`--settings` takes JSON in place of a path."""
LAUNCH = 'claude --settings "$(gauged experiment arm)"'
MEMORY_ON, MEMORY_OFF = {"autoMemoryEnabled": True}, {"autoMemoryEnabled": False}

# Undocumented, and measured on 2.1.168, 2.1.295 and 2.1.358: its value is sent in place of
# MEMORY.md, and memories are read and written where they always were.
_INDEX_VARIABLE = "CLAUDE_COWORK_MEMORY_INDEX_CONTENT"
_HIDING = ("off", "user-invocable-only")
_GLOB_SIGNS = re.compile(r"[][(){}*?]")


class Removal(NamedTuple):
    """Something that an overlay keeps out of a boot."""

    what: str
    """`memory index`, `skill`, `skill description`, `plugin` or `file`."""
    name: str = ""

    def covers(self, kind: str, name: str, path: str | None, form: str | None) -> bool:
        """Would it have kept this item out of a boot?"""
        if self.what == "memory index":
            return kind == "memory_index"
        if self.what == "file":
            patterns = (self.name, self.name.replace("/**/", "/"))
            is_match = any(path == p or fnmatch.fnmatchcase(path or "", p) for p in patterns)
            return kind in ("instruction", "import", "rule") and is_match
        if self.what == "plugin":
            return kind == "skill" and name.startswith(f"{self.name}:")
        is_shortened = self.what == "skill description" and form == "name_only"
        return kind == "skill" and name == self.name and not is_shortened


def index(text: str) -> Overlay:
    """With no text there is no index, and memories are still written."""
    return {"env": {_INDEX_VARIABLE: text}}


def excluded(pattern: str) -> Overlay:
    return {"claudeMdExcludes": [pattern]}


def literal(path: str) -> str:
    """The pattern that matches just this path. Backslashes do not escape here; brackets do."""
    return _GLOB_SIGNS.sub(r"[\g<0>]", path)


def merged(first: Overlay, second: Overlay) -> Overlay:
    both = dict(first)
    for key, value in second.items():
        if isinstance(value, dict) and isinstance(both.get(key), dict):
            both[key] = merged(both[key], value)
        elif isinstance(value, list) and isinstance(both.get(key), list):
            both[key] = both[key] + value
        else:
            both[key] = value
    return both


def index_of(overlay: Overlay) -> str | None:
    """The wording that it gives in place of the memory index."""
    text = _table(overlay, "env").get(_INDEX_VARIABLE)
    return text if isinstance(text, str) else None


def removals(overlay: Overlay) -> set[Removal]:
    """All that it does which a boot manifest can show, but for a wording of the index."""
    found = set()
    if overlay.get("autoMemoryEnabled") is False or index_of(overlay) == "":
        found.add(Removal("memory index"))
    for name, override in _table(overlay, "skillOverrides").items():
        if override in (*_HIDING, "name-only"):
            found.add(Removal("skill" if override in _HIDING else "skill description", name))
    for plugin, enabled in _table(overlay, "enabledPlugins").items():
        if enabled is False:
            found.add(Removal("plugin", plugin.partition("@")[0]))
    patterns = overlay.get("claudeMdExcludes")
    if isinstance(patterns, list):
        found |= {Removal("file", pattern) for pattern in patterns if isinstance(pattern, str)}
    return found


def _table(overlay: Overlay, key: str) -> dict[str, Any]:
    value = overlay.get(key)
    return value if isinstance(value, dict) else {}
