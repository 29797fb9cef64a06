"""What happens in the demo, as the TOML files beside this one tell it."""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class Server(_Strict):
    tools: list[str]
    added_days_ago: int | None = None


class Setup(_Strict):
    """What every session is given. Tools and skills map a name to its description."""

    instructions: str
    """The user's own CLAUDE.md."""
    tools: dict[str, str]
    servers: dict[str, Server]
    skills: dict[str, str]
    removed_skills: list[str]
    removed_days_ago: int
    plugin: str
    plugin_skills: dict[str, str]
    guidance: list[str]
    """Sentences that pad a description to its usual length."""


class Language(_Strict):
    """Templates, whose `$noun`, `$Noun`, `$verb`, `$Verb`, `$field` and `$n` are drawn by lot."""

    blocks: list[str]
    test_line: str
    warning: str


class Project(_Strict):
    language: str
    nouns: list[str]
    paths: list[str]
    """Templates: there is a file for each of these and each noun. The last is of tests."""
    test: str
    lint: str
    instructions: str
    is_on_disk: bool = False


class Memory(_Strict):
    type: Literal["user", "feedback", "project", "reference"]
    description: str
    text: str
    """`$deadline` is a day that has just passed."""
    index_line: str | None = None


class Turn(_Strict):
    """A prompt and all that follows it, in the order of these fields."""

    prompt: str
    reply: str
    after: Literal["break", "model", "tools", "system"] | None = None
    """What costs this turn its cache."""
    recalls: str | None = None
    """A memory that the harness delivers."""
    reads: str | None = None
    """A memory that the agent opens."""
    skill: str | None = None
    asks: str | None = None
    """An MCP tool."""
    delegates: list[tuple[str, str]] = []
    """Each subagent's brief and answer."""
    summary: str | None = None
    """Of a compaction."""
    only_looks: bool = False
    steps: int = 3
    """How many reads, searches, edits and test runs are drawn by lot."""
    edits: list[str] = []
    fails: list[tuple[str, str]] = []
    runs: list[tuple[str, str]] = []
    """Like `fails`: each command and what it prints."""
    remembers: list[str] = []


class Session(_Strict):
    days_ago: int
    project: str
    turns: list[Turn]
    hour: float = 10
    """Local time. Today's session has just ended instead."""
    title: str | None = None
    is_headless: bool = False


class Script(_Strict):
    setup: Setup
    languages: dict[str, Language]
    projects: dict[str, Project]
    memories: dict[str, Memory]
    sessions: list[Session]
    short_sessions: list[Session]


def load_script() -> Script:
    tables: dict[str, object] = {}
    for path in Path(__file__).parent.glob("*.toml"):
        tables |= tomllib.loads(path.read_text(encoding="utf-8"))
    return msgspec.convert(tables, Script)
