"""The settings files that apply to a session, and what in them stops a user's hooks."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.parsing.config_files import Settings, peek
from gauged.system.projects import repository_of

MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
DROP_INS = "managed-settings.d"
# The commonest keys, not all of them.
_TYPES: dict[str, type] = {
    **dict.fromkeys(("model", "outputStyle", "autoMemoryDirectory", "apiKeyHelper"), str),
    **dict.fromkeys(("env", "permissions", "statusLine", "enabledPlugins", "sandbox"), dict),
    **dict.fromkeys(("disableAllHooks", "autoMemoryEnabled", "includeCoAuthoredBy"), bool),
    "claudeMdExcludes": list,
}


class Layer(NamedTuple):
    scope: str
    """`user`, `project`, `local` or `managed`."""
    path: str
    settings: Settings


def of_session(root: str, cwd: str | None, *, from_repository: bool = True) -> list[Layer]:
    """The last outranks the others. Older versions read no file at the repository's root."""
    paths = [("user", f"{root}/settings.json")]
    if cwd and cwd.startswith("/"):
        paths.append(("project", f"{cwd}/.claude/settings.json"))
        repository = repository_of(cwd) if from_repository else None
        for folder in dict.fromkeys((cwd, repository or cwd)):
            paths.append(("local", f"{folder}/.claude/settings.local.json"))
    paths += [("managed", path) for path in managed_files(root)]
    return [Layer(scope, path, peek(path)) for scope, path in paths]


def managed_files(root: str | Path) -> Iterator[str]:
    """Where an organisation's settings can be. The last is Claude Code's copy from the server."""
    for folder in MANAGED_FOLDERS:
        yield f"{folder}/managed-settings.json"
        yield from sorted(glob.glob(f"{glob.escape(folder)}/{DROP_INS}/*.json"))
    yield f"{root}/remote-settings.json"


def deciding(layers: list[Layer], key: str) -> Layer | None:
    """The layer whose value for the key is the one in force."""
    return next((layer for layer in reversed(layers) if key in layer.settings), None)


def hook_blocker(layers: list[Layer]) -> tuple[str, Layer] | None:
    """The key that keeps the hooks in the user's settings from running, and who sets it."""
    managed = [layer for layer in layers if layer.scope == "managed"]
    for key in ("allowManagedHooksOnly", "strictPluginOnlyCustomization", "disableAllHooks"):
        if layer := deciding(layers if key == "disableAllHooks" else managed, key):
            value = layer.settings[key]
            if value is True or (isinstance(value, list) and "hooks" in value):
                return key, layer
    return None


def invalid_key(settings: Settings) -> str | None:
    """A key whose value can make Claude Code skip the whole file."""
    days = settings.get("cleanupPeriodDays", 1)
    if type(days) not in (int, float) or days < 1 or days % 1:
        return "cleanupPeriodDays"
    wrong = (k for k, kind in _TYPES.items() if k in settings and not isinstance(settings[k], kind))
    return next(wrong, None)


def memory_folder(layers: list[Layer]) -> str | None:
    """The folder that `autoMemoryDirectory` names, unless it is too wide to archive."""
    layer = deciding(layers, "autoMemoryDirectory")
    typed = layer and layer.settings["autoMemoryDirectory"]
    if not isinstance(typed, str) or "\0" in typed:
        return None
    folder = os.path.normpath(os.path.expanduser(typed))
    return folder if is_narrow(folder) else None


def is_narrow(folder: str) -> bool:
    """Enough to archive as a memory folder: it is absolute, and neither a top nor the home."""
    return folder.startswith("/") and folder.count("/") > 1 and folder != os.path.expanduser("~")
