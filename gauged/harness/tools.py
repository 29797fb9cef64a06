"""What Claude Code's tools do, and what their results hold."""

import posixpath
import re

import msgspec
from msgspec import Raw, Struct

from gauged.facts import Action, Call, Outcome
from gauged.harness import lines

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
    "Skill": (Action.SKILL, ("skill", "command")),
    "SlashCommand": (Action.SKILL, ("command",)),
    "Agent": (Action.DELEGATE, ("subagent_type",)),
}
_OLD_NAMES = {"Task": "Agent"}
_DEFAULT_AGENT = "general-purpose"
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[/\\]|\\\\")


def call_of(call_id: str, tool: str, arguments: object, cwd: str | None) -> Call:
    tool = _OLD_NAMES.get(tool, tool)
    arguments = arguments if isinstance(arguments, dict) else {}
    action, keys = _TOOLS.get(tool, (Action.OTHER, ()))
    target = next(
        (v for key in keys if isinstance(v := arguments.get(key), str) and v.strip()), None
    )
    if action is Action.DELEGATE:
        target = target or _DEFAULT_AGENT
    elif action is Action.SKILL:
        target = target and target.split()[0].removeprefix("/")
    elif target:
        target = absolute(target, cwd)
    return Call(call_id, tool, action, target, arguments)


def target_arguments(tool: str, arguments: object) -> dict[str, str]:
    """Only the arguments that name a call's target: no command, pattern or file body."""
    target = call_of("", tool, arguments, None).target
    return {_TOOLS[_OLD_NAMES.get(tool, tool)][1][0]: target[:4096]} if target else {}


def absolute(path: str, cwd: str | None) -> str:
    """One spelling per file. Windows paths get forward slashes."""
    if not _WINDOWS_PATH.match(path) and cwd and not path.startswith(("/", "~")):
        path = f"{cwd}/{path}"
    return posixpath.normpath(path.replace("\\", "/") if _WINDOWS_PATH.match(path) else path)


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


_CONTENT = msgspec.json.Decoder[str | list[_Part] | None](str | list[_Part] | None)
_DETAIL = msgspec.json.Decoder(_Detail)


def result_text(content: Raw) -> tuple[str, bool]:
    """The text that the model saw, and whether it was also given something that is not text."""
    value = lines.decode(_CONTENT, content) if content else ""
    if isinstance(value, list):
        return "\n".join(p.text for p in value if p.text), any(p.type != "text" for p in value)
    return value or "", value is None


def outcome_of(raw: Raw) -> Outcome:
    detail = lines.decode(_DETAIL, raw) if raw else None
    if detail is None:
        return Outcome()
    text, file = detail.original_file, detail.file
    if file and file.start_line in (None, 1) and file.num_lines == file.total_lines:
        text = file.content
    return Outcome(text, detail.type == "create", detail.agent_id)
