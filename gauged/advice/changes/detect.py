"""What did the user change by hand? Each start is compared with the one before it in its folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.gauges.manifest import change_of, is_unknown
from gauged.index.queries.contents import Contents, Entry, ItemKey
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


class Difference(NamedTuple):
    key: ItemKey
    before: int | None
    after: int | None
    """With `before`: the hash of its text, or None where it was not loaded."""


class Pair(NamedTuple):
    before: Start
    after: Start

    @property
    def is_like(self) -> bool:
        old, new = self.before.boot, self.after.boot
        return (old.model, old.version) == (new.model, new.version)


def differences(
    contents: Contents, starts: Sequence[Start]
) -> Iterator[tuple[Pair, list[Difference]]]:
    last: dict[tuple[str | None, str | None, str], Start] = {}
    for start in starts:
        place = start.tree, start.cwd, start.boot.mode
        before, last[place] = last.get(place), start
        if before and before.bundles != start.bundles:
            pair = Pair(before, start)
            if found := list(_between(contents, pair)):
                yield pair, found


def described(contents: Contents, found: Sequence[Difference]) -> str:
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


def _between(contents: Contents, pair: Pair) -> Iterator[Difference]:
    def held(start: Start, other: Start) -> set[Entry]:
        bundles = map(contents.entries, start.bundles - other.bundles)
        return {entry for entries in bundles for entry in entries if entry.kind in _NOUNS}

    old, new = held(pair.before, pair.after), held(pair.after, pair.before)
    was, now = ({entry.key: entry for entry in side} for side in (old - new, new - old))
    for key in sorted({*was, *now}, key=str):
        entries = [side[key] for side in (was, now) if key in side]
        if not all(entry.is_held for entry in entries):
            continue
        if len(entries) == 1 and is_unknown(
            key[0], (pair.after if key in was else pair.before).boot
        ):
            continue
        # Another version or model brings other built-in skills, and cuts a listing elsewhere.
        is_own = len(entries) == 1 and entries[0].origin not in (None, "built-in")
        if key[0] in _LISTED and not (pair.is_like or is_own):
            continue
        texts = [side[key].text if key in side else None for side in (was, now)]
        if texts[0] != texts[1] and (
            len(entries) == 1 or entries[0].form == entries[1].form or pair.is_like
        ):
            yield Difference(key, texts[0], texts[1])
