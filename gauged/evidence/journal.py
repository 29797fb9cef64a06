"""The ledger's journal: decisions and results, each kind with a struct of its own."""

from typing import Generic, NamedTuple, TypeVar

import msgspec

from gauged.evidence.ledger import Ledger

Body = TypeVar("Body")


class Entry(NamedTuple, Generic[Body]):
    id: int
    at_ms: int
    body: Body


class Journal(Generic[Body]):
    """The entries of one kind. `body` is a stored format: give every new field a default."""

    def __init__(self, kind: str, body: type[Body]) -> None:
        self._kind, self._body = kind, body

    def add(self, ledger: Ledger, at_ms: int, body: Body) -> Entry[Body]:
        query = "INSERT INTO journal (kind, at_ms, body) VALUES (?, ?, ?)"
        with ledger.db:
            added = ledger.execute(query, self._kind, at_ms, msgspec.json.encode(body).decode())
        return Entry(added.lastrowid or 0, at_ms, body)

    def entries(self, ledger: Ledger) -> list[Entry[Body]]:
        """Oldest first."""
        query = "SELECT id, at_ms, body FROM journal WHERE kind = ? ORDER BY id"
        return [
            Entry(number, at_ms, msgspec.json.decode(body, type=self._body))
            for number, at_ms, body in ledger.fetch(query, self._kind)
        ]
