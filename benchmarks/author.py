"""The demo's writer of transcripts, with what only benchmarks and tests need."""

import copy
import itertools
from typing import Any, Self

from gauged.harnesses.claude_code import author


class Author(author.Author):
    """It has any model and more moves, and counts tokens in proportion to a text's length."""

    def __init__(self, *args: Any, model: str | None = None, **fields: Any) -> None:
        super().__init__(*args, **fields)
        self.model = model or self.model
        self._branch: str | None = None

    def fork(self, *, zeroed: bool = False) -> Self:
        """Some versions zero the usage in a fork's copies."""
        child = self._blank_copy()
        child.id = self._uuid()
        child.path = self.path.with_name(f"{child.id}.jsonl")
        child._common = self._common | {"sessionId": child.id}
        child.records = [copy.deepcopy(record) | {"sessionId": child.id} for record in self.records]
        for record in child.records if zeroed else ():
            if record["type"] == "assistant":
                record["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}
        return child

    def record(self, kind: str, sent: str = "", **fields: Any) -> Self:
        super().record(kind, sent, **fields)
        if self._branch:
            self.records[-1]["parentUuid"], self._branch = self._branch, None
        return self

    def rewind(self, prompts: int) -> Self:
        """Go back to just before the nth latest prompt that followed a reply."""
        ends = [
            reply
            for reply, after in itertools.pairwise(self.records)
            if reply["type"] == "assistant"
            and isinstance(after.get("message", {}).get("content"), str)
        ]
        if 0 < prompts <= len(ends):
            self._branch, usage = ends[-prompts]["uuid"], ends[-prompts]["message"]["usage"]
            self._context_tokens = sum(n for n in usage.values() if isinstance(n, int))
            self._cached_tokens = min(self._cached_tokens, self._context_tokens)
        return self

    def clear_results(self) -> Self:
        """Clear every tool result so far, as a microcompaction does."""
        contents = (
            record["message"]["content"] for record in self.records if record["type"] == "user"
        )
        results = [content[0] for content in contents if isinstance(content, list)]
        freed = sum(author.tokens_in(result["content"]) for result in results)
        self._context_tokens, self._cached_tokens = max(0, self._context_tokens - freed), 0
        about = {"compactedToolIds": [result["tool_use_id"] for result in results]}
        return self.record("system", subtype="microcompact_boundary", microcompactMetadata=about)

    def think(self, thought: str) -> Self:
        """A reply that thinks, and then says one word."""
        message = self.say(thought or "So.").records[-1]["message"]
        thinking = {"type": "thinking", "thinking": thought}
        message["content"] = [thinking, {"type": "text", "text": "So."}]
        return self

    def _tokens_sent(self, text: str) -> int:
        return author.tokens_in(text)
