"""What to call a command line, so that runs of the same thing group together."""

import itertools
import re

from gauged.parsing.shell import simple_commands

_MAX_CHARS = 4000
_PREPARATIONS = frozenset(
    """cd pushd popd export unset source . set echo sleep true mkdir nvm conda pyenv [ [[
    Set-Location Push-Location""".split()  # noqa: SIM905
)
_KEYWORDS = frozenset("for foreach case done fi esac function break continue exit return".split())  # noqa: SIM905
_BEFORE_PROGRAM = re.compile(
    r"\$?[\w:]+=.*|\$[\w:]*|=|-.*|\d[\d.]*[smh]?|[{!]|if|then|else|elif|while|until|do"
    r"|sudo|env|time|timeout|nohup|nice|exec|command|xargs",
    re.DOTALL,
)
_PROGRAM = re.compile(r"[\w+-][\w.+-]*")
_SUBSTITUTION = re.compile(r"\$\([^()]*\)")
_SHELLS = ("sh", "bash", "zsh")
_PYTHON = re.compile(r"python[\d.]*|py")
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bunx?|deno|cargo|go|make|just|docker|kubectl|helm|terraform|aws"
    r"|uvx?|poetry|pip3?|dotnet|mvn|gradlew?|bundle|composer|mise|brew|ruff"
)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_OPTIONS_WITH_VALUES = frozenset(
    """-C -c -f -n -p -R -w --context --directory --file --filter --namespace --prefix --profile
    --project --python --region --repo --with --workspace""".split()  # noqa: SIM905
)
_WRAPPERS_OPTIONS_WITH_VALUES = ("-u", "-s", "-g", "-I")
_GROUPS = re.compile(
    r"(npm|pnpm|yarn|bun|uv|poetry|bundle|mise) (run|exec)"
    r"|gh (pr|issue|run|repo|release)|docker compose"
)
"""Subcommands that have their own."""


def name_of(command: str) -> str | None:
    """The first program that does more than prepare, with its subcommand: `git diff`."""
    first = None
    for typed, _, _ in simple_commands(_SUBSTITUTION.sub("_", command[:_MAX_CHARS])):
        pairs = itertools.dropwhile(_is_before_program, itertools.pairwise(["", *typed]))
        if not (words := [word for _, word in pairs]) or words[0] in _KEYWORDS:
            continue
        program = re.split(r"[/\\]", words[0])[-1].removesuffix(".exe")
        if words[0] in _PREPARATIONS:
            first = first or words[0]
        elif program in _SHELLS and words[2:] and re.fullmatch(r"-\w*c", words[1]):
            return name_of(words[2]) or program
        elif _PROGRAM.fullmatch(program):
            return _with_subcommand(program, words)
    return first


def _is_before_program(pair: tuple[str, str]) -> bool:
    return pair[0] in _WRAPPERS_OPTIONS_WITH_VALUES or bool(_BEFORE_PROGRAM.fullmatch(pair[1]))


def _with_subcommand(program: str, words: list[str]) -> str:
    if _PYTHON.fullmatch(program) and "-m" in words[1:4] and words[-1] != "-m":
        program, *_ = words = words[words.index("-m") + 1 :]
    if not _WITH_SUBCOMMANDS.fullmatch(program):
        return program
    operands = (
        word for before, word in itertools.pairwise(words) if before not in _OPTIONS_WITH_VALUES
    )
    named = [program, *filter(_SUBCOMMAND.fullmatch, operands)]
    return " ".join(named[: 3 if _GROUPS.fullmatch(" ".join(named[:2])) else 2])
