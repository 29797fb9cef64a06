"""A command as a rule names it, and the calls that fit it."""

import fnmatch
import itertools
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from gauged.parsing import shell
from gauged.parsing.invocations import Invocation, program_name

_PLACEHOLDER = re.compile(r"""<[^<>]*>|\[[^\]]*\]|"[^"]*"|'[^']*'|(?<!\S)(\.\.\.|…|\$\S+)(?!\S)""")
_PIPED_TO_SHELL = re.compile(r"(curl|wget)\b[^|]*\| ?(?:sudo )?(?:ba|z)?sh")
_STANDS_FOR_ANY = re.compile(r"[A-Z][A-Z_]*(?<!HEAD)|\{\w+\}")
_SUBCOMMAND = re.compile(r"[a-z][\w:*-]*")
_BEFORE_SUBCOMMAND = re.compile(
    r"-[CcfFnpw]|--(context|cwd|dir|directory|file|filter|namespace|prefix|profile|project|repo)"
)
_TAKES_TEXT = ("-m", "--message", "--body", "--title")
_SAME_OPTION = {"--force": "-f", "--recursive": "-r", "--global": "-g", "--in-place": "-i"}
_SAME_IN = {
    "rm": {"-R": "-r"},
    "git add": {"--all": "-A"},
    "git commit": {"--all": "-a", "-n": "--no-verify"},
}
_SHORT_FOR = {"i": "install", "t": "test"}


class Command(NamedTuple):
    """A way of running a program. A call with more arguments fits too."""

    program: str
    """With its folder, if the rule names one. Empty for any."""
    operands: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    is_bare: bool = False
    """Not by a path, nor in an environment that `uv run` or the like chose."""
    writes: bool = False
    """Only where it writes to a file."""
    piped_from: str = ""
    """Only where this program is piped to it."""

    @classmethod
    def of(cls, text: str) -> "Command | None":
        """None unless it is one simple command, or a download that is piped to a shell."""
        if piped := _PIPED_TO_SHELL.fullmatch(text):
            return cls("*sh", piped_from=piped[1])
        found = list(shell.simple_commands(_PLACEHOLDER.sub(" ", text).removeprefix("$ ")))
        typed = list(itertools.dropwhile(re.compile(r"\w+=.*").fullmatch, found[0][0]))
        if found[1:] or found[0][1] or not typed or typed[0] in ("", "-", "--"):
            return None
        program, *rest = ["", *typed] if typed[0].startswith("-") else typed
        if rest[-1:] == ["*"] and program not in ("git", "rm"):
            rest.pop()
        # In `git checkout -- <file>`, the dashes are all that is left of the file.
        rest = [w for n, w in enumerate(rest, 1) if w != "--" or (program, n) == ("git", len(rest))]
        return cls(
            program,
            tuple(w for w in rest if not (w.startswith("-") or _STANDS_FOR_ANY.fullmatch(w))),
            tuple(word for word in rest if word.startswith("-")),
        )

    def __str__(self) -> str:
        if self.piped_from:
            return f"{self.piped_from} | sh"
        first = (
            []
            if "-m" in self.options
            else [*itertools.takewhile(_SUBCOMMAND.fullmatch, self.operands)]
        )
        said = [self.program, *first, *self.options, *self.operands[len(first) :]]
        return " ".join(filter(None, said))

    @property
    def detail(self) -> int:
        """Of two that fit one call, the one with more detail is meant."""
        return len(self.operands) + len(self.options) + ("/" in self.program)

    def wider(self) -> "Command":
        """Without its last detail: the calls that had a chance to fit it."""
        if self.piped_from:
            return Command(self.piped_from)
        if self.options:
            return Command(self.program, self.operands)
        return Command(self.program, self.operands[:-1]) if self.operands else Command("")

    def fits(self, call: Invocation) -> bool:
        typed, *arguments = call.words
        name = program_name(typed)
        if self.program and not fnmatch.fnmatchcase(name, program_name(self.program)):
            return False
        if (own := posixpath.basename(self.program))[-1:].isdigit() and own not in typed:
            return False
        if "/" in self.program and not f"/{typed}".endswith(self.program.lstrip(".~")):
            return False
        if self.is_bare and (call.in_environment or ("/" in typed and "/" not in self.program)):
            return False
        operands, options = _operands(name, arguments), options_of(name, arguments)
        if self.operands and _SUBCOMMAND.fullmatch(first := self.operands[0]):  # noqa: SIM102
            if not (operands and fnmatch.fnmatchcase(operands[0], first)):
                return False
        left = iter(operands)
        return all(
            any(_is_operand(word, wanted) for word in left) for wanted in self.operands
        ) and (options >= options_of(name, [*operands[:1], *self.options]))


def _is_operand(word: str, wanted: str) -> bool:
    """`git add *` means that very word, and `build:*` any that begins so."""
    if wanted == "*" or "*" not in wanted:
        return wanted.rstrip("/") == word.removeprefix("HEAD:").rstrip("/") and bool(word)
    return fnmatch.fnmatchcase(word, wanted)


def _operands(program: str, arguments: Sequence[str]) -> list[str]:
    found: list[str] = []
    for before, word in itertools.pairwise(["", *arguments]):
        is_value = before in _TAKES_TEXT and program != "python"
        if not (word.startswith(("-", "+")) or is_value):  # noqa: SIM102
            if found or program in ("rm", "cp", "mv") or not _BEFORE_SUBCOMMAND.fullmatch(before):
                found.append(word)
    if found and program in ("npm", "pnpm", "bun"):
        found[0] = _SHORT_FOR.get(found[0], found[0])
    return found


def options_of(program: str, arguments: Sequence[str]) -> set[str]:
    """`-rf` is `-r` and `-f`, and so is `--force --recursive`."""
    subcommand = " ".join([program, *_operands(program, arguments)[:1]])
    same = _SAME_OPTION | _SAME_IN.get(subcommand, _SAME_IN.get(program, {}))
    found = set()
    for before, word in itertools.pairwise(["", *arguments]):
        if before in _TAKES_TEXT or " " in word:
            continue
        if subcommand == "git push" and word.startswith("+"):
            found.add("-f")
        elif word.startswith("--") or (program in ("find", "go", "terraform") and word[:1] == "-"):
            found |= {word, word.partition("=")[0]}
        elif letters := re.match(r"-([A-Za-z0-9]+)", word):
            found |= {f"-{letter}" for letter in letters[1]}
    return {same.get(option, option) for option in found}
