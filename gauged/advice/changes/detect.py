"""What did the user change by hand? Each start is compared with the one before it in its folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.index.queries.contents import Contents, ItemKey
from gauged.index.queries.differences import change_of, differences
from gauged.index.queries.starts import Start

# Left out: the memory index and hooks' output, which change by themselves, and the harness's own.
_NOUNS: dict[str, str] = {
    Kind.INSTRUCTION: "instruction file",
    Kind.IMPORT: "instruction file",
    Kind.RULE: "rule",
    Kind.SKILL: "skill",
    Kind.AGENT: "agent",
    Kind.MCP_TOOL: "MCP tool",
    Kind.MCP_INSTRUCTIONS: "MCP instruction",
}
_LISTED = (Kind.SKILL, Kind.AGENT)


class Edit(NamedTuple):
    key: ItemKey
    before: int | None
    after: int | None
    """Like `before`, the hash of the item's text, or None where it was not loaded."""


class Pair(NamedTuple):
    before: Start
    after: Start

    @property
    def is_like(self) -> bool:
        old, new = self.before.boot, self.after.boot
        return (old.model, old.version) == (new.model, new.version)


def edits(contents: Contents, starts: Sequence[Start]) -> Iterator[tuple[Pair, list[Edit]]]:
    last: dict[tuple[str | None, str | None, str], Start] = {}
    for start in starts:
        place = start.tree, start.cwd, start.boot.mode
        before, last[place] = last.get(place), start
        if before and before.bundles != start.bundles:
            pair = Pair(before, start)
            if found := list(_between(contents, pair)):
                yield pair, found


def described(contents: Contents, found: Sequence[Edit]) -> str:
    """In words, with no name in it: "2 skills added, 1 rule grew"."""
    counts = Counter(
        (
            _NOUNS[one.key[0]],
            change_of(*(text and contents.chars(text) for text in (one.before, one.after))),
        )
        for one in found
    )
    said = (f"{n} {noun}{'s' * (n > 1)} {how}" for (noun, how), n in counts.most_common())
    return ", ".join(said)


def _between(contents: Contents, pair: Pair) -> Iterator[Edit]:
    found = differences(contents, pair.before.boot, pair.after.boot)
    for key, old, new, is_sure in sorted(found, key=lambda one: str(one.key)):
        kind, only = key[0], None if old and new else old or new
        # Another version or model brings other built-in skills, and cuts a listing elsewhere.
        is_own = only and only.origin not in (None, "built-in")
        is_recut = old and new and old.form != new.form
        is_by_hand = pair.is_like or not (is_recut or (kind in _LISTED and not is_own))
        edit = Edit(key, old and old.text, new and new.text)
        if is_sure and kind in _NOUNS and is_by_hand and edit.before != edit.after:
            yield edit
