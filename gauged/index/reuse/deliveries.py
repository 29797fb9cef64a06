"""The blocks that may hold some words. Only the lines that have those words are decoded."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gauged.core.steps import Reply, Result, Step, file_and_line, place_of
from gauged.core.timeline import WRITTEN, Block, Context, Source
from gauged.index.build.cursors import file_numbers
from gauged.index.build.evidence import Evidence, from_archive
from gauged.parsing.fingerprint import Words

_NOT_DELIVERED = (*WRITTEN, Source.UNEXPLAINED)


def delivered(
    evidence: Evidence, context: Context, before: int, pieces: Sequence[Words]
) -> Iterator[tuple[Block, Step]]:
    """What reached the context before that place, and may hold one of the pieces."""
    blocks: dict[int, list[Block]] = defaultdict(list)
    for block in context.blocks:
        if block.place < before and block.label.source not in _NOT_DELIVERED:
            blocks[block.place].append(block)
    calls = dict.fromkeys((block.call_place for some in blocks.values() for block in some), b"")
    sieve = _Sieve(pieces)

    def steps_in(line: bytes) -> list[Step]:
        return evidence.prepare(evidence.harness.reader("")).steps_in(line, context.agent)

    for place, line in _lines(evidence, {*blocks, *calls}):
        if place in calls:
            calls[place] = line
        if place in blocks and sieve.passes(line):
            for step in steps_in(line):
                step.place = place
                if isinstance(step, Result):
                    asked = (
                        s for block in blocks[place] for s in steps_in(calls[block.call_place])
                    )
                    made = (call for one in asked if isinstance(one, Reply) for call in one.calls)
                    step.call = next((call for call in made if call.id == step.call_id), None)
                yield blocks[place][0], step


class _Sieve:
    """Judges a line by its bytes. It may pass one that lacks the words."""

    def __init__(self, pieces: Sequence[Words]) -> None:
        self._by_longest: dict[bytes, set[tuple[bytes, ...]]] = defaultdict(set)
        for piece in pieces:
            # Other letters may stand escaped, or in another form.
            plain = sorted({word for word in piece if word.isascii()}, key=len, reverse=True)
            self._by_longest[plain[0] if plain else b""].add(tuple(plain))

    def passes(self, line: bytes) -> bool:
        lowered = line.lower()
        # The pieces of one passage overlap, so each word is asked for many times.
        holds = functools.cache(lowered.__contains__)
        likely = (some for longest, some in self._by_longest.items() if holds(longest))
        return any(all(map(holds, piece)) for some in likely for piece in some)


def _lines(evidence: Evidence, places: set[int]) -> Iterator[tuple[int, bytes]]:
    lasts = {file_and_line(place)[0]: place for place in sorted(places) if place}
    parts = file_numbers(evidence.parts)
    for number, last in lasts.items():
        chunks = from_archive(evidence.archive)(parts[number], 0, lambda _: None)
        for place, line in enumerate(evidence.harness.lines(chunks), place_of(number, 1)):
            if place > last:
                break
            if line and place in places:
                yield place, line
