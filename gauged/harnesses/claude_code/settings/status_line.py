"""gauged's status line in Claude Code's settings."""

import functools
import os
import re
import shlex
from pathlib import Path

from gauged.harnesses.claude_code.settings import layers
from gauged.harnesses.claude_code.settings.settings_file import NEVER_FAILS, SettingsJson
from gauged.harnesses.edits import Edit
from gauged.parsing.config_files import Settings, value_at

_KEY = "statusLine"
_SCRIPT = r"""'/(?:[^']|'"'"')*/gauged-statusline'|/[\w@%+=:,./-]*/gauged-statusline"""
_OURS = re.compile(f"(?:{_SCRIPT}) {re.escape(NEVER_FAILS)}")
# Claude Code runs the script as a reply arrives, which is before the daemon has read that reply.
_REFRESH_S = 3


class ClaudeStatusLine:
    def __init__(self, root: Path, file: Path) -> None:
        self._root, self._file = root, file

    def others(self) -> str | None:
        layer = layers.deciding(layers.of_session(str(self._root), None), _KEY)
        return (
            layer.path if layer and layer.settings[_KEY] and not _has_ours(layer.settings) else None
        )

    def adding(self, script: Path) -> Edit:
        return Edit(SettingsJson(self._file), functools.partial(_with_ours, script))

    def removing(self, script: Path) -> Edit:
        adding = functools.partial(_with_ours, script)
        return Edit(SettingsJson(self._file), without_status_line, undoes=adding)


def _has_ours(settings: Settings) -> bool:
    return bool(_OURS.fullmatch(str(value_at(settings, (_KEY, "command")))))


def _with_ours(script: Path, settings: Settings) -> Settings:
    """What the user has changed in ours stays, and so does any other."""
    ours = {"type": "command", "command": f"{shlex.quote(os.fspath(script))} {NEVER_FAILS}"}
    if _has_ours(settings):
        return settings | {_KEY: settings[_KEY] | ours}
    return (
        settings
        if settings.get(_KEY)
        else settings | {_KEY: ours | {"refreshInterval": _REFRESH_S}}
    )


def without_status_line(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key != _KEY or not _has_ours(settings)}
