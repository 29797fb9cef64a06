"""What the text of a code-mode script says that it calls. It does not say what really ran."""

import re
from typing import NamedTuple

from gauged.core.steps import Action
from gauged.core.text import clean
from gauged.harnesses.codex import tools
from gauged.harnesses.codex.tools import PATCH, SHELL, ToolCall

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\btools\.(?P<tool>\w+)\(|[()]"""
    r"""|(?:["']?\b(?P<key>cmd|workdir|path)["']?\s*:\s*)?"""
    r"""(?P<quote>["'`])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*)(?P=quote)(?P<goes_on>\s*[+.])?""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_PATCH_TEXT = re.compile(r"\*\*\* Begin Patch.*?\*\*\* End Patch", re.DOTALL)


class Script(NamedTuple):
    call_id: str
    tool: str
    """`exec`, or `wait` for more output of an earlier one."""
    text: str
    cwd: str | None


def calls_in(script: Script) -> list[ToolCall]:
    """With the arguments that it spells out. A call in a comment or a string is none."""
    call_id, _, text, cwd = script
    found: list[tuple[str, dict[str, str]]] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        if token["tool"]:
            found.append((token["tool"], {}))
            depth = 1
        elif depth and token[0] in "()":
            depth += 1 if token[0] == "(" else -1
        elif depth and token["key"] and not (token["goes_on"] or _is_template(token)):
            found[-1][1][token["key"]] = _unescaped(token["text"])
    patches = map(_unescaped, _PATCH_TEXT.findall(text))
    return [
        tools.call_of(f"{call_id}/{n}", tool, next(patches, "") if tool == PATCH else given, cwd)
        for n, (tool, given) in enumerate(found)
    ]


def as_one_call(script: Script) -> ToolCall:
    """For a script whose output is not on record."""
    call_id, tool, text, cwd = script
    calls = calls_in(script)
    commands = "\n".join(filter(None, (call.command for call in calls)))
    if len(calls) == 1 and (commands or calls[0].target):
        call = calls[0]
    elif any(call.tool == SHELL for call in calls):
        call = ToolCall(call_id, SHELL, Action.SHELL, None, commands, cwd, arguments=text)
    else:
        call = tools.call_of(call_id, calls[0].tool if len(calls) == 1 else tool, text, cwd)
    call.id, call.written = call_id, text
    return call


def _is_template(token: re.Match[str]) -> bool:
    return token["quote"] == "`" and "${" in token["text"]


def _unescaped(literal: str) -> str:
    text = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPED.get(m[2], m[2]), literal)
    return clean(text)
