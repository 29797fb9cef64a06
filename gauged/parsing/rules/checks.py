"""What a rule forbids, and whether a tool call keeps or breaks it."""

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

from gauged.parsing.invocations import Invocation, Run, program_name
from gauged.parsing.rules.commands import Command, options_of
from gauged.parsing.rules.path_patterns import covers

PREFER, FORBID, PROTECT = "prefer", "forbid", "protect"
_FILTERS = frozenset({"awk", "cat", "grep", "head", "sed", "tail"})
_ONLY_LOOKS = re.compile(
    r"\S+ (-[vVh]|--version)$|.* --help( |$)"
    r"|(?P<does_run>.* --dry-run\b|git (stash (list|show)"
    r"|(tag|branch|config)($|.* (-l|--list|--get\S*)\b)"
    r"|clean.* -\w*n))"
)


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
            banned = [_rank(one) for one in self.commands if self._is_banned(one, layer, run)]
            allowed = [_rank(one) for one in self.preferred if one.fits(layer)]
            if banned or allowed:
                if banned and max(banned) >= max(allowed, default=(0, 0)):
                    return True
                # `uv run python` keeps "use uv, not python", and breaks "use uv, never pip".
                if all(one.is_bare or self._wraps(one) for one in self.commands):
                    return False
        return False

    def _wraps(self, command: Command) -> bool:
        return any(command.program in one.operands for one in self.preferred)

    def _is_banned(self, command: Command, layer: Invocation, run: Run) -> bool:
        if not command.fits(layer):
            return False
        looks = _ONLY_LOOKS.match(" ".join(layer.words))
        # "Never run git" takes in `git tag --list`, and "never run git tag" does not.
        is_of_an_effect = command.detail and self.shape == FORBID
        is_spared = looks and (is_of_an_effect or not looks["does_run"])
        if is_spared and not _ONLY_LOOKS.match(f"{command} x"):
            return False
        name, arguments = program_name(layer.words[0]), layer.words[1:]
        if command.piped_from:
            return run.piped_from == command.piped_from
        if command.writes:
            return run.has_output_file or "-i" in options_of(name, arguments)
        if name == "cat" and not arguments:
            return False
        # No tool of the harness can filter a pipe.
        return not (name in _FILTERS and run.piped_from and self.preferred_tools)


def _rank(command: Command) -> tuple[int, int]:
    """`python3` is one kind of `python`."""
    return command.detail, len(command.program)


def _names(patterns: Sequence[str], tool: str) -> bool:
    return any(fnmatch.fnmatchcase(tool, pattern) for pattern in patterns)


def _holds(patterns: Sequence[str], path: str, folders: Sequence[str]) -> bool:
    return any(covers(pattern, path, folders) for pattern in patterns)
