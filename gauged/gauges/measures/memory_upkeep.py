"""What is wrong with a memory folder as it stands: cut entries, dead links, near-duplicates."""

import itertools
import os
from collections import Counter, defaultdict

from msgspec import Struct

from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.view import View
from gauged.parsing import fingerprint, frontmatter

_SIMILAR = 0.6
_RUN_WORDS = 3
_BOILERPLATE_FILES = 50


class CutIndex(Struct):
    path: str
    entries: list[str]
    """The lines below the cut that name a file. The model never sees them."""


class DeadLink(Struct):
    index: str
    target: str
    line: str


class NearDuplicate(Struct):
    paths: list[str]
    similarity: float
    """The three-word runs that both have, as a share of those that either has."""


def cut_indexes(texts: MemoryTexts) -> list[CutIndex]:
    indexes = (memory for memory in texts.selected() if memory.is_index)
    cut = {m.path: [p.line for p in texts.pointers(m.folder) if not p.is_loaded] for m in indexes}
    return [CutIndex(path, list(dict.fromkeys(lines))) for path, lines in cut.items() if lines]


def dead_links(texts: MemoryTexts) -> list[DeadLink]:
    return [
        DeadLink(index.path, pointer.target, pointer.line)
        for index in texts.selected()
        if index.is_index and index.exists
        for pointer in texts.pointers(index.folder)
        if pointer.is_link and "~/" not in pointer.target and not os.path.exists(pointer.target)
    ]


def near_duplicates(view: View, texts: MemoryTexts) -> list[NearDuplicate]:
    holders: dict[tuple[str, int], list[str]] = defaultdict(list)
    sizes = {}
    for memory in texts.selected():
        if memory.latest and memory.exists and not memory.is_index:
            words = fingerprint.normal(frontmatter.split(view.text(memory.latest.text))[1]).split()
            runs = {
                fingerprint.shingle(words[n : n + _RUN_WORDS])
                for n in range(len(words) - _RUN_WORDS + 1)
            }
            sizes[memory.path] = len(runs)
            for run in runs:
                holders[memory.folder, run].append(memory.path)
    groups = Counter(
        tuple(paths) for paths in holders.values() if 1 < len(paths) <= _BOILERPLATE_FILES
    )
    shared: Counter[tuple[str, str]] = Counter()
    for paths, runs_in_all in groups.items():
        shared.update(dict.fromkeys(itertools.combinations(paths, 2), runs_in_all))
    scored = ((both / (sizes[a] + sizes[b] - both), a, b) for (a, b), both in shared.items())
    return [
        NearDuplicate([a, b], round(s, 2))
        for s, a, b in sorted(scored, reverse=True)
        if s >= _SIMILAR
    ]
