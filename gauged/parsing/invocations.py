"""The programs that a command line runs, also through `sudo`, `npx`, `uv run` and the like."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from gauged.parsing.shell import simple_commands, substitutions

_MAX_DEPTH = 4
_KEYWORD = re.compile(r"\w+=.*|[{!$]|if|then|else|elif|while|until|do", re.DOTALL)
_ARRAY = re.compile(r"(?<=\w=)\([^()]*\)")
_SHELL = re.compile(r"(ba|z|da)?sh")
_WRAPPER = re.compile(
    r"(sudo|env|time|timeout|nohup|nice|exec|command(?! -[vV] )|xargs|watch|corepack|npx|pnpx"
    r"|bunx|uvx|pipx run|(npm|pnpm|yarn|bun) (exec|dlx|x)|python -m) "
)
_ENVIRONMENT = re.compile(r"((uv|poetry|pipenv|pdm|hatch|conda|pixi) run|(bundle|mise) exec) ")
_WRAPPERS_OWN = re.compile(r"-.*|\d[\d.]*[smh]?|\w+=.*", re.DOTALL)
_WRAPPERS_VALUES = re.compile(r"-[ugsIpn]|--(with|from|package|python|project|extra|group|name)")
_SAME_PROGRAM = re.compile(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$|\.(exe|cmd|bat)$")


class Invocation(NamedTuple):
    words: tuple[str, ...]
    """The program as it was typed, and its arguments."""
    in_environment: bool = False
    """A tool such as `uv run` chose the environment that it ran in."""


class Run(NamedTuple):
    """One simple command."""

    layers: tuple[Invocation, ...]
    """As it was typed, and then without each wrapper."""
    has_output_file: bool
    piped_from: str
    """The program before it in a pipe, if any."""


@functools.lru_cache(maxsize=4096)
def program_name(word: str) -> str:
    """`/usr/bin/python3.12` is `python`."""
    return _SAME_PROGRAM.sub("", re.split(r"[/\\]", word)[-1])


def runs(command: str, depth: int = 0) -> Iterator[Run]:
    """What is only quoted, echoed or in a here-document does not run."""
    piped_from = ""
    for typed, outputs, is_piped in simple_commands(_ARRAY.sub("", command)):
        # In PowerShell, a command such as Measure-Command takes a block of others.
        block = typed[typed.index("{") :] if "{" in typed else typed
        if layers := tuple(_layers(tuple(itertools.dropwhile(_KEYWORD.fullmatch, block)))):
            yield Run(layers, any(path != "/dev/null" for path in outputs), piped_from)
            program, *arguments = layers[-1].words
            if depth < _MAX_DEPTH and _SHELL.fullmatch(program_name(program)):
                for option, script in itertools.pairwise(arguments):
                    yield from runs(script, depth + 1) if re.fullmatch(r"-\w*c", option) else ()
        piped_from = program_name(layers[-1].words[0]) if is_piped and layers else ""
    for inner in substitutions(command) if depth < _MAX_DEPTH else ():
        yield from runs(inner, depth + 1)


def _layers(words: tuple[str, ...]) -> Iterator[Invocation]:
    in_environment = False
    while words:
        yield Invocation(words, in_environment)
        if words[0] == "find" and "-exec" in words:
            words = words[words.index("-exec") + 1 :]
            continue
        head = " ".join([program_name(words[0]), *words[1:2], ""])
        chosen = _ENVIRONMENT.match(head)
        if not (wrapper := chosen or _WRAPPER.match(head)):
            return
        in_environment |= bool(chosen)
        words = words[wrapper[0].count(" ") :]
        while words and _WRAPPERS_OWN.fullmatch(words[0]):
            words = words[2 if _WRAPPERS_VALUES.fullmatch(words[0]) else 1 :]
