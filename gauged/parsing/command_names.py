"""What to call a command line, so that runs of the same thing group together."""

import itertools
import re

from gauged.parsing.shell import simple_commands

_MAX_CHARS = 4000
_PREPARATIONS = frozenset(
    """cd pushd popd export unset source . set echo sleep true mkdir for case done fi esac } [ [[
    Set-Location Push-Location""".split()  # noqa: SIM905
)
_BEFORE_PROGRAM = re.compile(
    r"\$?[\w:]+=.*|\$[\w:]*|=|-.*|[\d.]+[smh]?|sudo|env|time|timeout|nohup|[{!]"
    r"|if|then|else|elif|while|until|do",
    re.DOTALL,
)
_PYTHON = re.compile(r"python[\d.]*|py")
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bunx?|deno|cargo|go|make|just|docker|kubectl|helm|terraform|aws"
    r"|uvx?|poetry|pip3?|dotnet|mvn|gradlew?|bundle|composer|mise|brew|ruff"
)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_OPTIONS_WITH_VALUES = ("-C", "-c", "-f", "-n", "-R", "--filter", "--prefix", "--directory")
_GROUPS = re.compile(
    r"(npm|pnpm|yarn|bun|uv|poetry|bundle|mise) (run|exec)"
    r"|gh (pr|issue|run|repo|release)|docker compose"
)
"""Subcommands that have their own."""


def name_of(command: str) -> str | None:
    """The first program that does more than prepare, with its subcommand: `git diff`."""
    called = (
        list(itertools.dropwhile(_BEFORE_PROGRAM.fullmatch, words))
        for words, _, _ in simple_commands(command[:_MAX_CHARS])
    )
    first = None
    for words in filter(None, called):
        if words[0] not in _PREPARATIONS:
            return _with_subcommand(words)
        first = first or words[0]
    return first


def _with_subcommand(words: list[str]) -> str:
    program = re.split(r"[/\\]", words[0])[-1].removesuffix(".exe") or words[0]
    if _PYTHON.fullmatch(program) and words[1:2] == ["-m"] and words[2:]:
        program, words = words[2], words[2:]
    if not _WITH_SUBCOMMANDS.fullmatch(program):
        return program
    operands = (
        word for before, word in itertools.pairwise(words) if before not in _OPTIONS_WITH_VALUES
    )
    named = [program, *filter(_SUBCOMMAND.fullmatch, operands)]
    return " ".join(named[: 3 if _GROUPS.fullmatch(" ".join(named[:2])) else 2])
