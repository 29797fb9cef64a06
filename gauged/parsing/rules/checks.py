"""What a rule forbids, and whether a tool call keeps or breaks it."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.core import words
from gauged.parsing import shell
from gauged.parsing.invocations import Invocation, Run, program_name

PREFER, FORBID, PROTECT = "prefer", "forbid", "protect"
_PLACEHOLDER = re.compile(r"""<[^<>]*>|\[[^\]]*\]|"[^"]*"|'[^']*'|(?<!\S)(\.\.\.|…|\$\S+)(?!\S)""")
_PIPED_TO_SHELL = re.compile(r"(curl|wget)\b[^|]*\| ?(?:sudo )?(?:ba|z)?sh")
_STANDS_FOR_ANY = re.compile(r"[A-Z][A-Z_]*(?<!HEAD)|\{\w+\}|--")
_ANY_HOME = re.compile(r"^(?:~|/root|(?:[A-Z]:)?/(?:Users|home)/[^/]+)/")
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
_FILTERS = frozenset({"awk", "cat", "grep", "head", "sed", "tail"})
_ONLY_ASKS = (("--version",), ("--help",), ("-v",), ("-V",), ("-h",))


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
        return cls(
            program,
            tuple(w for w in rest if not (w.startswith("-") or _STANDS_FOR_ANY.fullmatch(w))),
            tuple(word for word in rest if word.startswith("-") and word != "--"),
        )

    def __str__(self) -> str:
        if self.piped_from:
            return f"{self.piped_from} | sh"
        return " ".join(filter(None, [self.program, *self.operands, *self.options]))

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
        if "/" in self.program and not f"/{typed}".endswith(self.program.lstrip(".~")):
            return False
        if self.is_bare and (call.in_environment or ("/" in typed and "/" not in self.program)):
            return False
        operands, options = _operands(name, arguments), _options(name, arguments)
        if self.operands and _SUBCOMMAND.fullmatch(first := self.operands[0]):  # noqa: SIM102
            if not (operands and fnmatch.fnmatchcase(operands[0], first)):
                return False
        left = iter(operands)
        return all(
            any(_is_operand(word, wanted) for word in left) for wanted in self.operands
        ) and (options >= _options(name, [*operands[:1], *self.options]))


def _is_operand(word: str, wanted: str) -> bool:
    """`git add *` means that very word, and `build:*` any that begins so."""
    if wanted == "*" or "*" not in wanted:
        return wanted.rstrip("/") in (word.rstrip("/"), word.rpartition(":")[2] * ("HEAD:" in word))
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


def _options(program: str, arguments: Sequence[str]) -> set[str]:
    """`-rf` is `-r` and `-f`, and so is `--force --recursive`."""
    subcommand = " ".join([program, *_operands(program, arguments)[:1]])
    same = _SAME_OPTION | _SAME_IN.get(subcommand, _SAME_IN.get(program, {}))
    found = set()
    for before, word in itertools.pairwise(["", *arguments]):
        if before in _TAKES_TEXT or " " in word:
            continue
        if word.startswith("--") or (program in ("find", "go", "terraform") and word[:1] == "-"):
            found |= {word, word.partition("=")[0]}
        elif letters := re.match(r"-([A-Za-z0-9]+)", word):
            found |= {f"-{letter}" for letter in letters[1]}
    return {same.get(option, option) for option in found}


class Act(NamedTuple):
    """A tool call, as far as rules go."""

    tool: str
    runs: Sequence[Run] = ()
    writes: Sequence[str] = ()
    removes: Sequence[str] = ()


