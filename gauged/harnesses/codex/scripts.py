"""Code mode: the model writes one script, which calls any number of tools and prints what it likes.

Each tool that it called becomes a call, with a share of the script and of what was printed.
"""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from gauged.core.steps import Action
from gauged.harnesses.codex import records, tools
from gauged.harnesses.codex.records import Done, Head
from gauged.harnesses.codex.tools import PATCH, SHELL, ToolCall, ToolResult
from gauged.parsing import json_lines

EXEC, WAIT = "exec", "wait"

_CALLED = re.compile(r"\btools\.(\w+)\(")
_RECORDED = re.compile(rf"{SHELL}|{PATCH}|mcp__\w+")
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_PATCH_TEXT = re.compile(r"\*\*\* Begin Patch.*?\*\*\* End Patch", re.DOTALL)
_CHANGES = {"add": "Add", "delete": "Delete"}
_SOUGHT_CHARS = 80


class Ran(NamedTuple):
    call: ToolCall
    output: str = ""
    failed: bool = False
    was_run: bool = True


def ran(done: Done, cwd: str | None) -> Ran | None:
    """From the record of a tool that a script called."""
    failed = done.status in ("failed", "declined") or bool(done.exit_code)
    output, given = "", done.arguments
    if done.type == "CommandExecution":
        folder = re.sub(r"^file://(/(?=\w:))?", "", done.cwd or "")
        cwd = (folder if folder == done.cwd else unquote(folder)) or cwd
        tool, given = SHELL, {"cmd": tools.command_line(done.command)}
        output = done.aggregated_output or ""
    elif done.type == "FileChange":
        tool, given = PATCH, "\n".join(map(_as_patch, (done.changes or {}).items()))
    elif done.type == "McpToolCall":
        tool = "__".join(re.sub(r"\W", "_", str(n)) for n in ("mcp", done.server, done.tool))
        output = "\n".join(json_lines.strings_in(done.result, ("type",)))
    else:
        return None
    return Ran(tools.call_of(done.id, tool, given, cwd), output, failed, done.status != "declined")


def _as_patch(changed: tuple[str, dict[str, Any]]) -> str:
    path, change = changed
    lines = [f"*** {_CHANGES.get(str(change.get('type')), 'Update')} File: {path}"]
    lines += [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
    if change.get("type") == "add":
        lines += [f"+{line}" for line in str(change.get("content", "")).splitlines()]
    return "\n".join([*lines, str(change.get("unified_diff") or "")])


def as_one_call(call_id: str, tool: str, script: str, cwd: str | None) -> ToolCall:
    """By the script's text alone, which does not say what really ran."""
    command = "\n".join(_unescaped(text) for _, text in _COMMAND.findall(script))
    patch = _unescaped("\n".join(_PATCH_TEXT.findall(script)))
    names = set(_CALLED.findall(script))
    if command and SHELL in names:
        return ToolCall(call_id, SHELL, Action.SHELL, None, command, cwd, arguments=script)
    tool = names.pop() if len(names) == 1 else tool
    call = tools.call_of(call_id, tool, patch if patch and tool == PATCH else script, cwd)
    call.written = script
    return call


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), literal)


def printed(output: list[records.Part] | records.Text | str | None) -> str:
    """A script often prints a whole result as JSON. This undoes the escapes."""
    texts = []
    for text in filter(None, (part.text for part in records.parts_of(output))):
        value = json_lines.decode(object, text.encode()) if text[0] in "{[" else None
        texts.append("\n".join(json_lines.strings_in(value)) or text)
    return "\n".join(texts)


def shared_out(
    whole: ToolCall, result: ToolResult, done: list[Ran], head: Head
) -> list[tuple[ToolCall, ToolResult]]:
    """The calls of a script, given those that are on record as `done`."""
    script = whole.input_text()
    others = (n for n in _CALLED.findall(script) if not _RECORDED.fullmatch(n))
    calls = (tools.call_of(f"{whole.id}/{n}", tool, {}, None) for n, tool in enumerate(others))
    done = [*done, *map(Ran, calls)]
    if not done:
        return [(tools.call_of(whole.id, EXEC, script, whole.cwd), result)]
    starts = _starts(result.text, done)
    ends = dict(zip(starts, [*list(starts.values())[1:], len(result.text)], strict=True))
    sizes = [len(one.call.input_text()) + 1 for one in done]
    found, at = [], 0
    for number, (call, output, failed, was_run) in enumerate(done):
        until = len(script) * sum(sizes[: number + 1]) // sum(sizes)
        call.written, at = script[at:until], until
        text = result.text[starts[number] : ends[number]] if number in starts else ""
        call.is_unseen = bool(output.strip()) and _place_of(output, text, 0) < 0
        images = result.pictures if number == len(done) - 1 else 0
        its = tools.result_of(head, call.id, None, text, images)
        its.failed, its.was_run = failed, was_run
        found.append((call, its))
    return found


def _starts(text: str, done: list[Ran]) -> dict[int, int]:
    """Where each call's output begins in the text, in that order. The first begins at 0."""
    found: dict[int, int] = {}
    for number, one in enumerate(done):
        at = _place_of(one.output, text, 0)
        while at in found:
            at = _place_of(one.output, text, at + 1)
        if at >= 0:
            found[at] = number
    numbers = [found[at] for at in sorted(found)] or [len(done) - 1]
    return dict(zip(numbers, [0, *sorted(found)[1:]], strict=True))


def _place_of(output: str, text: str, start: int) -> int:
    """By its first line, or if the script or Codex cut that off, by its last."""
    lines = output.strip().split("\n")
    places = (text.find(line[:_SOUGHT_CHARS], start) for line in (lines[0], lines[-1]) if line)
    return next((at for at in places if at >= 0), -1)
