"""Which of a thread's records of usage are requests that have not been counted yet."""

from gauged.core.bills import Bill, Usage
from gauged.core.shelf import Shelf
from gauged.harnesses.codex.records import TokenCount, Tokens, UsageRecord


class Meter:
    """Newer versions write one record for each request. All write counts, which repeat."""

    def __init__(self, *, has_unseen_past: bool) -> None:
        self._has_unseen_past = has_unseen_past
        self._seen: Shelf[object, None] = Shelf()
        """The ids of responses, and the running totals."""
        self._total: Tokens | None = None
        self._recorded: tuple[int, int] | None = None
        self._has_cache = False

    def of_record(self, record: UsageRecord) -> Bill | None:
        if record.response_id and record.response_id in self._seen:
            return None
        self._seen[record.response_id], self._recorded = None, _sizes(record.usage)
        return self._bill(record.usage)

    def of_count(self, count: TokenCount, *, is_awaited: bool) -> Bill | None:
        """A count `is_awaited` if the model has written something that no usage covers yet."""
        if not (count.info and (total := count.info.total_token_usage)) or total == self._total:
            return None
        # A resume, a fork and a revert each begin by repeating a count of the past.
        is_old = _sizes(total) in self._seen or (self._has_unseen_past and self._total is None)
        self._seen[_sizes(total)], self._total, last = None, total, count.info.last_token_usage
        if last and _sizes(last) == self._recorded and not is_awaited:
            return None
        return self._bill(last) if last and (is_awaited or not is_old) else None

    def _bill(self, tokens: Tokens) -> Bill | None:
        """Input includes its cached part, and output its reasoning."""
        sent, output = _sizes(tokens)
        read = min(sent, tokens.cached_input_tokens or 0)
        written = min(sent - read, tokens.cache_write_input_tokens or 0)
        self._has_cache |= read > 0
        bill = Bill(Usage(sent - read - written, written, read, output), sent)
        bill.thinking = min(output, tokens.reasoning_output_tokens or 0)
        bill.is_cached_whole = self._has_cache
        return bill if bill.total else None


def _sizes(tokens: Tokens) -> tuple[int, int]:
    return tokens.input_tokens, tokens.output_tokens
