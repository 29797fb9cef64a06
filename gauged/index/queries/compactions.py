"""What a context held on either side of a compaction."""

from typing import NamedTuple

from gauged.index import tables
from gauged.index.scope import Scope


class Sides(NamedTuple):
    has_earlier_boot: bool
    model: str | None
    tokens_before: int | None
    tokens_after: int | None
    dropped_chars: dict[str, int]
    """The files that the context held, largest first."""
    read_again_chars: dict[str, int]
    """Those that were then read again with the very same result."""


def sides_of(scope: Scope, session: int, compaction: tables.Compaction) -> Sides:
    here = {"id": session, "place": compaction.place, "context": compaction.context}
    boots = "FROM boots WHERE session = :id AND context = :context AND place"
    before = f"SELECT last_tokens, model {boots} < :place ORDER BY place DESC LIMIT 1"
    earlier = scope.rows(before, **here)
    tokens_before, model = earlier[0] if earlier else (None, None)
    dropped = "SELECT path, chars FROM dropped WHERE session = :id AND place = :place"
    again = "SELECT path, total(chars) FROM reads WHERE session = :id AND again_after = :place"
    return Sides(
        bool(earlier),
        model,
        tokens_before or compaction.tokens_before,
        scope.value(f"SELECT first_tokens {boots} = :place", **here),
        scope.pairs(f"{dropped} ORDER BY 2 DESC, 1", **here),
        scope.pairs(f"{again} GROUP BY 1 ORDER BY 2 DESC, 1", **here),
    )
