"""What Claude Code's tools do, and what their results hold."""

import json
import re
from typing import Any

from msgspec import Raw, Struct

from gauged.core.steps import Action, Call, Effects, Kind, Outcome, Result
from gauged.harnesses.claude_code import listings
from gauged.harnesses.claude_code.records import ABSENT
from gauged.parsing import json_lines, powershell, shell
from gauged.system.paths import absolute

# Each tool's action, and the arguments that can name its target.
_TOOLS: dict[str, tuple[Action, tuple[str, ...]]] = {
    "Read": (Action.READ, ("file_path",)),
    "Write": (Action.WRITE, ("file_path",)),
    "Edit": (Action.EDIT, ("file_path",)),
    "MultiEdit": (Action.EDIT, ("file_path",)),
    "NotebookEdit": (Action.EDIT, ("notebook_path",)),
    "Grep": (Action.SEARCH, ()),
    "Glob": (Action.SEARCH, ()),
    "LS": (Action.SEARCH, ()),
    "Bash": (Action.SHELL, ()),
    "PowerShell": (Action.SHELL, ()),
    "Skill": (Action.SKILL, ("skill", "command")),
    "SlashCommand": (Action.SKILL, ("command",)),
    "Agent": (Action.DELEGATE, ("subagent_type",)),
}
_OLD_NAMES = {"Task": "Agent"}
_NOT_COMPOSED = frozenset({"file_path", "notebook_path", "path", "old_string"})
_DEFAULT_AGENT = "general-purpose"
_REFUSED = re.compile(
    r"(?:<tool_use_error>)?(?:Error: )?(?:Unknown skill: |No such tool available: mcp__"
    r"|Skill .{1,200}(?:disabled for model invocation|disable-model-invocation)"
    r"|Skill execution blocked by permission rules|Agent type .{1,200} has been denied by)"
)


class _Call(Call):
    _arguments: dict[str, object] = {}  # noqa: RUF012
    _effects: Effects | None = None

    def effects(self) -> Effects:
        if self._effects is None:
            self._effects = self._of_command() if self.command else super().effects()
        return self._effects

    def _of_command(self) -> Effects:
        found: Effects = (powershell if self.tool == "PowerShell" else shell).effects(self.command)
        if not (found.reads or found.writes or found.removes):
            return found
        reads, writes, removes = (
            tuple(absolute(path, self.cwd) for path in paths)
            for paths in (found.reads, found.writes, found.removes)
        )
        return Effects(reads, writes, found.searches, removes)

    def asks_for(self) -> tuple[Kind, str] | None:
        """A saved workflow is listed as a skill."""
        name = self._arguments.get("name") if self.tool == "Workflow" else None
        if name and isinstance(name, str):
            return Kind.SKILL, name
        return super().asks_for() if self.target else None

    def skills_run(self) -> set[str]:
        if "skills" not in self.command:
            return set()
        words = (powershell if self.tool == "PowerShell" else shell).words_at_work(self.command)
        return set(filter(None, map(listings.skill_holding, words)))

    def part_read(self) -> str:
        asked = [self._arguments.get(key) for key in ("offset", "limit", "pages")]
        return repr(asked) if any(asked) else ""

    def text_after(self, before: str | None) -> str | None:
        if self.action is Action.WRITE:
            return content if isinstance(content := self._arguments.get("content"), str) else None
        edits = self._arguments.get("edits")
        for edit in edits if isinstance(edits, list) else [self._arguments]:
            fields = edit if isinstance(edit, dict) else {}
            old, new = fields.get("old_string"), fields.get("new_string")
            if not (isinstance(old, str) and isinstance(new, str)):
                return None
            if before is None or old not in before:
                return None
            before = before.replace(old, new, -1 if old and edit.get("replace_all") else 1)
        return before

    def texts(self) -> list[str]:
        return json_lines.strings_in(self._arguments)

    def composed(self) -> list[str]:
        return json_lines.strings_in(self._arguments, _NOT_COMPOSED)

    def input_text(self) -> str:
        return str(self._arguments)

    def summary(self) -> str:
        return f"{self.tool} {json.dumps(self._arguments, ensure_ascii=False)}"


def call_of(call_id: str, tool: str, arguments: object, cwd: str | None) -> Call:
    tool = _OLD_NAMES.get(tool, tool)
    arguments = arguments if isinstance(arguments, dict) else {}
    action, keys = _TOOLS.get(tool, (Action.OTHER, ()))
    target = None
    for key in reversed(keys):
        target = value if isinstance(value := arguments.get(key), str) and value.strip() else target
    if action is Action.DELEGATE:
        target = target or _DEFAULT_AGENT
    elif action is Action.SKILL:
        target = target and target.split()[0].removeprefix("/")
    elif target:
        target = absolute(target, cwd)
    command = arguments.get("command") if action is Action.SHELL else None
    command = command if isinstance(command, str) else ""
    return _Call(call_id, tool, action, target, command, cwd, _arguments=arguments)


def target_arguments(tool: str, arguments: object) -> dict[str, str]:
    """Only the arguments that name a call's target: no command, pattern or file body."""
    target = call_of("", tool, arguments, None).target
    if not target:
        return {}
    _, (key, *_) = _TOOLS[_OLD_NAMES.get(tool, tool)]
    return {key: target[:4096]}


class _Part(Struct):
    type: str = ""
    text: str | None = None


class _File(Struct, rename="camel"):
    content: str | None = None
    start_line: int | None = None
    num_lines: int | None = None
    total_lines: int | None = None


class _Detail(Struct, rename="camel"):
    type: str | None = None
    file: _File | None = None
    original_file: str | None = None
    agent_id: str | None = None


_Content: Any = str | list[_Part] | None


def result_text(content: Raw) -> tuple[str, list[str]]:
    """The text that the model saw, and the types of what else it was given."""
    value = json_lines.decode(_Content, content) if content else ""
    if isinstance(value, list):
        media = [part.type for part in value if part.type != "text"]
        return "\n".join(part.text for part in value if part.text), media
    return value or "", ["unreadable"] if value is None else []


def images_in(media: list[str]) -> int:
    return len(media) if set(media) == {"image"} else 0


class ToolResult(Result):
    detail: Raw = ABSENT
    """The record's `toolUseResult`, which is decoded only if it is asked for."""
    media: list[str] = []  # noqa: RUF012

    def images(self) -> int:
        return images_in(self.media)

    def loads_tools(self) -> bool:
        return "tool_reference" in self.media

    def outcome(self) -> Outcome:
        detail = json_lines.decode(_Detail, self.detail)
        if detail is None:
            return Outcome()
        text, file = detail.original_file, detail.file
        if file and file.start_line in (None, 1) and file.num_lines == file.total_lines:
            text = file.content
        return Outcome(text, detail.type == "create", detail.agent_id)

    def tool_text(self) -> str:
        return self.text.partition("\n<system-reminder>")[0].rstrip()

    def has_run(self) -> bool:
        """A command that failed has an exit code. One that was refused has none."""
        return not self.failed or self.text.startswith("Exit code")

    def could_not_read(self, path: str) -> bool:
        if not (self.call and self.call.action is Action.SHELL):
            return self.failed
        # The first line of a failure is its exit code.
        return shell.has_failed(path, self.tool_text(), failed=self.failed, heading_lines=1)

    def is_refusal(self) -> bool:
        return self.failed and bool(_REFUSED.match(self.text))
