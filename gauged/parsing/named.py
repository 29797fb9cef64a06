"""The commands and paths that a text names."""

import itertools
import re
from typing import NamedTuple

from gauged.parsing.invocations import program_name, runs
from gauged.parsing.literals import mentions
from gauged.parsing.rules import names
from gauged.parsing.rules.commands import Command

_SUBCOMMAND = re.compile(r"[a-z][\w:-]*|[\w./-]+\.(py|js|mjs|ts|rb|sh)")
_PLACEHOLDER = re.compile(r"<[^<>\s][^<>]*>")
# Every session runs these, whatever it is about.
_UBIQUITOUS = names.words("cat cd cp echo export find grep head ls mkdir mv rm sed source tail")
_TAKE_FILES = names.words("bat eslint fd jest mypy prettier pytest rg rspec")
_RUN_SCRIPTS = names.words("npm pnpm yarn")
"""For these, `run` before a script's name is often optional."""
_SCRIPT_RUNNERS = names.words("bash node python ruby sh")


class Named(NamedTuple):
    commands: list[Command]
    """Each as its program and subcommands. The rest is often only an example."""
    paths: list[str]
    words: set[str]
    """Other code spans, which may be skills or agents."""


def named_in(text: str) -> Named:
    found = Named([], [], set())
    for mention in mentions(text):
        said = _PLACEHOLDER.sub("X", mention.text)
        if " " not in said and names.is_path(mention.text) and re.search(r"\w", said):
            found.paths.append(mention.text)
        for run in runs(said) if mention.is_code else ():
            typed = run.layers[-1].words
            is_command = names.as_command(" ".join(run.layers[0].words), is_run=mention.is_shell)
            if is_command and is_command.program:
                found.commands.extend(_command(typed))
                found.paths.extend(
                    word for word in typed[1:] if "/" in word and names.is_path(word)
                )
        if mention.is_code:
            found.words.add(said.lstrip("/").partition(" ")[0])
    return Named(list(dict.fromkeys(found.commands)), list(dict.fromkeys(found.paths)), found.words)


def _command(typed: tuple[str, ...]) -> list[Command]:
    name = program_name(typed[0])
    subcommands = tuple(itertools.takewhile(_SUBCOMMAND.fullmatch, typed[1:3]))
    if name in _UBIQUITOUS or (name in _SCRIPT_RUNNERS and not subcommands):
        return []
    depth = (
        0
        if name in _TAKE_FILES
        else 2
        if subcommands[:1] in (("run",), ("compose",), ("pr",), ("issue",))
        else 1
    )
    if name in _RUN_SCRIPTS and (script := subcommands[depth - 1 : depth]):
        return [Command(name, script), Command(name, ("run", *script))][:: -1 if depth > 1 else 1]
    return [Command(name, subcommands[:depth])]
