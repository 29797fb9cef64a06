"""What one request was charged for."""

from typing import NamedTuple

from msgspec import Struct


class Usage(NamedTuple):
    input: int
    cache_creation: int
    cache_read: int
    output: int


class Bill(Struct, gc=False):
    """Its tokens, and the terms on which they were sent."""

    usage: Usage
    context_tokens: int
    written_1h: int = 0
    """The part of its cache creation that is kept for an hour."""
    searches: int = 0
    fast: bool = False
    us_only: bool = False
    thinking: int = 0
    """The part of its output that was thinking. 0 if the API did not say."""
    is_cached_whole: bool = False
    """The API caches all that it is sent, though it bills no write for that."""
    total: int = 0

    def __post_init__(self) -> None:
        self.total = sum(self.usage)
