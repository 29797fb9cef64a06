"""Could a text have been put into a context without leaving a record?"""

import functools
import posixpath
import sqlite3

from gauged.core.steps import MAIN, Kind
from gauged.harnesses import registry
from gauged.index.build.text_versions import Writing
from gauged.system import paths

_BOOTS = """
SELECT harness, b.version, unknown FROM boots b JOIN sessions USING (session)
LEFT JOIN subagents a USING (session, context)
WHERE session = ? AND ifnull(a.name, ?) = ? AND place <= ? ORDER BY place DESC LIMIT 1"""
_FIRST_PUSHES = """
SELECT path, min(at_ms) FROM loads JOIN items USING (bundle)
WHERE pushed AND at_ms NOT NULL AND kind IN ('rule', 'instruction') GROUP BY 1"""


class Gaps:
    """What a boot may have been given that is neither recorded nor reconstructed."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def could_hide(
        self, session: int, writing: Writing, kind: str, name: str, *, fits_index: bool
    ) -> bool:
        """`fits_index`: the memory index held the passage, or its text is not known."""
        where = (session, MAIN, writing.agent, writing.place)
        boot = self._db.execute(_BOOTS, where).fetchone()
        if not boot or kind in (Kind.SKILL_BODY, Kind.HOOK):
            return False
        harness, version, unknown = boot
        # Such a version records no push at all, be it a hook's, a rule or a recalled memory.
        if not registry.by_name()[harness].boots.records(version, Kind.HOOK):
            return True
        # What is left is the boot's instruction files and its memory index.
        if Kind.INSTRUCTION not in unknown.split():
            return False
        return not self._loads_on_demand(session, name) if kind == Kind.INSTRUCTION else fits_index

    def _loads_on_demand(self, session: int, path: str) -> bool:
        """A path rule does, and so does a nested file unless the session began in its folder."""
        query = "SELECT ifnull(cwd, ''), started_ms FROM sessions WHERE session = ?"
        cwd, began_ms = self._db.execute(query, (session,)).fetchone()
        is_above = f"{paths.absolute(cwd, None)}/".startswith(f"{posixpath.dirname(path)}/")
        return not is_above and bool(self._first_pushes.get(path, began_ms) < began_ms)

    @functools.cached_property
    def _first_pushes(self) -> dict[str, int]:
        return dict(self._db.execute(_FIRST_PUSHES))
