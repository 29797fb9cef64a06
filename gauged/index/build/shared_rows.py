"""Bundles and texts, which many sessions share and the index holds once."""

import sqlite3

import msgspec

from gauged.core.steps import UNKNOWN, Bundle
from gauged.core.text import hash_of
from gauged.core.tokens import pieces_of
from gauged.evidence import segments
from gauged.index import tables


class SharedRows:
    """Gives each one's rows once, so all that it gives must reach the index."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        self._rows: list[tables.Row] = []
        self._bundles: set[int] = set()
        self._texts: set[int] = set()

    def bundle(self, bundle: Bundle) -> None:
        if bundle.key in self._bundles:
            return
        self._bundles.add(bundle.key)
        if self._is_held("items WHERE bundle", bundle.key):
            return
        for position, item in enumerate(bundle.items):
            text = None if item.form == UNKNOWN else self.text(item.text)
            described = (item.kind, item.name, item.path, item.form, item.origin, item.owner)
            self._rows.append(tables.BundleItem(bundle.key, position, *described, text))

    def text(self, text: str) -> int:
        if (key := hash_of(text)) not in self._texts:
            self._texts.add(key)
            if not self._is_held("texts WHERE hash", key):
                pieces, body = pieces_of(text), segments.compress(text.encode())
                self._rows.append(tables.Text(key, len(text), msgspec.msgpack.encode(pieces), body))
        return key

    def _is_held(self, where: str, key: int) -> bool:
        query = f"SELECT 1 FROM {where} = ? LIMIT 1"
        return bool(self._index.execute(query, (key,)).fetchall())

    def take(self) -> list[tables.Row]:
        rows, self._rows = self._rows, []
        return rows
