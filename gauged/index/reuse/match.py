"""Finding, in what a session wrote, the passages that belong to exactly one earlier text."""

import copy
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gauged.core.errors import TooMuchError
from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.core.window import NEVER_MS
from gauged.index import store, tables
from gauged.index.build.evidence import Evidence
from gauged.index.build.writings import Writing, Writings
from gauged.index.reuse import channels, literals
from gauged.index.reuse.channels import Candidate, Holder
from gauged.index.reuse.library import ALWAYS_RECORDED, Library
from gauged.parsing import fingerprint

_MAX_CANDIDATES_PER_ITEM = 20
# These carry other items' text, so they are credited only with what is theirs alone.
_CARRIERS = (Kind.MEMORY_INDEX, Kind.HOOK)
FOUND = (tables.Reuse, tables.LiteralUse, tables.SectionEcho)


class _Run(NamedTuple):
    """Words of a writing that are in a known text: shingles, or a span of code."""

    is_span: bool
    start: int
    end: int


class Progress(Struct, array_like=True):
    """What the settled writings of a session have given, so that only new ones are searched."""

    basis: int = 0
    """A hash of all else that this rests on."""
    until_ms: int = 0
    counts: dict[tuple[str, str, bool], int] = {}
    """Candidates, by agent, item and whether they were in a tool's input."""
    reuses: list[tables.Reuse] = []
    tried: literals.Tried = {}
    literal_uses: list[tables.Reuse] = []
    echoes: dict[tuple[str, str], tuple[int, int]] = {}
    """By instruction file and section, the time and place of the first."""


class Matched(NamedTuple):
    rows: list[tables.Row]
    """Of the tables in `FOUND`."""
    progress: bytes | None
    failure: tables.Note | None = None
    """Why its reuse is unknown. Its other counts stand."""


def match(
    library: Library,
    name: str,
    evidence: Callable[[], Evidence],
    writings: Callable[[], Writings],
    progress: Progress | None,
) -> Matched | None:
    """None if `progress` no longer holds, so that all its writings must be searched again."""
    try:
        search = _Search(library, store.session_id(name))
        if progress and progress.basis != search.basis(progress.until_ms):
            return None
        return search.run(evidence, writings, progress or Progress())
    except (sqlite3.Error, TooMuchError):
        raise
    except Exception as error:
        cause = f"{name} ({type(error).__name__} while matching reuse)"
        return Matched([], None, tables.Note("failed", cause, 1, tables.WHILE_MATCHING))


