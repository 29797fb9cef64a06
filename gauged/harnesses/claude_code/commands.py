"""Telling a typed skill from a built-in command. The transcript gives both the same tag."""

import re

_NAME = re.compile(r"<command-name>\s*/?([^<\s]+)\s*</command-name>")
_BARE = re.compile(r"/([\w:.-]+)(?!\S)")
_BUILT_IN = frozenset(
    """add-dir agents branch bug clear compact config context cost doctor effort exit export fast
    feedback fork goal help hooks ide login logout mcp memory model permissions plan plugin quit
    rename resume rewind skills stats status theme usage vim""".split()  # noqa: SIM905
)
# The harness wrote a message that starts so, though its record says `user`.
NOTICES = ("<local-command-", "Caveat: ", "<task-notification>", "<system-reminder>", "[Request ")
_NOTIFICATION = re.compile(r"<task-notification>\s*<task-id>([^<]{1,200})</task-id>")
_BASE = re.compile(r"Base directory for this skill: (.+)\n*")


def agent_reporting_in(text: str) -> str | None:
    """The background task that this message reports the end of."""
    found = _NOTIFICATION.match(text)
    return found[1] if found else None


def command_in(text: str) -> str | None:
    """The name of the command that this message consists of. Text that quotes the tag has none."""
    found = text.lstrip().startswith("<command-") and _NAME.search(text)
    return found[1] if found else None


def bare_command_in(text: str) -> str | None:
    """A skill that forks is recorded as it was typed, with no tags."""
    found = _BARE.match(text)
    return found[1] if found else None


def is_surely_skill(text: str, name: str) -> bool:
    """Skills lead with the message tag. Without it, only a body that follows can tell."""
    return text.lstrip().startswith("<command-message>") and name not in _BUILT_IN


def skill_file_of(body: str) -> str | None:
    found = _BASE.match(body)
    return f"{found[1].strip()}/SKILL.md" if found else None


def skill_body(sent: str) -> str:
    """Without the line before it and the arguments after it, which the harness adds."""
    found = _BASE.match(sent)
    return sent[found.end() if found else 0 :].partition("\n\nARGUMENTS: ")[0]
