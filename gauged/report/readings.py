"""The report's main figures as labelled numbers, in a file that the daemon serves as metrics.

Every label comes from a fixed set of gauged's own words. What is unknown is left out.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec.structs import asdict

from gauged.core.window import last_days
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.report import model
from gauged.system import disk

Reading = tuple[str, dict[str, str], float | None]


def write(synced: Synced) -> None:
    now = datetime.now(UTC)
    report = model.build(synced, Filter(last_days(7, now)), now, advise=False)
    (unparsed,) = synced.db.execute(
        "SELECT total(count) FROM notes WHERE kind = 'unparsed'"
    ).fetchone()
    found = [*_of(report), ("unparsed_lines", {}, unparsed)]
    known = [reading for reading in found if reading[2] is not None]
    disk.write_atomically(synced.stores.home.metrics, msgspec.json.encode(known))


def _of(report: model.Report) -> Iterator[Reading]:
    corpus, memory = report.corpus, report.memory
    yield "readings_timestamp_seconds", {}, report.generated_at.timestamp()
    for mode, sessions in corpus.sessions_by_mode.items():
        yield "week_sessions", {"mode": mode}, sessions
    for kind, tokens in asdict(corpus.tokens).items():
        yield "week_tokens", {"kind": kind}, tokens
    yield "week_dollars", {}, report.cost.dollars
    yield "week_unpriced_tokens", {}, report.cost.unpriced
    yield "week_requests", {}, corpus.requests
    yield "week_compactions", {}, corpus.compactions
    yield "week_read_again_tokens", {}, report.compaction.read_again_tokens
    for cost in report.boot.by_mode:
        yield "boot_tokens", {"mode": cost.mode}, cost.typical_tokens
        for part in cost.parts:
            labels = {"mode": cost.mode, "part": part.name}
            yield "boot_part_tokens", labels, part.tokens
            yield "boot_unused_tokens", labels, part.unused_tokens
    yield "memories", {}, memory.files
    yield "memories_never_returned", {}, memory.never_returned
    yield "week_memories_written", {}, memory.written
    for route in ("read", "pushed", "otherwise"):
        yield "week_memories_came_back", {"route": route}, getattr(memory, route)
