"""Transcripts that were restored with a gap. A sync archives one as if it had been rewritten."""

import os
from collections.abc import Iterable

from gauged.core import clock
from gauged.core.text import key_of
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger

_MARKS = Journal("partial-restore", int)


def mark_of(path: str, size: int) -> int:
    return key_of(os.path.basename(path), size)


def marks(ledger: Ledger) -> set[int]:
    return {entry.body for entry in _MARKS.entries(ledger)}


def remember(ledger: Ledger, paths: Iterable[str]) -> None:
    for path in paths:
        _MARKS.add(ledger, clock.now_ms(), mark_of(path, os.path.getsize(path)))
