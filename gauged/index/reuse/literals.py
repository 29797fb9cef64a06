"""Finding, in what a session wrote, the literals that it can only have had from a memory."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gauged.core.steps import Kind
from gauged.index import store, tables
from gauged.index.build.writings import Writing
from gauged.index.reuse.channels import Candidate, Holder
from gauged.index.reuse.library import Library
from gauged.parsing import fingerprint
from gauged.parsing.literals import core_of

_MAX_PER_MEMORY = 20
_SYSTEM_PROMPTS = (
    "SELECT DISTINCT text FROM loads JOIN items USING (bundle)"
    " WHERE session = ? AND kind = 'system_prompt' AND text NOT NULL"
)
Tried = dict[tuple[str, str], list[str]]
"""By agent and memory, the literals that have been candidates. Only a first use can count."""


class LiteralSearch:
    def __init__(
        self, library: Library, scopes: Sequence[str], began_ms: int, earlier: Sequence[Holder]
    ) -> None:
        """`earlier` are the scopes' texts from before the session began."""
        self._library, self._scopes, self._began_ms = library, scopes, began_ms
        self._earlier = earlier

    def candidates(
        self, writing: Writing, words: fingerprint.Words, tried: Tried
    ) -> Iterator[Candidate]:
        text = writing.text
        if writing.target:
            text = f"{text}\n{writing.target}"
            words = [*words, *fingerprint.normal(writing.target).split()]
        for scope in self._scopes:
            for literal, holders in self._library.literals(scope).find(text, words):
                owners = self._owners(literal, holders)
                for owner, is_current in owners:
                    its = tried.setdefault((writing.agent, owner.name), [])
                    if literal not in its and len(its) < _MAX_PER_MEMORY:
                        its.append(literal)
                        yield Candidate(writing, owner, (), is_current and not owners[1:], literal)

    def _owners(self, literal: str, holders: list[Holder]) -> list[tuple[Holder, bool]]:
        """Each memory's latest version that gave it, and whether it had no later one."""
        others = (self._library.body(h.text) for h in self._earlier if h.kind == Kind.INSTRUCTION)
        # An instruction file can be loaded with no record.
        if any(literal in text for text in others):
            return []
        known = sorted(
            (h for h in holders if h.since_ms < self._began_ms), key=lambda h: (h.since_ms, h.text)
        )
        latest = {h.name: h for h in [h for h in known if h.kind == Kind.MEMORY] or known}
        return [
            (
                owner,
                all(h.since_ms <= owner.since_ms for h in self._earlier if h.name == owner.name),
            )
            for owner in latest.values()
        ]


def uses(
    library: Library, session: int, found: Iterable[tables.Reuse], changed: set[str]
) -> list[tables.LiteralUse]:
    """The first of each memory. `found` are the candidates that nothing else had delivered."""
    credited = sorted(
        (one for one in found if one.name not in changed),
        key=lambda one: (one.at_ms or 0, one.place, one.name, one.words),
    )
    if not credited:
        return []
    # These are in a context without being a block of it.
    db = library.db
    given = [store.text(db, text) for (text,) in db.execute(_SYSTEM_PROMPTS, (session,)).fetchall()]
    given += [
        f for (f,) in db.execute("SELECT folder FROM working_folders WHERE session = ?", (session,))
    ]
    firsts: dict[str, tables.LiteralUse] = {}
    for one in credited:
        shown = [*given, posixpath.dirname(one.name)]
        if not any(core_of(one.words) in text.lower() for text in shown):
            fields = one.name, one.words, one.in_tool_input, one.channel, one.delivered
            firsts.setdefault(one.name, tables.LiteralUse(0, one.place, one.at_ms, *fields))
    return [replace(one, number=number) for number, one in enumerate(firsts.values())]
