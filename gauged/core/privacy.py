"""Types that declare a text safe to share. `--redact` replaces every text that has none of them."""

from typing import Annotated, Any, NamedTuple


class Public(NamedTuple):
    """Marks a field whose value is kept if it matches this pattern."""

    pattern: str


Own = Annotated[str, Public(r"(?s).*")]
"""Words that gauged chose, which hold nothing of the user's."""
Term = Annotated[str, Public(r"[a-z_-]{1,20}")]
"""One of a harness's few terms, such as `auto` or `built-in`, as a transcript gave it."""
Phrase = Annotated[str, Public(r"[A-Za-z ]{1,30}")]
"""A few such terms, or gauged's own, for a kind of note or side call."""
Model = Annotated[str, Public(r"claude-[a-z]+(-\d+)+")]
"""A gateway's name for a model can name a company, so only the vendor's own are kept."""
Version = Annotated[str, Public(r"[\d.]+")]


class Fields(dict[str, Any]):
    """JSON fields that gauged named, as in `Fields(rows=...)`. Other keys count as the user's."""
