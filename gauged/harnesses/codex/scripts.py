"""Code mode: the model writes one script, which calls any number of tools and prints what it likes.

Each tool that it called becomes a call, with a share of the script and of what was printed.
"""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import unquote

from gauged.core.steps import Action
from gauged.harnesses.codex import records, tools
from gauged.harnesses.codex.records import Done, Head
from gauged.harnesses.codex.tools import PATCH, SHELL, ToolCall, ToolResult
from gauged.parsing import json_lines

EXEC, WAIT = "exec", "wait"

_CALLED = re.compile(r"\btools\.(\w+)\(")
_LITERAL = re.compile(r"""(["'`])(?:\\.|(?!\1)[^\\])*\1""", re.DOTALL)
_GIVEN = re.compile(
    r"""\b(cmd|workdir|path)["']?\s*:\s*(["'`])((?:\\.|(?!\2)[^\\])*)\2""", re.DOTALL
)
_BRANCHES = re.compile(r"\b(?:if|switch|catch)\b|\?(?![.?])|&&|\|\|")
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
    """For a script whose output is not on record."""
    calls = _calls_in(call_id, script, cwd)
    commands = "\n".join(filter(None, (call.command for call in calls)))
    if len(calls) == 1:
        call = calls[0]
    elif commands:
        call = ToolCall(call_id, SHELL, Action.SHELL, None, commands, cwd, arguments=script)
    else:
        call = tools.call_of(call_id, tool, script, cwd)
    call.id, call.written = call_id, script
    return call


def _calls_in(call_id: str, script: str, cwd: str | None) -> list[ToolCall]:
    """By its text alone, with the commands and patches that it spells out."""
    _, *pieces = _CALLED.split(script)
    patches, calls = iter(_PATCH_TEXT.findall(script)), list[ToolCall]()
    for tool, rest in zip(pieces[::2], pieces[1::2], strict=True):
        given: object = {name: _unescaped(text) for name, _, text in _GIVEN.findall(rest)[::-1]}
        given = _unescaped(next(patches, "")) if tool == PATCH else given
        calls.append(tools.call_of(f"{call_id}/{len(calls)}", tool, given, cwd))
    return calls


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), literal)


def printed(output: list[records.Part] | records.Text | str | None) -> list[str]:
    """A script often prints a whole result as JSON. This undoes the escapes."""
    texts = []
    for text in filter(None, (part.text for part in records.parts_of(output))):
        value = json_lines.decode(object, text.encode()) if text[0] in "{[" else None
        texts.append("\n".join(json_lines.strings_in(value)) or text)
    return texts


class Scripts:
    """The tools that one context's scripts called. A tool is on record only once it has ended."""

    def __init__(self) -> None:
        self._ended: list[Ran] = []
        self._running: Counter[str] = Counter()
        """The commands that were counted from a script's text, and whose record may yet come."""

    def ended(self, one: Ran) -> None:
        if self._running[command := one.call.command]:
            self._running -= Counter([command])
        else:
            self._ended.append(one)

    def calls(
        self, whole: ToolCall, result: ToolResult, parts: list[str], head: Head
    ) -> list[tuple[ToolCall, ToolResult]]:
        """`result` is that of the `whole` script, which printed these `parts`."""
        script, recorded, self._ended = whole.input_text(), self._ended, []
        unrecorded = _unrecorded(whole, recorded, has_failed=result.failed)
        self._running.update(filter(None, (one.call.command for one in unrecorded)))
        if not (done := [*recorded, *unrecorded]):
            tool = WAIT if whole.tool == WAIT else EXEC
            return [(tools.call_of(whole.id, tool, script, whole.cwd), result)]
        if not recorded and len(parts) == len(done) + 1:
            # The first part is Codex's heading.
            done = [one._replace(output=part) for one, part in zip(done, parts[1:], strict=True)]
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


def _unrecorded(whole: ToolCall, recorded: list[Ran], *, has_failed: bool) -> list[Ran]:
    """The calls that a script must have made, though no record says so: those that still run, that
    were refused, or whose tool or version leaves none."""
    script, left, found = whole.input_text(), [one.call for one in recorded], []
    if _BRANCHES.search(_LITERAL.sub("", script)) and recorded:
        return []
    for call in _calls_in(whole.id, script, whole.cwd):
        alike = (one for one in left if one.tool == call.tool and call.command in ("", one.command))
        if its := next(alike, None):
            left.remove(its)
        elif "${" not in call.command or not recorded:
            found.append(Ran(call, "", has_failed, not has_failed))
    # The first that failed ended the script.
    return found[:1] if has_failed else found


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