class _Search:
    """A text that the session itself met counts only for what it wrote from then on."""

    def __init__(self, library: Library, session: int) -> None:
        self._library, self._session = library, session
        [(began_ms,)] = self._rows("SELECT started_ms FROM sessions")
        self._began_ms = began_ms or 0
        met = self._rows(
            "SELECT kind, name, text, min(ifnull(at_ms, 0)) FROM versions", "GROUP BY 1, 2, 3"
        )
        self._own = {Holder(kind, name, text, -1): at_ms for kind, name, text, at_ms in met}
        self._instructions: dict[str, int] = {}
        for holder, at_ms in self._own.items():
            if holder.kind == Kind.INSTRUCTION:
                self._instructions[holder.name] = min(
                    at_ms, self._instructions.get(holder.name, at_ms)
                )
        known = {
            scope: library.holders(scope) for (scope,) in self._rows("SELECT scope FROM scopes")
        }
        earlier = {
            scope: [h for h in some if h.since_ms < self._began_ms] for scope, some in known.items()
        }
        self._scopes = [scope for scope, some in earlier.items() if some]
        self._earlier = [holder for some in earlier.values() for holder in some]
        # Skills' bodies and hooks' outputs are always recorded, so only the session's own count.
        self._recorded = [h for h in self._own if h.kind in ALWAYS_RECORDED and began_ms]

    def basis(self, until_ms: int) -> int:
        """It changes if a search of what was written by then could now find something else."""
        by_then = f"AND ifnull(at_ms, 0) <= {until_ms}"
        boots = self._rows("SELECT context, place, version, unknown FROM boots", by_then)
        contexts = {context for context, *_ in boots}
        loads = self._rows(
            "SELECT DISTINCT context, bundle FROM loads", "AND evidence = 'reconstructed'"
        )
        return key_of(
            self._began_ms,
            sorted(self._earlier),
            [holder for holder in self._recorded if self._own[holder] <= until_ms],
            [pair for pair in self._instructions.items() if pair[1] <= until_ms],
            sorted(boots, key=str),
            sorted(load for load in loads if load[0] in contexts),
        )

    def run(
        self, evidence: Callable[[], Evidence], read: Callable[[], Writings], progress: Progress
    ) -> Matched:
        is_resumable = bool(self._rows("SELECT 1 FROM checkpoints"))
        if not (self._scopes or self._recorded or is_resumable):
            return Matched([], None)
        writings = read()
        settled = list(self._candidates(writings.settled, progress, writings.changed))
        for_now = copy.deepcopy(progress) if writings.provisional else progress
        others = list(self._candidates(writings.provisional, for_now, writings.changed))
        traced = (
            channels.trace(self._library.db, evidence(), [*settled, *others])
            if settled or others
            else []
        )
        _take(progress, settled, traced)
        if for_now is not progress:
            _take(for_now, [*settled, *others], traced)
        rows = self._rows_of(for_now, writings.changed)
        if not is_resumable:
            return Matched(rows, None)
        progress.until_ms = max(
            [progress.until_ms, *(one.at_ms or NEVER_MS for one in writings.settled)]
        )
        progress.basis = self.basis(progress.until_ms)
        return Matched(rows, msgspec.msgpack.encode(progress))

    def _rows_of(self, found: Progress, changed: set[str]) -> list[tables.Row]:
        reuses = (one for one in found.reuses if one.name not in changed)
        echoes = sorted(pair for pair in found.echoes.items() if pair[0][0] not in changed)
        return [
            *(replace(one, number=number) for number, one in enumerate(reuses)),
            *literals.uses(self._library, self._session, found.literal_uses, changed),
            *(
                tables.SectionEcho(number, place, at_ms or None, *section)
                for number, (section, (at_ms, place)) in enumerate(echoes)
            ),
        ]

    def _rows(self, query: str, more: str = "") -> list[Any]:
        return self._library.db.execute(
            f"{query} WHERE session = ? {more}", (self._session,)
        ).fetchall()

    def _candidates(
        self, writings: Sequence[Writing], progress: Progress, changed: set[str]
    ) -> Iterator[Candidate]:
        """This also notes the sections that they echo."""
        library, began_ms, counts = self._library, self._began_ms, progress.counts
        search = literals.LiteralSearch(library, self._scopes, began_ms, self._earlier)
        if not (writings and (self._scopes or self._recorded)):
            return
        groups = [(0, *library.scope(scope)) for scope in self._scopes]
        groups += [(self._own[holder], *library.single(holder)) for holder in self._recorded]
        indexes = {holder for holder in self._earlier if holder.kind == Kind.MEMORY_INDEX}
        for writing in writings:
            words, at_ms = fingerprint.normal(writing.text).split(), writing.at_ms or NEVER_MS
            yield from search.candidates(writing, words, progress.tried)
            found: dict[_Run, set[Holder]] = defaultdict(set)
            for since_ms, passages, holders in groups:
                for hit in passages.find(words) if since_ms <= at_ms else ():
                    run = _Run(hit.is_span, hit.start, hit.end)
                    found[run].update(
                        holders[n] for n in hit.texts if holders[n].since_ms < began_ms
                    )
            if not found:
                continue
            for holder in set().union(*found.values()):
                if holder.kind == Kind.INSTRUCTION:
                    for section in library.sections(holder.text).echoed_in(words):
                        now, of = (writing.at_ms or 0, writing.place), (holder.name, section)
                        progress.echoes[of] = min(progress.echoes.get(of, now), now)
            seen = {name for name, since_ms in self._instructions.items() if since_ms <= at_ms}
            for holder, run in _runs(found, seen):
                key = (writing.agent, holder.name, writing.is_tool_input)
                passage = words[run.start : run.end]
                if holder.name in changed or counts.get(key, 0) >= _MAX_CANDIDATES_PER_ITEM:
                    continue
                if run.is_span or fingerprint.is_distinctive(passage, library.body(holder.text)):
                    counts[key] = counts.get(key, 0) + 1
                    newer = (h.name for h in self._earlier if h.since_ms > holder.since_ms)
                    inside = (found[part] for part in found if run.start <= part.start < run.end)
                    ours = {one for one in indexes if _is_index_of(one, holder)}
                    fits_index = not ours or any(ours & holders for holders in inside)
                    stands_alone = (
                        not (run.is_span or (holder.kind == Kind.MEMORY and holder.name in newer))
                        and library.could_hide(self._session, writing, holder, fits_index)
                        and fingerprint.is_beyond_chance(passage, library.body(holder.text))
                    )
                    yield Candidate(writing, holder, passage, stands_alone)


def _is_index_of(index: Holder, memory: Holder) -> bool:
    return memory.name.startswith(index.name.rpartition("/")[0])


def _take(
    progress: Progress, candidates: list[Candidate], traced: list[tables.Reuse | None]
) -> None:
    found = [(one, reuse) for one, reuse in zip(candidates, traced, strict=False) if reuse]
    progress.reuses = _firsts([*progress.reuses, *(r for one, r in found if not one.literal)])
    progress.literal_uses += [reuse for one, reuse in found if one.literal]


def _firsts(reuses: Iterable[tables.Reuse]) -> list[tables.Reuse]:
    """The earliest of each item, by each channel, in a reply and in a tool's input."""
    firsts: dict[tuple[str, bool, str], tables.Reuse] = {}
    for one in sorted(reuses, key=lambda one: (one.at_ms or 0, one.place)):
        firsts.setdefault((one.name, one.in_tool_input, one.channel), one)
    return sorted(
        firsts.values(),
        key=lambda one: (one.at_ms or 0, one.place, one.in_tool_input, one.name, one.channel),
    )


def _runs(found: dict[_Run, set[Holder]], seen: set[str]) -> list[tuple[Holder, _Run]]:
    """Join overlapping shingles that have the same sole owner."""
    runs: list[tuple[Holder, _Run]] = []
    for run in sorted(found):
        if (owner := _sole_owner(found[run], seen)) is None:
            continue
        its_own = (other for holder, other in runs if holder.name == owner.name)
        if run.is_span and any(r.start <= run.start and run.end <= r.end for r in its_own):
            continue
        last_owner, last = runs[-1] if runs else (owner, None)
        if last and not run.is_span and last_owner.name == owner.name and run.end == last.end + 1:
            runs[-1] = last_owner, last._replace(end=run.end)
        else:
            runs.append((owner, run))
    return runs


def _sole_owner(holders: set[Holder], seen: set[str]) -> Holder | None:
    owners = {h for h in holders if h.kind not in _CARRIERS} or holders
    # Each worktree has its own copy of an instruction file. The one that was loaded is meant.
    if any(h.kind == Kind.INSTRUCTION and h.name in seen for h in owners):
        owners = {h for h in owners if h.kind != Kind.INSTRUCTION or h.name in seen}
    is_one_item = len({holder.name for holder in owners}) == 1
    return max(owners, key=lambda h: (h.since_ms, h.text)) if is_one_item else None
