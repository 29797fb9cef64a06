"""Stacks as a tree, for the flame graph."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gauged.core.costs import known_sum
from gauged.gauges.measures.stacks import SOURCE_NAMES, Frame, OwnFrame, Stack

_SMALLEST_SHARE = 0.0005


class Node(NamedTuple):
    frame: Frame
    name: str
    source: str | None
    """For its colour. None if it holds several."""
    carried: int
    dollars: float | None
    unpriced: int
    """The tokens of its stacks that have no price."""
    children: list["Node"]

    @property
    def own(self) -> int:
        """What none of its children stands for."""
        return max(0, self.carried - sum(child.carried for child in self.children))


def tree(stacks: Sequence[Stack]) -> Node | None:
    """What has a negative size counts in its parent's figures, and is not drawn."""
    whole = sum(stack.carried for stack in stacks)
    return _node(OwnFrame("all"), stacks, 0, whole * _SMALLEST_SHARE) if whole > 0 else None


def _node(frame: Frame, stacks: Sequence[Stack], depth: int, least: float) -> Node:
    below: dict[Frame, list[Stack]] = defaultdict(list)
    for stack in stacks:
        for inner in stack.frames[depth : depth + 1]:
            below[inner].append(stack)
    sizes = {inner: sum(stack.carried for stack in some) for inner, some in below.items()}
    ranked = sorted((inner for inner in below if sizes[inner] > 0), key=lambda inner: -sizes[inner])
    children = [
        _node(inner, below[inner], depth + 1, least) for inner in ranked if sizes[inner] >= least
    ]
    small = [stack for inner in ranked[len(children) :] for stack in below[inner]]
    if len(ranked) == len(children) + 1:
        children.append(_leaf(ranked[-1], small))
    elif small:
        children.append(_leaf(OwnFrame(f"{len(ranked) - len(children):,} smaller"), small))
    return _leaf(frame, stacks)._replace(children=children)


def _leaf(frame: Frame, stacks: Sequence[Stack]) -> Node:
    source, *others = {stack.source for stack in stacks}
    name = SOURCE_NAMES[source] if frame == OwnFrame(source) else frame.name
    if frame.about and "/" in name:
        name = name.rpartition("/")[2] or name
    carried = sum(stack.carried for stack in stacks)
    dollars = known_sum(stack.dollars for stack in stacks)
    unpriced = sum(stack.carried for stack in stacks if stack.dollars is None)
    return Node(frame, name, None if others else source, carried, dollars, unpriced, [])