class Check(NamedTuple):
    commands: tuple[Command, ...] = ()
    """Never to be run."""
    tools: tuple[str, ...] = ()
    """Never to be called. These and the paths can have wildcards."""
    unedited: tuple[str, ...] = ()
    undeleted: tuple[str, ...] = ()
    preferred: tuple[Command, ...] = ()
    preferred_tools: tuple[str, ...] = ()

    @property
    def shape(self) -> str:
        if not (self.commands or self.tools):
            return PROTECT
        return PREFER if self.preferred or self.preferred_tools else FORBID

    def described(self) -> str:
        parts = {
            "never": [*map(str, self.commands), *self.tools],
            "never edit": self.unedited,
            "never delete": self.undeleted,
            "use": [*map(str, self.preferred), *self.preferred_tools] * (self.shape == PREFER),
        }
        return "; ".join(f"{verb} {', '.join(some)}" for verb, some in parts.items() if some)

    def is_broken_by(self, act: Act, folders: Sequence[str]) -> bool | None:
        """False if it kept the rule. None if it had no chance to break it.

        A relative path of the rule is sought under each of `folders`.
        """
        if _names(self.tools, act.tool) or any(map(self.forbids, act.runs)):
            return True
        layers = [layer for run in act.runs for layer in run.layers]
        is_preferred = any(one.fits(layer) for one in self.preferred for layer in layers)
        # The command that a rule gives for making a file may write to it.
        changes = [
            (self.unedited, () if is_preferred else act.writes),
            (self.undeleted, act.removes),
        ]
        if any(_holds(patterns, path, folders) for patterns, paths in changes for path in paths):
            return True
        wider = [one.wider() for one in self.commands if self.shape == FORBID]
        chances = (
            self.shape == PREFER and (is_preferred or _names(self.preferred_tools, act.tool)),
            self.shape == FORBID and self.tools,
            any(one.fits(layer) for one in wider for layer in layers),
            any(patterns and paths for patterns, paths in changes),
        )
        return False if any(chances) else None

    def forbids(self, run: Run) -> bool:
        for layer in run.layers:
            banned = [one.detail for one in self.commands if self._is_banned(one, layer, run)]
            allowed = [one.detail for one in self.preferred if one.fits(layer)]
            if banned or allowed:
                if max(banned, default=-1) >= max(allowed, default=0):
                    return True
                # `uv run python` keeps "use uv, not python", and breaks "use uv, never pip".
                if all(one.is_bare or self._wraps(one) for one in self.commands):
                    return False
        return False

    def _wraps(self, command: Command) -> bool:
        return any(command.program in one.operands for one in self.preferred)

    def _is_banned(self, command: Command, layer: Invocation, run: Run) -> bool:
        if not command.fits(layer) or (layer.words[1:] in _ONLY_ASKS and not command.detail):
            return False
        name, arguments = program_name(layer.words[0]), layer.words[1:]
        if command.piped_from:
            return run.piped_from == command.piped_from
        if command.writes:
            return run.has_output_file or "-i" in _options(name, arguments)
        if name == "cat" and not arguments:
            return False
        # No tool of the harness can filter a pipe.
        return not (name in _FILTERS and run.piped_from and self.preferred_tools)


def _names(patterns: Sequence[str], tool: str) -> bool:
    return any(fnmatch.fnmatchcase(tool, pattern) for pattern in patterns)


def _holds(patterns: Sequence[str], path: str, folders: Sequence[str]) -> bool:
    return any(covers(pattern, path, folders) for pattern in patterns)


def covers(pattern: str, path: str, folders: Sequence[str]) -> bool:
    """Is `path` that file, or in that folder, at any depth under one of `folders`?"""
    return any(_regex(pattern).search(one) for one in _spellings(pattern, path, folders))


def _spellings(pattern: str, path: str, folders: Sequence[str]) -> Iterator[str]:
    if pattern.startswith("~"):
        # The session may have run on another machine.
        yield _ANY_HOME.sub("/~/", words.path(path))
    elif pattern.startswith("/"):
        yield path
    yield from (path[len(folder) :] for folder in folders if path.startswith(f"{folder}/"))


@functools.lru_cache(maxsize=1024)
def _regex(pattern: str) -> re.Pattern[str]:
    # `.g.dart` is an ending, and `.env` a name.
    is_ending = (
        re.fullmatch(r"\.\w{1,10}\.\w+|\.(lock|pyc|snap|map)", pattern) and ".env" not in pattern
    )
    parts = re.split(r"(\*\*/|\*+|<[^<>/]*>|\{[^{}/]*\})", re.sub(r"^\.?/|/$", "", pattern))
    body = "".join(_wildcard(part) if n % 2 else re.escape(part) for n, part in enumerate(parts))
    start = "" if is_ending else "^/" if pattern.startswith(("/", "./")) else "/"
    return re.compile(f"{start}{body}(/|$)")


def _wildcard(part: str) -> str:
    if "," in part:
        return f"(?:{'|'.join(re.escape(one.strip()) for one in part[1:-1].split(','))})"
    return {"**/": "(?:.*/)?", "**": ".*"}.get(part, "[^/]*")
