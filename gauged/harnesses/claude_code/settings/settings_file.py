"""Claude Code's settings.json: reading it strictly, and changing only gauged's own entries."""

import codecs
import contextlib
import copy
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from gauged.core.errors import GaugedError
from gauged.harnesses.claude_code.payloads import EVENTS, SESSION_START
from gauged.parsing.config_files import Settings

# `|| true` because a missing script must not fail the hook; a shell's exit 2 blocks the tool.
_TAIL = "2>/dev/null || true"
_SCRIPT = "/gauged-hook"
_OURS = re.compile(rf"{_SCRIPT}'?(?: start)? {re.escape(_TAIL)}$")
_TIMEOUT_S = 5


class SettingsFile(NamedTuple):
    path: Path
    data: bytes | None
    """None if there is no such file."""
    settings: Settings

    @property
    def text(self) -> str:
        return self.data.decode("utf-8-sig") if self.data else ""

    def encode(self, settings: Settings) -> bytes:
        """Write `settings` the way this file is written: its indent, line ends and mark."""
        indent = re.search(r'\n([ \t]+)"', self.text)
        text = json.dumps(
            settings,
            indent=indent[1] if indent else 2,
            ensure_ascii=self.text.isascii() and "\\u" in self.text,
        )
        text += "\n" if self.text.endswith("\n") or not self.text else ""
        data = text.replace("\n", "\r\n" if "\r\n" in self.text else "\n").encode(
            "utf-8", "backslashreplace"
        )
        return codecs.BOM_UTF8 + data if (self.data or b"").startswith(codecs.BOM_UTF8) else data


def load(path: Path) -> SettingsFile:
    """Refuse, with the cause, anything that could not be written back with the same meaning."""

    def refuse(cause: str) -> GaugedError:
        return GaugedError(f"{path} {cause}. It was not changed. Fix it and run the command again.")

    def unique(pairs: list[tuple[str, Any]]) -> Settings:
        names = [name for name, _ in pairs]
        if twice := [name for name in set(names) if names.count(name) > 1]:
            raise refuse(f"has the key {twice[0]!r} twice in one object")
        return dict(pairs)

    def finite(text: str) -> float:
        if abs(value := float(text)) < float("inf"):
            return value
        raise refuse(f"holds {text}, which is not a JSON number")

    try:
        file = SettingsFile(path, path.read_bytes(), {})
    except FileNotFoundError:
        return SettingsFile(path, None, {})
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})") from error
    if not (encoding := json.detect_encoding(file.data or b"")).startswith("utf-8"):
        raise refuse(f"is saved as {encoding.upper()} and must be UTF-8")
    try:
        settings = json.loads(
            (file.text.strip() and file.text) or "{}",
            object_pairs_hook=unique,
            parse_constant=finite,
            parse_float=finite,
        )
    except UnicodeDecodeError as error:
        raise refuse(f"is not UTF-8 (see byte {error.start})") from error
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise refuse(f"is not valid JSON ({where}: {error.msg}{_hint(error)})") from error
    except (RecursionError, ValueError) as error:
        raise refuse("is nested too deeply, or holds too long a number") from error
    if not isinstance(settings, dict):
        raise refuse("does not hold a JSON object")
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise refuse('has a "hooks" that is not an object')
    if odd := [event for event in EVENTS if not isinstance(hooks.get(event, []), list)]:
        raise refuse(f'has a "hooks.{odd[0]}" that is not a list')
    return file._replace(settings=settings)


def _hint(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        return "; JSON has no comments"
    trailing = error.doc[: error.pos].rstrip().endswith(",") and error.doc.startswith(
        ("}", "]"), error.pos
    )
    return "; remove the last comma before it" if trailing else ""


def hook_command(script: Path, event: str) -> str:
    return f"{shlex.quote(os.fspath(script))}{' start' * (event == SESSION_START)} {_TAIL}"


def our_commands(settings: Settings, event: str) -> list[str]:
    hooks = settings.get("hooks")
    groups = (
        found if isinstance(hooks, dict) and isinstance(found := hooks.get(event), list) else []
    )
    return [hook["command"] for group in groups for hook in _hooks_in(group) if _is_ours(hook)]


def our_scripts(settings: Settings) -> set[str]:
    """The hook scripts that the settings name. Each lies in a data folder."""
    scripts = set()
    for command in (command for event in EVENTS for command in our_commands(settings, event)):
        with contextlib.suppress(ValueError):
            words = (word for word in shlex.split(command) if word.endswith(_SCRIPT))
            scripts |= {os.path.expandvars(os.path.expanduser(word)) for word in words}
    return scripts


def has_hooks(path: Path) -> bool:
    try:
        settings = load(path).settings
    except GaugedError:
        return False
    return all(our_commands(settings, event) for event in EVENTS)


def with_hooks(settings: Settings, script: Path) -> Settings:
    changed = copy.deepcopy(settings)
    for event in EVENTS:
        command = hook_command(script, event)
        if our_commands(settings, event) != [command]:
            hooks = changed.setdefault("hooks", {})
            entry = {"type": "command", "command": command, "timeout": _TIMEOUT_S}
            hooks[event] = [*_without_ours(hooks.get(event, [])), {"hooks": [entry]}]
    return changed


def without_hooks(settings: Settings) -> Settings:
    """What is left empty by the removal goes too."""
    changed = copy.deepcopy(settings)
    for event in EVENTS:
        if our_commands(settings, event):
            changed["hooks"][event] = _without_ours(changed["hooks"][event])
            if not changed["hooks"][event]:
                del changed["hooks"][event]
            if not changed["hooks"]:
                del changed["hooks"]
    return changed


def keeps_no_transcripts(settings: Settings) -> bool:
    days = settings.get("cleanupPeriodDays")
    return days == 0 and days is not False


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_in(group) if not _is_ours(hook)]
        if len(others) == len(_hooks_in(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _hooks_in(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("command"))))
