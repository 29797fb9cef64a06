"""Changing a settings file: backed up first, atomically, through any chain of links."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

from gauged.core.errors import GaugedError
from gauged.core.text import key_of
from gauged.parsing.config_files import Settings
from gauged.system import disk, locks
from gauged.system.home import Home

Change = Callable[[Settings], Settings]


class SettingsFile:
    """A settings file as it is now, which may be missing. A subclass supplies the format.

    Reading refuses, with the cause, what could not be written back with the same meaning.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.data: bytes | None = path.read_bytes()
        except FileNotFoundError:
            self.data = None
        except OSError as error:
            raise self.refusal(f"cannot be read ({error.strerror})") from error
        if not (encoding := json.detect_encoding(self.data or b"")).startswith("utf-8"):
            raise self.refusal(f"is saved as {encoding.upper()} and must be UTF-8")
        try:
            self.text = (self.data or b"").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self.refusal(f"is not UTF-8 (see byte {error.start})") from error
        self.settings = self.parse()

    def parse(self) -> Settings:
        raise NotImplementedError

    def encode(self, settings: Settings) -> bytes:
        """Write `settings` the way this file is written: its indent, line ends and so on."""
        raise NotImplementedError

    def refusal(self, cause: str) -> GaugedError:
        return GaugedError(
            f"{self.path} {cause}. It was not changed. Fix it and run the command again."
        )


class Edit:
    """A change to a file, worked out but not yet made. It may reverse the change `undoes`."""

    def __init__(self, before: SettingsFile, change: Change, undoes: Change | None = None) -> None:
        self.before, self._change, self._undoes = before, change, undoes
        self.path, self.after = before.path, change(before.settings)
        self.is_needed = self.after != before.settings

    def diff(self) -> list[str]:
        import difflib

        if not self.is_needed:
            return [f"{self.path} needs no change."]
        old, new = self.before.text, self.before.encode(self.after).decode("utf-8-sig")
        name = str(self.path)
        return [*difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm="")]

    def checked(self) -> Self:
        """Refuse now what could not be written later."""
        target = Path(os.path.realpath(self.path))
        for place in filter(Path.exists, (target, target.parent) if self.is_needed else ()):
            # The file's mode counts even for root: someone made it read-only on purpose.
            is_read_only = place == target and not place.stat().st_mode & 0o222
            if is_read_only or not os.access(place, os.W_OK):
                raise GaugedError(
                    f"{place} is read-only, so {self.path} was not changed. Make it writable, or "
                    "make the change yourself: add --dry-run to the command to see it."
                )
        return self

    def apply(self, home: Home) -> tuple[bool, Path | None]:
        """Change the file as it is by now. Return whether it changed, and its backup."""
        with locks.locked(home.lock("settings")):
            edit = Edit(type(self.before)(self.path), self._change, self._undoes).checked()
            if not edit.is_needed:
                return False, None
            backup = None if edit.before.data is None else self._back_up(home, edit.before.data)
            target = Path(os.path.realpath(self.path))
            disk.make_private_folders(target.parent)
            disk.rewrite(target, edit._new_bytes(home))
            return True, backup

    def _backups(self, home: Home) -> list[Path]:
        return sorted(home.backups.glob(f"{key_of(self.path):016x}.*{self.path.suffix}"))

    def _back_up(self, home: Home, data: bytes) -> Path:
        home.backups.mkdir(mode=0o700, exist_ok=True)
        earlier = self._backups(home)
        number = int(earlier[-1].name.split(".")[1]) + 1 if earlier else 1
        backup = home.backups / f"{key_of(self.path):016x}.{number:04}{self.path.suffix}"
        disk.write_atomically(backup, data)
        return backup

    def _new_bytes(self, home: Home) -> bytes:
        """Those of a backup if one fits, so that undoing gives back the user's own formatting."""
        for backup in reversed(self._backups(home)):
            try:
                file = type(self.before)(backup)
            except GaugedError:
                continue
            # What the undone change was made to, which may have had empty keys that this one drops.
            is_origin = (
                self._undoes
                and self._change(file.settings) == file.settings
                and repr(self._undoes(file.settings)) == repr(self.before.settings)
            )
            if is_origin or repr(file.settings) == repr(self.after):
                return file.data or b""
        return self.before.encode(self.after)
