"""Two kinds of copy: a history that a fork was given, and a rollout that is archived twice."""

import re

from msgspec import Struct

from gauged.core.shelf import Shelf
from gauged.core.text import key_of
from gauged.harnesses.codex import records
from gauged.harnesses.codex.records import (
    Event,
    Record,
    SessionMeta,
    Shown,
    TokenCount,
    Turn,
    UsageRecord,
)

_HAS_TURN_IDS = (0, 118)
_COPYING_MS = 1000


class File(Struct):
    """What the earlier lines of one file say about its next."""

    inherited_until: int | None = None
    """For a file of the session that this one was forked from: the ordinal of the fork."""
    thread: str = ""
    opened_ms: int = 0
    is_fork: bool = False
    is_copying: bool = False
    marks_copies: bool = False


def follow(file: File, payload: object, at_ms: int) -> None:
    """A fork that copies its history marks none of it. But a copied turn's id is an older one."""
    if isinstance(payload, SessionMeta):
        if not file.thread:
            version = tuple(map(int, re.findall(r"\d{1,9}", payload.cli_version or "999")[:2]))
            file.thread, file.opened_ms, file.is_copying = payload.id, at_ms, False
            file.is_fork = bool(payload.forked_from_id) and not payload.history_base
            file.marks_copies = version >= _HAS_TURN_IDS
        elif payload.id != file.thread:
            file.is_fork, file.is_copying = True, file.marks_copies
    elif isinstance(payload, Turn) and (turn := payload.turn_id) and file.is_fork:
        if len(turn) == len(file.thread) and turn[14:15] == file.thread[14:15]:
            file.is_copying = file.marks_copies and turn < file.thread
        else:
            file.is_copying &= at_ms - file.opened_ms < _COPYING_MS


def identity(record: Record, kind: str, payload: object) -> int:
    """What a migration leaves as it is."""
    match payload:
        case SessionMeta():
            return key_of(payload.id, payload.timestamp)
        case Shown():
            said = payload.call_id or records.text_of(payload.content)[:200]
            return key_of(record.timestamp, payload.type, said)
        case Event() if cited := (payload.item or payload).memory_citation:
            return key_of(record.timestamp, repr(cited))
        case TokenCount() | UsageRecord():
            return key_of(record.timestamp, repr(payload))
    return key_of(record.timestamp, kind)


class Seen:
    """The records of one context so far. A rollout that moved comes again from its start."""

    def __init__(self) -> None:
        self._counts: Shelf[int, tuple[int, int, int]] = Shelf()
        """For each record: the most that one file held of it, the last such file, and its count."""

    def is_new(self, file: int, record: int) -> bool:
        most, last_file, count = self._counts.get(record) or (0, file, 0)
        count = count + 1 if last_file == file else 1
        self._counts[record] = max(most, count), file, count
        return count > most
