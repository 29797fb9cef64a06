"""What one session did that a section of an instruction file names or says."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.gauges.measures.in_force import ASSUMED, Held, folders_of
from gauged.index.queries import calls
from gauged.index.queries.echoes import echoes_from_archive, echoes_in
from gauged.index.queries.trail import Spot
from gauged.index.queries.view import View
from gauged.parsing.invocations import Invocation, program_name, runs
from gauged.parsing.named import Named
from gauged.parsing.rules.path_patterns import covers
from gauged.system.paths import absolute

WORDS, COMMANDS, PATHS = "words", "commands", "paths"


class Trace(NamedTuple):
    by: str
    what: str | None
    """The command or path, as the section names it."""
    spot: Spot


class SessionTraces:
    def __init__(self, view: View, session: int, held: Sequence[Held]) -> None:
        scope = view.scope
        self._header = header = scope.sessions[session]
        self._runs: dict[str, dict[Invocation, Spot]] = defaultdict(dict)
        self._paths = {
            p: Spot(at, session, place) for p, place, at in calls.paths_read(scope, session)
        }
        self._used = {
            n: Spot(at, session, place) for n, place, at in calls.names_used(scope, session)
        }
        for call in calls.calls_of(scope, session):
            touched = call.writes.split("\n")
            for layer in (layer for run in runs(call.command) for layer in run.layers):
                self._runs[program_name(layer.words[0])].setdefault(layer, call.spot)
                files = (word for word in layer.words if _LIKE_A_PATH.fullmatch(word))
                touched += [absolute(word, header.cwd) for word in files]
            self._used.setdefault(call.tool, call.spot)
            for path in filter(None, touched):
                self._paths.setdefault(path, call.spot)
        self._all_paths = "\n".join(self._paths)
        assumed = {one.loaded_from: one.text for one in held if one.evidence == ASSUMED}
        self._echoes = echoes_in(scope, session) | echoes_from_archive(view, session, assumed)

    def of(self, held: Held, section: str, named: Named) -> Iterator[Trace]:
        """The first that is found of each kind."""
        if echo := self._echoes.get((held.loaded_from, section)):
            yield Trace(WORDS, None, echo)
        for traces in (self._commands(named), self._named_paths(held, named)):
            yield from filter(None, [next(traces, None)])

    def _commands(self, named: Named) -> Iterator[Trace]:
        for command in named.commands:
            ran = self._runs.get(command.program, {})
            yield from (Trace(COMMANDS, str(command), ran[one]) for one in ran if command.fits(one))
        yield from (
            Trace(COMMANDS, w, self._used[w]) for w in sorted(named.words & self._used.keys())
        )

    def _named_paths(self, held: Held, named: Named) -> Iterator[Trace]:
        folders = folders_of(held, self._header)
        for pattern in named.paths:
            if (part := _longest_part(pattern)) in self._all_paths:
                for path, spot in self._paths.items():
                    if part in path and covers(pattern, path, folders):
                        yield Trace(PATHS, pattern, spot)


_LIKE_A_PATH = re.compile(r"(?!-)[^\s=]*[./][^\s=]*")


@functools.lru_cache(maxsize=4096)
def _longest_part(pattern: str) -> str:
    return max(re.split(r"[*/~]|<[^>]*>|\{[^}]*\}", pattern), key=len)
