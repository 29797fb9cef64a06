"""gauged's hooks in Claude Code's settings, and the settings that keep them from running."""

import contextlib
import copy
import functools
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gauged.core.findings import Finding
from gauged.core.steps import Action
from gauged.harnesses.claude_code import records, tools
from gauged.harnesses.claude_code.payloads import EVENTS, SESSION_START
from gauged.harnesses.claude_code.records import Block, Record
from gauged.harnesses.claude_code.settings import layers
from gauged.harnesses.claude_code.settings.settings_file import NEVER_FAILS, SettingsJson
from gauged.harnesses.claude_code.settings.status_line import ClaudeStatusLine
from gauged.harnesses.edits import Edit
from gauged.harnesses.hooks import BLOCKED, NO_EVENTS, TAIL_BYTES, Hooks, Work
from gauged.harnesses.reader import Notes
from gauged.harnesses.records import time_ms
from gauged.parsing.config_files import Settings, list_at, peek
from gauged.system import disk

_SCRIPT = "/gauged-hook"
_OURS = re.compile(rf"{_SCRIPT}'?(?: start)? {re.escape(NEVER_FAILS)}$")
_TIMEOUT_S = 5
_EDIT = "${EDITOR:-vi} FILE"


class ClaudeHooks(Hooks):
    events = EVENTS
    file_name = "settings.json"
    doctor_command = "claude doctor"

    def adding(self, script: Path) -> Edit:
        return Edit(SettingsJson(self.file), functools.partial(_with_hooks, script))

    def removing(self, script: Path) -> Edit:
        adding = functools.partial(_with_hooks, script)
        return Edit(SettingsJson(self.file), without_hooks, undoes=adding)

    def status_line(self) -> ClaudeStatusLine:
        return ClaudeStatusLine(self.root, self.file)

    def missing(self, script: Path | None = None) -> list[str]:
        settings = SettingsJson(self.file).settings
        if script:
            return [e for e in EVENTS if _our_commands(settings, e) != [_command(script, e)]]
        return [event for event in EVENTS if not _our_commands(settings, event)]

    def scripts(self) -> set[str]:
        scripts, settings = set(), peek(self.file)
        for command in (command for event in EVENTS for command in _our_commands(settings, event)):
            with contextlib.suppress(ValueError):
                words = (word for word in shlex.split(command) if word.endswith(_SCRIPT))
                scripts |= {os.path.expandvars(os.path.expanduser(word)) for word in words}
        return scripts

    def blockers(self) -> Iterator[Finding]:
        files = layers.of_session(str(self.root), None)
        if blocker := layers.hook_blocker(files):
            yield _blocked("No hook runs", *blocker)
        days = files[0].settings.get("cleanupPeriodDays")
        if days == 0 and days is not False:
            message = (
                "cleanupPeriodDays is 0, so Claude Code keeps no transcripts or, in newer "
                "versions, skips that file and its hooks. Remove the key."
            )
            yield Finding(BLOCKED, message, _EDIT, [files[0].path])

    def why_silent(self, cwd: str | None) -> Finding | None:
        files = layers.of_session(str(self.root), cwd)
        if blocker := layers.hook_blocker(files):
            return _blocked(NO_EVENTS, *blocker)
        if key := layers.invalid_key(files[0].settings):
            cause = f"an invalid {key} makes Claude Code skip the file"
            return Finding(BLOCKED, f"{NO_EVENTS}, likely because {cause}.", _EDIT, [files[0].path])
        return None

    def blocked_since_ms(self, cwd: str | None) -> int:
        blocker = layers.hook_blocker(layers.of_session(str(self.root), cwd))
        return (disk.changed_at_ms(blocker[1].path) or 0) if blocker else 0

    def activity(self, chunks: Iterable[bytes], tail: bytes) -> tuple[Work, Work, Work]:
        whole_lines = tail.partition(b"\n")[2] if len(tail) >= TAIL_BYTES else tail
        turn, call, asked = Work(), Work(), {}
        for _, record in records.read_records([whole_lines], 0, Notes()):
            if not record.message:
                continue
            turn = _turn(record)
            for block in records.blocks_of(record.message):
                if _raises_hooks(block):
                    asked[block.id] = turn._replace(call_id=block.id)
                # A call that was refused may raise no hook.
                elif block.tool_use_id and not block.is_error:
                    call = asked.get(block.tool_use_id, call)
        first = records.first_message_in(chunks)
        return _turn(first) if first else Work(), turn, call


def _turn(record: Record) -> Work:
    return Work(time_ms(record.timestamp) or 0, record.cwd)


def _raises_hooks(block: Block) -> bool:
    """A built-in tool that gauged does not know might not."""
    if block.type != "tool_use" or not block.name:
        return False
    action = tools.call_of("", block.name, block.input, None).action
    return action is not Action.OTHER or block.name.startswith("mcp__")


def _blocked(effect: str, key: str, layer: layers.Layer) -> Finding:
    if layer.scope == "managed":
        message = (
            f"{effect}, because a managed policy sets {key}. Only your administrator can lift "
            "that, and until then you must start the daemon yourself."
        )
        return Finding(BLOCKED, message, "gauged daemon", [layer.path])
    return Finding(BLOCKED, f"{effect}, because {key} is set. Remove it.", _EDIT, [layer.path])


def _command(script: Path, event: str) -> str:
    argument = " start" if event == SESSION_START else ""
    return f"{shlex.quote(os.fspath(script))}{argument} {NEVER_FAILS}"


def _our_commands(settings: Settings, event: str) -> list[str]:
    groups = list_at(settings, "hooks", event)
    return [hook["command"] for one in groups for hook in list_at(one, "hooks") if _is_ours(hook)]


def _with_hooks(script: Path, settings: Settings) -> Settings:
    changed = copy.deepcopy(settings)
    for event in EVENTS:
        command = _command(script, event)
        if _our_commands(settings, event) != [command]:
            hooks = changed.setdefault("hooks", {})
            entry = {"type": "command", "command": command, "timeout": _TIMEOUT_S}
            hooks[event] = [*_without_ours(hooks.get(event, [])), {"hooks": [entry]}]
    return changed


def without_hooks(settings: Settings) -> Settings:
    """What is left empty by the removal goes too."""
    changed = copy.deepcopy(settings)
    for event in EVENTS:
        if _our_commands(settings, event):
            changed["hooks"][event] = _without_ours(changed["hooks"][event])
            if not changed["hooks"][event]:
                del changed["hooks"][event]
            if not changed["hooks"]:
                del changed["hooks"]
    return changed


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in list_at(group, "hooks") if not _is_ours(hook)]
        if len(others) == len(list_at(group, "hooks")):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("command"))))
