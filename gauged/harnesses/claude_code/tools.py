"""What Claude Code's tools do, and what their results hold."""

import posixpath
from collections.abc import Container, Iterator

import msgspec
from msgspec import Raw, Struct

from gauged.core.steps import Action, Call, Outcome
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
_MAX_CLASS_CHARS = 60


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
    value = json_lines.decode(_CONTENT, content) if content else ""
    if isinstance(value, list):
        return "\n".join(p.text for p in value if p.text), any(p.type != "text" for p in value)
    return value or "", value is None


def outcome_of(raw: Raw) -> Outcome:
    detail = json_lines.decode(_DETAIL, raw) if raw else None
    if detail is None:
        return Outcome()
    text, file = detail.original_file, detail.file
    if file and file.start_line in (None, 1) and file.num_lines == file.total_lines:
        text = file.content
    return Outcome(text, detail.type == "create", detail.agent_id)


def shell_effects(call: Call, cwd: str | None) -> shell.Effects:
    parse = powershell.effects if call.tool == "PowerShell" else shell.effects
    found = parse(_command(call))
    reads, writes, removes = (
        tuple(absolute(p, cwd) for p in paths)
        for paths in (found.reads, found.writes, found.removes)
    )
    return shell.Effects(reads, writes, found.searches, removes)


def words_at_work(call: Call) -> Iterator[str]:
    """A command's programs and their arguments, but for those that only tend or list files."""
    parse = powershell.words_at_work if call.tool == "PowerShell" else shell.words_at_work
    return parse(_command(call))


def _command(call: Call) -> str:
    return command if isinstance(command := call.arguments.get("command"), str) else ""


def signature(call: Call) -> str:
    """The tool and the class of its target: a program, a file type, a skill or an agent."""
    target = call.target or ""
    if call.action is Action.SHELL:
        target = shell.program_of(_command(call))
    elif call.action in (Action.READ, Action.WRITE, Action.EDIT):
        target = posixpath.splitext(target)[1].lower()
    return f"{call.tool} {target[:_MAX_CLASS_CHARS]}".rstrip()


def has_run(result: str, *, failed: bool) -> bool:
    """A command that failed has an exit code. One that was refused has none."""
    return not failed or result.startswith("Exit code")


def part_read(call: Call) -> str:
    """Which part of its file a Read asked for. Empty for the whole."""
    asked = [call.arguments.get(key) for key in ("offset", "limit", "pages")]
    return repr(asked) if any(asked) else ""


def without_reminders(result: str) -> str:
    """Some versions append notes of their own to a result."""
    return result.partition("\n<system-reminder>")[0].rstrip()


def composed(call: Call) -> list[str]:
    """The text in a call that the agent composed: no target path, no text that it is replacing."""
    return strings_in(call.arguments, _NOT_COMPOSED)


def strings_in(value: object, skipped: Container[str] = ()) -> list[str]:
    found, waiting = [], [value]
    while waiting:
        inner = waiting.pop()
        if isinstance(inner, str):
            found.append(inner)
        elif isinstance(inner, dict):
            waiting += [part for key, part in reversed(inner.items()) if key not in skipped]
        elif isinstance(inner, list):
            waiting += reversed(inner)
    return found


def text_after(call: Call, before: str | None) -> str | None:
    """The file as this Write or Edit left it, if that can be worked out."""
    if call.action is Action.WRITE:
        return content if isinstance(content := call.arguments.get("content"), str) else None
    edits = call.arguments.get("edits")
    for edit in edits if isinstance(edits, list) else [call.arguments]:
        old, new = (
            edit.get(k) if isinstance(edit, dict) else None for k in ("old_string", "new_string")
        )
        if not (
            isinstance(old, str) and isinstance(new, str) and before is not None and old in before
        ):
            return None
        before = before.replace(old, new, -1 if old and edit.get("replace_all") else 1)
    return before
