"""Folded stacks, as speedscope and flamegraph.pl read them: frames, a blank, and a count."""

from collections import Counter
from collections.abc import Iterable

from gauged.core.text import printable
from gauged.gauges.measures.stacks import Stack


def as_folded(stacks: Iterable[Stack]) -> tuple[str, int]:
    """With the tokens of the negative stacks, which the format cannot hold."""
    counts: Counter[str] = Counter()
    for stack in stacks:
        frames = ";".join(printable(frame.name).replace(";", ",") for frame in stack.frames)
        counts[frames] += stack.carried
    lines = "".join(f"{frames} {count}\n" for frames, count in counts.items() if count > 0)
    return lines, -sum(count for count in counts.values() if count < 0)
