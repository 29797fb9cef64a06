"""Memory servers: how much goes in, how often it is asked for, and which texts come back?"""

from datetime import datetime

import msgspec
from msgspec import Struct

from gauged.core import items
from gauged.core.privacy import Own
from gauged.core.rates import Rate, rate
from gauged.core.window import moment_of
from gauged.index.queries.memories import server_calls
from gauged.index.queries.view import View
from gauged.parsing import fingerprint

_SHOWN_CHARS = 200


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
    """Of all the texts ever stored, those returned to a session of this mode."""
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
                returned |= {
                    (k, session)
                    for k in _mostly_in(stored, words, lengths)
                    if texts[k].session != session
                }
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
