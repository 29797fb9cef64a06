"""The demo's writer of transcripts, with what only benchmarks and tests need."""

import copy
from typing import Any, Self

from gauged.harnesses.claude_code import author


class Author(author.Author):
    """It has any model, can fork, and counts tokens in proportion to a text's length."""

    def __init__(self, *args: Any, model: str | None = None, **fields: Any) -> None:
        super().__init__(*args, **fields)
        self.model = model or self.model

    def fork(self) -> Self:
        child = self._blank_copy()
        child.id = self._uuid()
        child.path = self.path.with_name(f"{child.id}.jsonl")
        child._common = self._common | {"sessionId": child.id}
        child.records = [copy.deepcopy(record) | {"sessionId": child.id} for record in self.records]
        return child

    def _tokens_sent(self, text: str) -> int:
        return author.tokens_in(text)
