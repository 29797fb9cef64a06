"""How one boot differs from another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.index.queries.boots import Boot
from gauged.index.queries.contents import Contents, Entry, ItemKey

_RECORDED_WITH: dict[str, str] = {
    **dict.fromkeys((Kind.IMPORT, Kind.RULE, Kind.MEMORY_INDEX), Kind.INSTRUCTION),
    Kind.MCP_TOOL: Kind.TOOL,
}


class Difference(NamedTuple):
    key: ItemKey
    before: Entry | None
    after: Entry | None
    """Like `before`, None in the boot that lacks the item."""
    is_sure: bool
    """Its text differs, and a gap in either boot's record cannot explain that."""


def differences(
    contents: Contents, before: Boot, after: Boot, kinds: Collection[str] = tuple(Kind)
) -> Iterator[Difference]:
    """The items of these kinds that the two first requests did not hold alike."""
    old, new = (
        [bundle for bundle in boot.bundles if not contents.kinds(bundle).isdisjoint(kinds)]
        for boot in (before, after)
    )
    if old == new:
        return
    # Most bundles are the same in both, and only the others need a look.
    only_old, only_new = (
        Counter(
            entry for bundle in (ours - theirs).elements() for entry in contents.entries(bundle)
        )
        for ours, theirs in ((Counter(old), Counter(new)), (Counter(new), Counter(old)))
    )
    unlike = {entry.key for entry, _ in only_old.items() ^ only_new.items() if entry.kind in kinds}
    if not unlike:
        return
    was, now = (_entries_of(contents, bundles, unlike) for bundles in (old, new))
    for key in was | now:
        old_texts, new_texts = ([entry.text for entry in side.get(key, ())] for side in (was, now))
        lacking = before if key not in was else after if key not in now else None
        may_be_unrecorded = lacking and _RECORDED_WITH.get(key[0], key[0]) in lacking.unknown_kinds
        is_known = not may_be_unrecorded and None not in (*old_texts, *new_texts)
        first, second = (side[key][-1] if key in side else None for side in (was, now))
        yield Difference(key, first, second, is_known and old_texts != new_texts)


def change_of(chars_before: int | None, chars_after: int | None) -> str:
    if chars_before is None or chars_after is None:
        return "added" if chars_before is None else "removed"
    if chars_after == chars_before:
        return "edited"
    return "grew" if chars_after > chars_before else "shrank"


def _entries_of(
    contents: Contents, bundles: Iterable[int], keys: set[ItemKey]
) -> dict[ItemKey, list[Entry]]:
    kinds, found = {kind for kind, _, _ in keys}, defaultdict(list)
    for bundle in bundles:
        for entry in () if kinds.isdisjoint(contents.kinds(bundle)) else contents.entries(bundle):
            if entry.form != "removed" and entry.key in keys:
                found[entry.key].append(entry)
    return found
