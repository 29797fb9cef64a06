"""The known texts, ready to be searched for, and what a boot may have held unrecorded."""

import functools
import posixpath
import sqlite3
from collections.abc import Sequence

from gauged.core.steps import MAIN, Kind
from gauged.harnesses import registry
from gauged.index import store
from gauged.index.build.writings import Writing
from gauged.index.queries.rows import select
from gauged.index.reuse.channels import Holder
from gauged.index.reuse.sections import SectionWords
from gauged.parsing import frontmatter
from gauged.parsing.fingerprint import Passages
from gauged.parsing.literals import Literals, literals_in
from gauged.parsing.rules.names import is_tool
from gauged.system import paths

ALWAYS_RECORDED = (Kind.SKILL_BODY, Kind.HOOK)
_BOOT = """
SELECT harness, b.version, unknown, ifnull(cwd, ''), s.started_ms
FROM boots b JOIN sessions s USING (session) LEFT JOIN subagents a USING (session, context)
WHERE session = ? AND ifnull(a.name, ?) = ? AND place <= ? ORDER BY place DESC LIMIT 1"""
_FIRST_PUSHES = """
SELECT path, min(at_ms) FROM loads JOIN items USING (bundle)
WHERE pushed AND at_ms NOT NULL AND kind IN ('rule', 'instruction') GROUP BY 1"""


class Library:
    """The known texts of one index at one moment, made ready to search as they are asked for."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.holders = functools.lru_cache(maxsize=64)(self._holders)
        self.scope = functools.lru_cache(maxsize=6)(self._scope)
        self.single = functools.lru_cache(maxsize=24)(self._searchable)
        self.literals = functools.lru_cache(maxsize=6)(self._literals)
        self.sections = functools.lru_cache(maxsize=24)(lambda text: SectionWords(self.body(text)))
        self.body = functools.lru_cache(maxsize=64)(self._body)

    def could_hide(self, session: int, writing: Writing, item: Holder, fits_index: bool) -> bool:
        """Could the item have been put into the writing's context without leaving a record?

        `fits_index`: the memory index held the passage, or its text is not known.
        """
        boot = self.db.execute(_BOOT, (session, MAIN, writing.agent, writing.place)).fetchone()
        if not boot or item.kind in ALWAYS_RECORDED:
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

    def _holders(self, scope: str) -> list[Holder]:
        query = "SELECT kind, name, text, since_ms FROM first_seen WHERE scope = ?"
        return select(self.db, Holder, query, (scope,))

    def _scope(self, scope: str) -> tuple[Passages, Sequence[Holder]]:
        return self._searchable(*self.holders(scope))

    def _searchable(self, *holders: Holder) -> tuple[Passages, Sequence[Holder]]:
        passages = Passages()
        for number, holder in enumerate(holders):
            passages.add(number, self.body(holder.text))
        return passages, holders

    def _literals(self, scope: str) -> Literals[Holder]:
        """The name of a memory or of a tool is none, since every session is told those."""
        found: Literals[Holder] = Literals()
        memories = [holder for holder in self.holders(scope) if holder.kind != Kind.INSTRUCTION]
        names = "\n".join(holder.name for holder in memories)
        for holder in memories:
            for literal in literals_in(self.body(holder.text)):
                if literal not in names and not is_tool(literal, is_called_one=True):
                    found.add(holder, literal)
        return found

    def _body(self, text: int) -> str:
        return frontmatter.split(store.text(self.db, text))[1]
