"""What Codex's tools do, and what their results hold."""

import json
import re
import shlex
from typing import Any

from gauged.core.steps import Action, Call, Effects, Outcome, Result
from gauged.harnesses.codex.memory import CodexMemory
from gauged.harnesses.records import Head
from gauged.parsing import json_lines, powershell, shell
from gauged.system.paths import absolute, is_windows

SHELL, PATCH, SPAWN = "exec_command", "apply_patch", "spawn_agent"

_SHELLS = (SHELL, "shell", "shell_command", "local_shell", "container.exec")
_READERS = {"view_image": "path", "read_file": "file_path"}
_SEARCHERS = ("grep_files", "list_dir")
_NOT_COMPOSED = frozenset({"workdir", "path", "file_path", "shell"})
_PATCHED = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: ([^\r\n]+)(?:\r?\n\*\*\* Move to: ([^\r\n]+))?",
    re.MULTILINE,
)
_RUNS_A_SCRIPT = ("-c", "-lc", "-Command", "/c")
_HEADING = re.compile(
    r"(?:Command: .*?\n)?(?:Chunk ID|Exit code|Wall time|Script ).*?Output:\n", re.S
)
_EXIT = re.compile(
    r"^(?:Process exited with code|Exit code:) (-?\d+)|^Process running", re.MULTILINE
)
_REFUSED = re.compile(r"unsupported (?:custom tool )?call|unknown agent_type")


def full_name(namespace: str | None, name: str) -> str:
    """An MCP tool goes by `mcp__SERVER__TOOL`, as in every harness."""
    is_served = namespace and namespace.startswith("mcp__")
    return f"{namespace.rstrip('_')}__{name.lstrip('_')}" if namespace and is_served else name


def command_line(command: object) -> str:
    """From a line, or from a program's arguments."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = list(map(str, command))
    return words[-1] if len(words) > 2 and words[-2] in _RUNS_A_SCRIPT else shlex.join(words)


class ToolCall(Call):
    arguments: Any = None
    """An object, or for a patch or a script its text."""
    written: str | None = None
    """What the model wrote for it, if that is a part of a script."""
    is_unseen: bool = False
    """The script that ran it did not print its output."""
    _effects: Effects | None = None

    def effects(self) -> Effects:
        if self._effects is None:
            self._effects = self._work_out() if self.command or self._patch() else super().effects()
        return self._effects._replace(reads=()) if self.is_unseen else self._effects

    def _work_out(self) -> Effects:
        found = (powershell if is_windows(self.cwd) else shell).effects(self.command)
        writes, removes = list(found.writes), list(found.removes)
        for how, path, moved_to in _PATCHED.findall(self._patch()):
            removes += [path] if how == "Delete" or moved_to else []
            writes += [] if how == "Delete" else [moved_to or path]
        read, written, removed = (
            tuple(dict.fromkeys(absolute(path.strip(), self.cwd) for path in some))
            for some in (found.reads, writes, removes)
        )
        return Effects(read, written, found.searches, removed)

    def _patch(self) -> str:
        """The model can also hand one to `apply_patch` in the shell."""
        if self.tool == PATCH:
            return "\n".join(self.texts())
        return self.command if PATCH in self.command and "*** Begin Patch" in self.command else ""

    def skills_run(self) -> set[str]:
        words = shell.words_at_work(self.command) if "skills" in self.command else ()
        paths = (absolute(word, self.cwd) for word in words if "/" in word)
        return set(filter(None, map(CodexMemory().skill_holding, paths)))

    def text_after(self, before: str | None) -> str | None:
        return "\n".join(self.composed()) if self.action is Action.WRITE else None

    def texts(self) -> list[str]:
        return json_lines.strings_in(self.arguments)

    def composed(self) -> list[str]:
        if self.tool != PATCH:
            return json_lines.strings_in(self.arguments, _NOT_COMPOSED)
        return ["\n".join(line[1:] for line in self._patch().split("\n") if line[:1] == "+")]

    def input_text(self) -> str:
        return self._given() if self.written is None else self.written

    def summary(self) -> str:
        return f"{self.tool} {self._given()}"

    def _given(self) -> str:
        given = self.arguments
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def call_of(call_id: str, tool: str, arguments: object, cwd: str | None) -> ToolCall:
    if isinstance(arguments, str) and arguments.startswith("{"):
        arguments = json_lines.decode(dict[str, Any], arguments.encode()) or arguments
    given = arguments if isinstance(arguments, dict) else {}
    if isinstance(folder := given.get("workdir") or given.get("working_directory"), str):
        cwd = absolute(folder, cwd)
    call = ToolCall(call_id, tool, Action.OTHER, cwd=cwd, arguments=arguments)
    if tool in _SHELLS:
        call.action = Action.SHELL
        call.command = command_line(given.get("cmd") or given.get("command"))
    elif tool == PATCH:
        writes, removes = call.effects().writes, call.effects().removes
        call.target = writes[0] if len(writes) == 1 and not removes else None
        is_new = call.target and "*** Add File: " in "".join(call.texts())
        call.action = Action.WRITE if is_new else Action.EDIT
    elif tool == SPAWN:
        call.action, call.target = Action.DELEGATE, str(given.get("agent_type") or "default")
    elif tool in _READERS and isinstance(path := given.get(_READERS[tool]), str):
        call.action, call.target = Action.READ, absolute(path, cwd)
    elif tool in _SEARCHERS:
        call.action = Action.SEARCH
    return call


class ToolResult(Result):
    body: str = ""
    """Its text without the heading that Codex puts on a command's output."""
    was_run: bool = False
    pictures: int = 0
    started: str | None = None
    """The subagent's thread."""

    def images(self) -> int:
        return self.pictures

    def outcome(self) -> Outcome:
        is_new = self.call is not None and self.call.action is Action.WRITE
        return Outcome(None, is_new, self.started)

    def tool_text(self) -> str:
        return self.body

    def has_run(self) -> bool:
        return self.was_run

    def could_not_read(self, path: str) -> bool:
        if not (self.call and self.call.command and self.was_run):
            return self.failed
        return shell.has_failed(path, self.body, failed=self.failed, heading_lines=0)

    def is_refusal(self) -> bool:
        return bool(_REFUSED.match(self.text))


def result_of(head: Head, call_id: str, tool: str | None, text: str, images: int) -> ToolResult:
    """No field says that a call failed, so this goes by what Codex tells the model."""
    result = ToolResult(*head, call_id, text, has_media=images > 0, body=text, pictures=images)
    fields = json_lines.decode(dict[str, Any], text.encode()) if text.startswith("{") else None
    code: object = None
    if heading := _HEADING.match(text):
        status = _EXIT.search(heading[0])
        result.body, result.was_run = text[heading.end() :], True
        code = int(status[1] or 0) if status else text.startswith("Script failed")
    elif fields and isinstance(about := fields.get("metadata"), dict) and "exit_code" in about:
        result.text = result.body = str(fields.get("output"))
        result.was_run, code = True, about["exit_code"]
    elif fields and isinstance(agent := fields.get("agent_id"), str):
        result.started = agent
    is_complaint = tool in (*_SHELLS, PATCH) or (tool == SPAWN and not fields)
    is_complaint = is_complaint and not (result.was_run or text.startswith("Success"))
    result.failed = bool(code) or is_complaint or result.is_refusal()
    return result
