"""Finding, in what a session wrote, the passages that belong to exactly one earlier text."""

import functools
import sqlite3
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec

from gauged.core.steps import Kind
from gauged.evidence import segments
from gauged.index import store, tables
from gauged.index.build.stream import Evidence
from gauged.index.build.text_versions import Writings
from gauged.index.reuse import channels
from gauged.index.reuse.channels import Candidate
from gauged.index.reuse.gaps import Gaps
from gauged.parsing import fingerprint, frontmatter
from gauged.parsing.fingerprint import Hit, Passages

_MAX_CANDIDATES_PER_ITEM = 20
# These carry other items' text, so they are credited only with what is theirs alone.
_CARRIERS = (Kind.MEMORY_INDEX, Kind.HOOK)


class _Holder(NamedTuple):
    """A version of an item that a passage can come from."""

    kind: str
    name: str
    text: int
    since_ms: int


class _Searchable(NamedTuple):
    passages: Passages
    holders: list[_Holder]


class _Library:
    """The known texts of one index at one moment, made ready to search as they are asked for."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, timeout=60)
        self.gaps = Gaps(self.db)
        self.scope = functools.lru_cache(maxsize=6)(self._scope)
        self.single = functools.lru_cache(maxsize=48)(self._single)
        self.body = functools.lru_cache(maxsize=64)(self._body)

    def _scope(self, scope: str) -> _Searchable:
        rows = self.db.execute(
            "SELECT kind, name, text, since_ms FROM known WHERE scope = ?", (scope,)
        )
        return self._searchable(list(map(_Holder._make, rows)))

    def _single(self, holder: _Holder) -> _Searchable:
        return self._searchable([holder])

    def _searchable(self, holders: list[_Holder]) -> _Searchable:
        passages = Passages()
        for number, holder in enumerate(holders):
            passages.add(number, self.body(holder.text))
        return _Searchable(passages, holders)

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

    def __call__(self, evidence: Evidence) -> list[tables.Echo] | tables.Note:
        """The reused passages, or a note of why they are unknown. Its other counts stand."""
        try:
            return self._echoes(evidence)
        except sqlite3.Error:
            raise
        except Exception as error:
            cause = f"{evidence.name} ({type(error).__name__} while matching reuse)"
            return tables.Note("failed", cause, 1, tables.WHILE_MATCHING)

    def _echoes(self, evidence: Evidence) -> list[tables.Echo]:
        if self._run not in self._libraries:
            self._libraries[self._run] = _Library(self._index)
        library, session = self._libraries[self._run], store.session_id(evidence.name)
        candidates = list(_candidates(library, session))
        pushed = channels.reconstructed_loads(library.db, session) if candidates else {}
        return channels.trace(evidence, candidates, pushed) if candidates else []


def _candidates(library: _Library, session: int) -> Iterator[Candidate]:
    db, one = library.db, (session,)
    query = (
        "SELECT started_ms, writings FROM sessions LEFT JOIN written "
        "USING (session) WHERE session = ?"
    )
    began_ms, packed = db.execute(query, one).fetchone()
    own = db.execute(
        "SELECT DISTINCT kind, name, text FROM versions WHERE session = ?", one
    ).fetchall()
    scopes = db.execute("SELECT scope FROM scopes WHERE session = ?", one).fetchall()
    groups = [library.scope(scope) for (scope,) in scopes]
    # A skill's body and a hook's output are always recorded, so only the session's own can count.
    groups += [
        library.single(_Holder(kind, name, text, -1))
        for kind, name, text in own
        if kind in (Kind.SKILL_BODY, Kind.HOOK)
    ]
    groups = [group for group in groups if group.holders]
    if not (groups and began_ms):
        return
    changed, writings = msgspec.msgpack.decode(segments.decompress(packed), type=Writings)
    seen = {name for _, name, _ in own}
    earlier = (h for group in groups for h in group.holders if h.since_ms < began_ms)
    indexes = {holder for holder in earlier if holder.kind == Kind.MEMORY_INDEX}
    counts: Counter[tuple[str, str, bool]] = Counter()
    for writing in writings:
        words = writing.normal.split()
        found: dict[tuple[int, int, bool], set[_Holder]] = defaultdict(set)
        for group in groups:
            for hit in group.passages.find(words):
                holders = (group.holders[number] for number in hit.texts)
                found[hit.start, hit.end, hit.is_span].update(
                    h for h in holders if h.since_ms < began_ms
                )
        for holder, run in _runs(found, seen) if found else ():
            key = (writing.agent, holder.name, writing.is_tool_input)
            if holder.name in changed or counts[key] >= _MAX_CANDIDATES_PER_ITEM:
                continue
            passage = words[run.start : run.end]
            if run.is_span or fingerprint.is_distinctive(passage, library.body(holder.text)):
                counts[key] += 1
                is_outdated = holder.kind == Kind.MEMORY and any(
                    other.name == holder.name and holder.since_ms < other.since_ms < began_ms
                    for group in groups
                    for other in group.holders
                )
                fits_index = not indexes or any(
                    run.start <= start < run.end and not indexes.isdisjoint(holders)
                    for (start, _, _), holders in found.items()
                )
                stands_alone = (
                    not (run.is_span or is_outdated)
                    and library.gaps.could_hide(
                        session, writing, holder.kind, holder.name, fits_index=fits_index
                    )
                    and fingerprint.is_beyond_chance(passage, library.body(holder.text))
                )
                yield Candidate(
                    writing._replace(normal=b""),
                    holder.kind,
                    holder.name,
                    holder.text,
                    passage,
                    stands_alone,
                )


def _runs(
    found: dict[tuple[int, int, bool], set[_Holder]], seen: set[str]
) -> list[tuple[_Holder, Hit]]:
    """Join overlapping shingles that have the same sole owner."""
    runs: list[tuple[_Holder, Hit]] = []
    for is_span, start, end in sorted((is_span, start, end) for start, end, is_span in found):
        owner = _sole_owner(found[start, end, is_span], seen)
        if owner is None:
            continue
        if any(
            h.name == owner.name and r.start <= start and end <= r.end for h, r in runs if is_span
        ):
            continue
        last_owner, last = runs[-1] if runs else (owner, None)
        if last and not is_span and last_owner.name == owner.name and end == last.end + 1:
            runs[-1] = last_owner, last._replace(end=end)
        else:
            runs.append((owner, Hit(start, end, set(), is_span)))
    return runs


def _sole_owner(holders: set[_Holder], seen: set[str]) -> _Holder | None:
    owners = {h for h in holders if h.kind not in _CARRIERS} or holders
    # Each worktree has its own copy of an instruction file. The one that was loaded is meant.
    if any(h.kind == Kind.INSTRUCTION and h.name in seen for h in owners):
        owners = {h for h in owners if h.kind != Kind.INSTRUCTION or h.name in seen}
    return (
        max(owners, key=lambda h: (h.since_ms, h.text))
        if len({h.name for h in owners}) == 1
        else None
    )
