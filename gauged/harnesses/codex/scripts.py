"""Code mode: the model writes one script, which calls any number of tools and prints what it likes.

Each tool that it called becomes a call, with a share of the script and of what was printed.
"""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import unquote

from gauged.harnesses.codex import printing, records, script_text, tools
from gauged.harnesses.codex.records import Done
from gauged.harnesses.codex.script_text import Script
from gauged.harnesses.codex.tools import PATCH, SHELL, ToolCall, ToolResult
from gauged.harnesses.records import Head
from gauged.parsing import json_lines

EXEC, WAIT = "exec", "wait"

_CHANGES = {"add": "Add", "delete": "Delete"}
_STILL_RUNNING = re.compile(r'"session_id": ?\d')
_ENDED = re.compile(r'"exit_code": ?-?\d')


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


class Scripts:
    """The tools that one context's scripts called. A tool is on record only once it has ended."""

    def __init__(self) -> None:
        self.are_recorded = False
        """Older rollouts have no record of a script's commands, patches or MCP calls."""
        self._ended: list[Ran] = []
        self._running: Counter[str] = Counter()
        """The commands that were counted while they ran, and whose record may yet come."""

    def ended(self, one: Ran) -> None:
        self.are_recorded |= one.call.tool == SHELL
        if self._running[command := one.call.command]:
            self._running -= Counter([command])
        else:
            self._ended.append(one)

    def calls(
        self, whole: Script, result: ToolResult, output: records.Shown, head: Head
    ) -> list[tuple[ToolCall, ToolResult]]:
        """`result` is that of the `whole` script."""
        script, recorded, self._ended = whole.text, self._ended, []
        printed = records.text_of(output.output)
        # The record of a command that has ended can still come just after the script's output.
        late = len(_ENDED.findall(printed)) - sum(one.call.tool == SHELL for one in recorded)
        running = len(_STILL_RUNNING.findall(printed)) + max(0, late)
        if not (done := [*recorded, *self._unrecorded(whole, result, recorded, running)]):
            return [(tools.call_of(whole.call_id, whole.tool, script, whole.cwd), result)]
        # The first part is Codex's heading.
        if not recorded and len(parts := printing.parts_of(output.output)[1:]) == len(done):
            done = [one._replace(output=part) for one, part in zip(done, parts, strict=True)]
        seen = printing.starts(result.text, [one.output for one in done])
        numbers, places = list(seen) or [len(done) - 1], list(seen.values())[1:]
        spans = zip([0, *places], [*places, len(result.text)], strict=True)
        texts = {n: result.text[start:end] for n, (start, end) in zip(numbers, spans, strict=True)}
        sizes = [len(one.call.input_text()) + 1 for one in done]
        found, at = [], 0
        for number, (call, said, failed, was_run) in enumerate(done):
            until = len(script) * sum(sizes[: number + 1]) // sum(sizes)
            call.written, at = script[at:until], until
            call.is_unseen = any(map(str.isalnum, said)) and number not in seen
            images = result.pictures if number == len(done) - 1 else 0
            its = tools.result_of(head, call.id, None, texts.get(number, ""), images)
            its.failed, its.was_run = failed, was_run
            found.append((call, its))
        return found

    def _unrecorded(
        self, whole: Script, result: ToolResult, recorded: list[Ran], running: int
    ) -> list[Ran]:
        """The calls in its text that left no record, as far as its output bears them out."""
        left, calls = [one.call for one in recorded], []
        for call in script_text.calls_in(whole):
            alike = (o for o in left if o.tool == call.tool and call.command in ("", o.command))
            if its := next(alike, None):
                left.remove(its)
            else:
                calls.append(call)
        if result.failed:
            # A patch that does not fit leaves no record, and ends the script.
            refused = [call for call in calls if call.tool == PATCH and PATCH in result.body]
            return [Ran(call, result.body, True, False) for call in refused[:1]]
        commands = [call for call in calls if call.command]
        started = commands[-running:] if running else []
        self._running.update(call.command for call in started)
        leaves_none = (c for c in calls if c.tool not in (SHELL, PATCH) and "mcp__" not in c.tool)
        return list(map(Ran, [*started, *leaves_none] if self.are_recorded else calls))
