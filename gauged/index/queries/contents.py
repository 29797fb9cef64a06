"""What a bundle holds and how large each text is. The same whatever the scope."""

import functools
import sqlite3
from typing import NamedTuple

import msgspec

from gauged.core.steps import Kind
from gauged.evidence.stores import Stores
from gauged.index import store
from gauged.index.queries.costs import Meter
from gauged.index.queries.rows import select

ItemKey = tuple[str, str, str | None]

_BY_PATH = (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE, Kind.MEMORY_INDEX, Kind.MEMORY, Kind.FILE)


class Entry(NamedTuple):
    """An item in a bundle. Its text is a hash, and None if unknown."""

    kind: str
    name: str
    path: str | None
    form: str | None
    origin: str | None
    owner: str | None
    text: int | None

    @property
    def key(self) -> ItemKey:
        """What identifies the item, whatever its version."""
        return self.kind, self.name, self.path if self.kind in _BY_PATH else None

    @property
    def is_held(self) -> bool:
        return self.text is not None and self.form != "removed"


class Contents:
    def __init__(self, db: sqlite3.Connection, stores: Stores) -> None:
        self.db = db
        self.stores = stores
        self.meter = Meter(db, stores)
        self.entries = functools.cache(self._entries)
        self.kinds = functools.cache(lambda bundle: {entry.kind for entry in self.entries(bundle)})
        self.tokens = functools.cache(self._tokens)
        self.text = functools.lru_cache(maxsize=2048)(functools.partial(store.text, db))
        self._size = functools.cache(self._read_size)

    def _entries(self, bundle: int) -> list[Entry]:
        query = "SELECT kind, name, path, form, origin, owner, text FROM items WHERE bundle = ?"
        return select(self.db, Entry, f"{query} ORDER BY position", (bundle,))

    def chars(self, text: int | None) -> int:
        return 0 if text is None else self._size(text)[0]

    def listed_chars(self, text: int | None) -> int:
        """With the line break that parts it from the next item."""
        return 0 if text is None else self.chars(text) + 1

    def _tokens(self, text: int | None, model: str | None) -> float:
        return 0.0 if text is None else self.meter.fit(model).tokens(self._size(text)[1])

    def _read_size(self, text: int) -> tuple[int, list[int]]:
        query = "SELECT chars, pieces FROM texts WHERE hash = ?"
        chars, pieces = self.db.execute(query, (text,)).fetchone()
        return chars, msgspec.msgpack.decode(pieces)
