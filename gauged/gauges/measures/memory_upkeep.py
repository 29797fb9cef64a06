"""Checks on memory folders (cut entries, dead links, near-duplicates) and on memory servers."""

import itertools
import os
from collections import defaultdict
from datetime import datetime

import msgspec
from msgspec import Struct

from gauged.core import items
from gauged.core.privacy import Own
from gauged.core.rates import Rate, rate
from gauged.core.window import moment_of
from gauged.core.words import count, memory_name
from gauged.index.queries.memories import server_calls
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.view import View
from gauged.parsing import fingerprint, frontmatter

_SIMILAR = 0.6
# Two similar files share none of their lowest hashes with a chance of 0.4 to this power.
_SAMPLED_RUNS = 24
_BOILERPLATE_FILES = 50
_SHOWN_CHARS = 200


class CutIndex(Struct):
    path: str
    entries: list[str]
    """The lines below the cut that name a file. The model never sees them."""

    def described(self) -> str:
        entries = count(len(self.entries), "entry", "entries")
        return f"Below the cut of {memory_name(self.path)}: {entries}, from: {self.entries[0][:80]}"


class DeadLink(Struct):
    index: str
    target: str
    line: str


class NearDuplicate(Struct):
    paths: list[str]
    similarity: float
    """The three-word runs that both have, as a share of those that either has."""


def cut_indexes(texts: MemoryTexts) -> list[CutIndex]:
    indexes = (memory for memory in texts.here() if memory.is_index)
    cut = {m.path: [p.line for p in texts.pointers(m.folder) if not p.is_loaded] for m in indexes}
    return [CutIndex(path, list(dict.fromkeys(lines))) for path, lines in cut.items() if lines]


def dead_links(texts: MemoryTexts) -> list[DeadLink]:
    return [
        DeadLink(index.path, pointer.target, pointer.line)
        for index in texts.here()
        if index.is_index and index.exists
        for pointer in texts.pointers(index.folder)
        if pointer.is_link and "~/" not in pointer.target and not os.path.exists(pointer.target)
    ]


def near_duplicates(view: View) -> list[NearDuplicate]:
    texts = view.once(MemoryTexts)
    holders: dict[tuple[str, int], list[str]] = defaultdict(list)
    runs = {}
    for memory in texts.here():
        if memory.latest and memory.exists and not memory.is_index:
            words = fingerprint.normal(frontmatter.split(view.text(memory.latest.text))[1]).split()
            runs[memory.path] = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
            for run in sorted(runs[memory.path])[:_SAMPLED_RUNS]:
                holders[memory.folder, run].append(memory.path)
    groups = (paths for paths in holders.values() if 1 < len(paths) <= _BOILERPLATE_FILES)
    pairs = {pair for paths in groups for pair in itertools.combinations(paths, 2)}
    scored = ((len(runs[a] & runs[b]) / len(runs[a] | runs[b]), a, b) for a, b in pairs)
    similar = sorted((one for one in scored if one[0] >= _SIMILAR), reverse=True)
    return [NearDuplicate([a, b], round(share, 2)) for share, a, b in similar]


class StoredText(Struct):
    text: str
    chars: int
    stored_at: datetime | None
    session: str
    came_back: int = 0
    """Other sessions to which a retrieval returned it."""


class MemoryServer(Struct):
    server: str
    mode: Own
    writes: int
    retrievals: int
    retrieved_chars: int
    came_back: Rate
    """The share of all stored texts that a retrieval returned to a session of this mode."""
    texts: list[StoredText]


def memory_servers(view: View) -> list[MemoryServer]:
    modes = sorted({session.mode for session in view.scope.sessions.values()})
    servers = map(items.server_id, view.stores.settings.memory.stores)
    return [_server(view, server, mode) for server in servers for mode in modes]


def _server(view: View, server: str, mode: str) -> MemoryServer:
    texts: dict[int, StoredText] = {}
    stored = fingerprint.Passages()
    lengths: dict[int, int] = {}
    returned: set[tuple[int, str]] = set()
    calls = {"write": 0, "retrieve": 0}
    chars = 0
    for session, its_mode, at_ms, action, packed, is_selected in server_calls(view.scope, server):
        selected = is_selected and its_mode == mode
        calls[action] += selected
        for key in msgspec.msgpack.decode(packed) if selected or action == "write" else ():
            text = view.text(key)
            words = fingerprint.normal(text).split()
            if action == "retrieve":
                chars += len(text)
                found = _mostly_in(stored, words, lengths)
                returned |= {(one, session) for one in found if texts[one].session != session}
            elif key not in texts:
                texts[key] = StoredText(text[:_SHOWN_CHARS], len(text), moment_of(at_ms), session)
                lengths[key] = len(words)
                stored.add_words(key, words)
    for key, _ in returned:
        texts[key].came_back += 1
    came_back = rate(sum(text.came_back > 0 for text in texts.values()), len(texts))
    return MemoryServer(
        server, mode, calls["write"], calls["retrieve"], chars, came_back, list(texts.values())
    )


def _mostly_in(
    stored: fingerprint.Passages, words: fingerprint.Words, lengths: dict[int, int]
) -> list[int]:
    """A server may shorten what it returns, and stored texts may share a phrase."""
    covered: dict[int, set[int]] = {}
    for hit in stored.find(words):
        for key in hit.texts:
            covered.setdefault(key, set()).update(range(hit.start, hit.end))
    return [key for key, places in covered.items() if len(places) >= min(0.8 * lengths[key], 40)]
