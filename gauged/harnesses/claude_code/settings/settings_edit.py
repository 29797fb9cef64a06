"""Changing a settings file: backed up first, atomically, through any chain of links."""

import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.text import key_of
from gauged.harnesses.claude_code.settings import settings_file
from gauged.harnesses.claude_code.settings.settings_file import SettingsFile
from gauged.parsing.config_files import Settings
from gauged.system import disk, locks
from gauged.system.home import Home

Change = Callable[[Settings], Settings]


class Edit(NamedTuple):
    before: SettingsFile
    after: Settings

    @property
    def is_needed(self) -> bool:
        return self.after != self.before.settings

    def diff(self) -> list[str]:
        after = self.before.encode(self.after).decode("utf-8-sig")
        name = str(self.before.path)
        old, new = self.before.text.splitlines(), after.splitlines()
        return list(difflib.unified_diff(old, new, name, name, lineterm="")) * self.is_needed


def preview(path: Path, change: Change) -> Edit:
    before = settings_file.load(path)
    return Edit(before, change(before.settings))


def plan(path: Path, change: Change) -> Edit:
    """Work out the edit, and refuse now what could not be written later."""
    edit = preview(path, change)
    target = Path(os.path.realpath(path))
    for place in filter(Path.exists, (target, target.parent) if edit.is_needed else ()):
        # The file's mode counts even for root: someone made it read-only on purpose.
        if (place == target and not place.stat().st_mode & 0o222) or not os.access(place, os.W_OK):
            raise GaugedError(
                f"{place} is read-only, so {path} was not changed. Make it writable, or make "
                "the change yourself: add --dry-run to the command to see it."
            )
    return edit


def apply(
    home: Home, path: Path, change: Change, undoes: Change | None = None
) -> tuple[bool, Path | None]:
    """Return whether the file changed, and its backup if it existed before."""
    with locks.locked(home.lock("settings")):
        edit = plan(path, change)
        if not edit.is_needed:
            return False, None
        backup = None if edit.before.data is None else _back_up(home, path, edit.before.data)
        target = Path(os.path.realpath(path))
        disk.make_private_folders(target.parent)
        data = _as_it_once_was(home, edit, change, undoes)
        data = edit.before.encode(edit.after) if data is None else data
        disk.rewrite(target, data)
        return True, backup


def _backups(home: Home, path: Path) -> list[Path]:
    return sorted(home.backups.glob(f"{key_of(path):016x}.*.json"))


def _back_up(home: Home, path: Path, data: bytes) -> Path:
    home.backups.mkdir(mode=0o700, exist_ok=True)
    earlier = _backups(home, path)
    number = int(earlier[-1].name.split(".")[1]) + 1 if earlier else 1
    backup = home.backups / f"{key_of(path):016x}.{number:04}.json"
    disk.write_atomically(backup, data)
    return backup


def _as_it_once_was(home: Home, edit: Edit, change: Change, undoes: Change | None) -> bytes | None:
    """Undoing a change gives back the user's own bytes, not only their meaning."""
    for backup in reversed(_backups(home, edit.before.path)):
        try:
            file = settings_file.load(backup)
        except GaugedError:
            continue
        # What the undone change was made to, which may have had empty keys that `change` drops.
        is_origin = (
            undoes
            and change(file.settings) == file.settings
            and repr(undoes(file.settings)) == repr(edit.before.settings)
        )
        if is_origin or repr(file.settings) == repr(edit.after):
            return file.data
    return None
