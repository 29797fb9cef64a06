"""The rows that one context has given and the index does not have yet."""

from gauged.core.steps import Call, Step
from gauged.index.tables import Row

ROWS_PER_CONTEXT = 1 << 26


class Sheet:
    """A context numbers its own rows, so they are the same whichever of its files grew first."""

    def __init__(self, context: int, slot: int) -> None:
        self.context, self.base = context, slot * ROWS_PER_CONTEXT
        self.rows: list[Row] = []
        self._next = self._taken = self.base

    def next_row(self, step: Step | Call) -> tuple[int, int, int, int | None]:
        """The fields of a new `ContextRow`."""
        self._next += 1
        return self._next - 1, step.place, self.context, step.at_ms

    def was_taken(self, number: int) -> bool:
        """Then a row that has changed must be added again."""
        return number < self._taken

    def take(self) -> list[Row]:
        rows, self.rows, self._taken = self.rows, [], self._next
        return rows
