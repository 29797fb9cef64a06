"""Finding, in what a session wrote, the passages that belong to exactly one earlier text."""

import functools
import posixpath
import sqlite3
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from gauged.core.steps import MAIN, Kind
from gauged.evidence import segments
from gauged.harnesses import registry
from gauged.index import store, tables
from gauged.index.build.stream import Evidence
from gauged.index.build.text_versions import Writing, Writings
from gauged.index.queries.rows import select
from gauged.index.reuse import channels
from gauged.index.reuse.channels import Candidate, Holder
from gauged.parsing import fingerprint, frontmatter
from gauged.parsing.fingerprint import Passages
from gauged.system import paths

_MAX_CANDIDATES_PER_ITEM = 20
# These carry other items' text, so they are credited only with what is theirs alone.
_CARRIERS = (Kind.MEMORY_INDEX, Kind.HOOK)
_ALWAYS_RECORDED = (Kind.SKILL_BODY, Kind.HOOK)
_BOOT = """
SELECT harness, b.version, unknown, ifnull(cwd, ''), s.started_ms
FROM boots b JOIN sessions s USING (session) LEFT JOIN subagents a USING (session, context)
WHERE session = ? AND ifnull(a.name, ?) = ? AND place <= ? ORDER BY place DESC LIMIT 1"""
_FIRST_PUSHES = """
SELECT path, min(at_ms) FROM loads JOIN items USING (bundle)
WHERE pushed AND at_ms NOT NULL AND kind IN ('rule', 'instruction') GROUP BY 1"""


class _Run(NamedTuple):
    """Words of a writing that are in a known text: shingles, or a span of code."""

    is_span: bool
    start: int
    end: int


class _Library:
    """The known texts of one index at one moment, made ready to search as they are asked for."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, timeout=60)
        self.scope = functools.lru_cache(maxsize=6)(self._scope)
        self.single = functools.lru_cache(maxsize=48)(self._searchable)
        self.body = functools.lru_cache(maxsize=64)(self._body)

    def could_hide(self, session: int, writing: Writing, item: Holder, fits_index: bool) -> bool:
        """Could the item have been put into the writing's context without leaving a record?

        `fits_index`: the memory index held the passage, or its text is not known.
        """
        boot = self.db.execute(_BOOT, (session, MAIN, writing.agent, writing.place)).fetchone()
        if not boot or item.kind in _ALWAYS_RECORDED:
            return False
        harness, version, unknown, cwd, began_ms = boot
        # Such a version records no push at all, be it a hook's, a rule or a recalled memory.
        if not registry.by_name()[harness].boots.records(version, Kind.HOOK):
            return True
        # What is left is the boot's instruction files and its memory index.
        if Kind.INSTRUCTION not in unknown.split():
            return False
        if item.kind != Kind.INSTRUCTION:
            return fits_index
        # A path rule loads on demand, and so does a nested file unless the session began there.
        is_above = f"{paths.absolute(cwd, None)}/".startswith(f"{posixpath.dirname(item.name)}/")
        return is_above or bool(self._first_pushes.get(item.name, began_ms) >= began_ms)

    @functools.cached_property
    def _first_pushes(self) -> dict[str, int]:
        return dict(self.db.execute(_FIRST_PUSHES))

    def _scope(self, scope: str) -> tuple[Passages, Sequence[Holder]]:
        query = "SELECT kind, name, text, since_ms FROM first_seen WHERE scope = ?"
        return self._searchable(*select(self.db, Holder, query, (scope,)))

    def _searchable(self, *holders: Holder) -> tuple[Passages, Sequence[Holder]]:
        passages = Passages()
        for number, holder in enumerate(holders):
            passages.add(number, self.body(holder.text))
        return passages, holders

    def _body(self, text: int) -> str:
        return frontmatter.split(store.text(self.db, text))[1]


class Matcher:
    """Finds what a session reused. Copies sent to a worker process share one library there.

    The index is only read, and what is known must not change while a matcher is in use.
    """

    _libraries: ClassVar[dict[str, _Library]] = {}

    def __init__(self, index: Path) -> None:
        self._index, self._run = index, uuid.uuid4().hex

    def close(self) -> None:
        if library := self._libraries.pop(self._run, None):
            library.db.close()

    def __call__(self, evidence: Evidence) -> list[tables.Reuse] | tables.Note:
        """The reused passages, or a note of why they are unknown. Its other counts stand."""
        if self._run not in self._libraries:
            self._libraries[self._run] = _Library(self._index)
        library = self._libraries[self._run]
        try:
            candidates = list(_candidates(library, store.session_id(evidence.name)))
            return channels.trace(library.db, evidence, candidates) if candidates else []
        except sqlite3.Error:
            raise
        except Exception as error:
            cause = f"{evidence.name} ({type(error).__name__} while matching reuse)"
            return tables.Note("failed", cause, 1, tables.WHILE_MATCHING)


def _candidates(library: _Library, session: int) -> Iterator[Candidate]:
    def rows(query: str) -> list[Any]:
        return library.db.execute(f"{query} WHERE session = ?", (session,)).fetchall()

    query = "SELECT started_ms, writings FROM sessions LEFT JOIN written USING (session)"
    [(began_ms, packed)] = rows(query)
    own = [Holder(*row) for row in rows("SELECT DISTINCT kind, name, text, -1 FROM versions")]
    groups = [library.scope(scope) for (scope,) in rows("SELECT scope FROM scopes")]
    # A skill's body and a hook's output are always recorded, so only the session's own can count.
    groups += [library.single(holder) for holder in own if holder.kind in _ALWAYS_RECORDED]
    groups = [(passages, holders) for passages, holders in groups if holders]
    if not (groups and began_ms):
        return
    changed, writings = msgspec.msgpack.decode(segments.decompress(packed), type=Writings)
    seen = {holder.name for holder in own}
    earlier = [h for _, holders in groups for h in holders if h.since_ms < began_ms]
    indexes = {holder for holder in earlier if holder.kind == Kind.MEMORY_INDEX}
    counts: Counter[tuple[str, str, bool]] = Counter()
    for writing in writings:
        words = writing.normal.split()
        found: dict[_Run, set[Holder]] = defaultdict(set)
        for passages, holders in groups:
            for hit in passages.find(words):
                run = _Run(hit.is_span, hit.start, hit.end)
                found[run].update(holders[n] for n in hit.texts if holders[n].since_ms < began_ms)
        for holder, run in _runs(found, seen) if found else ():
            key = (writing.agent, holder.name, writing.is_tool_input)
            if holder.name in changed or counts[key] >= _MAX_CANDIDATES_PER_ITEM:
                continue
            passage = words[run.start : run.end]
            if run.is_span or fingerprint.is_distinctive(passage, library.body(holder.text)):
                counts[key] += 1
                newer = (h.name for h in earlier if h.since_ms > holder.since_ms)
                inside = (found[part] for part in found if run.start <= part.start < run.end)
                fits_index = not indexes or any(indexes & holders for holders in inside)
                stands_alone = (
                    not (run.is_span or (holder.kind == Kind.MEMORY and holder.name in newer))
                    and library.could_hide(session, writing, holder, fits_index)
                    and fingerprint.is_beyond_chance(passage, library.body(holder.text))
                )
                yield Candidate(writing._replace(normal=b""), holder, passage, stands_alone)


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
