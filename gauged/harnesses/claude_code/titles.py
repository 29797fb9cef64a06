"""What to call a session: the user's name for it, Claude Code's, or else its first prompt."""

import re
from collections.abc import Container

from gauged.core.words import clipped
from gauged.harnesses.claude_code import commands
from gauged.harnesses.claude_code.records import Record

_MAX_CHARS = 80
_READ_CHARS = 4000
_LAST_PROMPT_UNITS = 200
_ARGUMENTS = re.compile(r"<command-args>([^<]*)")
_ALL_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_SHELL = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
# What an editor or the harness puts before the user's words, and a shell command typed with `!`.
_WRAPPED = re.compile(r"<(ide_\w+|system-reminder|bash-\w+)>.*?(?:</\1>|\Z)", re.DOTALL)


class Titles:
    def __init__(self) -> None:
        self._custom = self._generated = self._prompt = self._command = ""
        self._summaries: dict[str | None, str] = {}

    def add_record(self, record: Record) -> None:
        self._custom = _line(record.custom_title) or self._custom
        self._generated = _line(record.ai_title) or self._generated
        if record.type == "summary" and (summary := _line(record.summary)):
            self._summaries[str(record.leaf_uuid) if record.leaf_uuid else None] = summary

    def add_prompt(self, text: str) -> None:
        if self._prompt:
            return
        if (command := commands.command_in(text)) is None:
            self._prompt = _line(_WRAPPED.sub("", text[:_READ_CHARS]))
            return
        typed = _line(" ".join([f"/{command}", *_ARGUMENTS.findall(text)]))
        self._command = self._command or typed
        self._prompt = typed if commands.is_surely_skill(text, command) else ""

    def best(self, uuids: Container[str | None]) -> str | None:
        return self.given(uuids) or self._prompt or self._command or None

    def given(self, uuids: Container[str | None]) -> str:
        """Old versions also file here the summaries of other sessions, whose leaves are there."""
        own = [text for leaf, text in self._summaries.items() if leaf is None or leaf in uuids]
        return self._custom or self._generated or "".join(own[-1:])


def as_typed(prompt: str) -> str:
    if command := commands.command_in(prompt):
        return " ".join([f"/{command}", *_ALL_ARGUMENTS.findall(prompt)]).strip()
    return _WRAPPED.sub(
        lambda found: _SHELL.sub(r"! \1", found[0]) * (found[1] == "bash-input"), prompt
    ).strip()


def last_prompt(prompt: str) -> str:
    """As a `last-prompt` record has it."""
    line = as_typed(prompt).replace("\n", " ")
    start = line.encode("utf-16-le")[: 2 * _LAST_PROMPT_UNITS].decode("utf-16-le", "ignore")
    return line if start == line else f"{start.strip()}…"


def _line(value: object) -> str:
    line = " ".join(value[:_READ_CHARS].split()) if isinstance(value, str) else ""
    return clipped(line, _MAX_CHARS)
