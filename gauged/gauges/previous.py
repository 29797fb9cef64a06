"""The period before the report's, in the few figures that the report compares."""

import statistics
from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from gauged.core.window import moment_of
from gauged.gauges.memory import MemoryLedger
from gauged.gauges.memory_week import written_in
from gauged.index.queries.contents import Contents
from gauged.index.queries.corpus import Corpus, corpus
from gauged.index.queries.spend import PeriodSpend, spend
from gauged.index.queries.starts import boot_tokens, starts
from gauged.index.scope import Filter, Scope


class Previous(Struct):
    since: datetime | None
    until: datetime | None
    corpus: Corpus
    typical_tokens: dict[str, int]
    """By mode."""
    memories_written: int
    memories_came_back: int
    cost: PeriodSpend


def previous(contents: Contents, memories: MemoryLedger, wanted: Filter) -> Previous | None:
    """None if nothing happened then. It replaces the scope, so ask it last."""
    scope = Scope.of(contents.db, wanted)
    counted = corpus(scope)
    if not counted.sessions:
        return None
    sizes = defaultdict(list)
    for start in starts(contents.db, wanted.window):
        if start.is_in(scope.filter):
            sizes[start.boot.mode].append(boot_tokens(contents, start.boot, start.bundles))
    return Previous(
        moment_of(wanted.window.since_ms),
        moment_of(wanted.window.until_ms),
        counted,
        {mode: round(statistics.median(found)) for mode, found in sizes.items()},
        len(written_in(memories, scope)),
        sum(memories.came_back_in(row.path, scope.filter) for row in memories.rows),
        spend(scope, contents.meter.prices, counted),
    )
