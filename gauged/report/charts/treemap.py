"""Laying the start-up text out as rectangles, in percent of their parent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.core import words
from gauged.gauges.measures.boot_size import Tile
from gauged.gauges.why.subjects import label_of


class Shape(NamedTuple):
    aspect: float
    """Width over height."""
    smallest_share: float
    """A smaller tile has no room for its name."""


WIDE, NARROW = Shape(2.8, 0.008), Shape(0.7, 0.03)
"""On a desk and on a phone."""


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def inset(self) -> str:
        edges = (self.top, 100 - self.left - self.width, 100 - self.top - self.height, self.left)
        return " ".join(f"{edge:.2f}%" for edge in edges)


class Cell(NamedTuple):
    box: Box
    name: str
    tokens: float
    state: str
    about: str | None


class Region(NamedTuple):
    box: Box
    name: str
    tokens: float
    cells: list[Cell]


def regions(tiles: Sequence[Tile], shape: Shape) -> list[Region]:
    """Items too small to see are gathered, by group and state."""
    aspect, total = shape.aspect, sum(tile.tokens for tile in tiles)
    groups: dict[str, list[Cell]] = defaultdict(list)
    small: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    nowhere = Box(0, 0, 0, 0)
    for tile in tiles:
        about = label_of(tile.kind, tile.name, tile.path)
        cell = Cell(nowhere, _name(tile), tile.tokens, tile.state, about)
        if tile.tokens > total * shape.smallest_share:
            groups[tile.group].append(cell)
        elif tile.tokens:
            small[tile.group, tile.state].append(cell)
    for (group, state), cells in small.items():
        tokens = sum(cell.tokens for cell in cells)
        gathered = Cell(nowhere, f"{len(cells):,} small items", tokens, state, None)
        groups[group].append(gathered if cells[1:] else cells[0])
    sums = {name: sum(cell.tokens for cell in cells) for name, cells in groups.items()}
    names = sorted(sums, key=lambda name: -sums[name])
    found = []
    for name, box in zip(names, squarified([sums[n] for n in names], aspect), strict=True):
        cells = sorted(groups[name], key=lambda cell: -cell.tokens)
        boxes = squarified([cell.tokens for cell in cells], aspect * box.width / box.height)
        placed = [cell._replace(box=inner) for cell, inner in zip(cells, boxes, strict=True)]
        found.append(Region(box, name, sums[name], placed))
    return found


def squarified(sizes: Sequence[float], aspect: float) -> Iterator[Box]:
    """Sizes come largest first. Each strip grows while that makes its boxes more like squares."""
    areas = [size * aspect / sum(sizes) for size in sizes]
    left, top, width, height = 0.0, 0.0, aspect, 1.0
    while areas:
        side, count = min(width, height), 1
        while count < len(areas) and _worst(areas[: count + 1], side) <= _worst(
            areas[:count], side
        ):
            count += 1
        strip, areas = areas[:count], areas[count:]
        depth, along, is_column = sum(strip) / side, 0.0, width >= height
        for area in strip:
            length = area / depth
            x, y = (left, top + along) if is_column else (left + along, top)
            wide, high = (depth, length) if is_column else (length, depth)
            yield Box(100 * x / aspect, 100 * y, 100 * wide / aspect, 100 * high)
            along += length
        if is_column:
            left, width = left + depth, width - depth
        else:
            top, height = top + depth, height - depth


def _worst(areas: Sequence[float], side: float) -> float:
    squared_depth = (sum(areas) / side) ** 2
    return max(areas[0] / squared_depth, squared_depth / areas[-1])


def _name(tile: Tile) -> str:
    if tile.kind == "memory_index" and tile.path:
        return words.memory_name(tile.path)
    is_file = tile.path and tile.kind not in ("skill", "agent")
    last_two = "/".join((tile.path or "").split("/")[-2:])
    return last_two if is_file else tile.name.removeprefix("mcp__")
