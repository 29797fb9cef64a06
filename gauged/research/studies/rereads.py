"""Is a memory read again? The measures of C28."""

from collections import defaultdict
from fractions import Fraction

from gauged.core.text import key_of
from gauged.core.window import DAY_MS
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Values, median_of, share_of
from gauged.research.studies.population import Member, Timeline


def count_files(corpus: Corpus, members: list[Member]) -> Reading:
    """How many memory files can be judged. This needs no transcript."""
    timeline, memories = Timeline(members), corpus.manifest.memories
    ripe = corpus.ripeness.ripe(memories, timeline)
    unknown = [m for m in memories if m.created_ms is None or not m.is_index_known]
    values: Values = {
        "files": len(ripe),
        "orphans": sum(not memory.is_indexed for memory in ripe),
        "files_unknown": sum(timeline.later(memory.folder, 0) > 0 for memory in unknown),
    }
    return Reading(values, {})


def measure_rereads(corpus: Corpus, members: list[Member]) -> Reading:
    timeline = Timeline(members)
    memories = {memory.path: memory for memory in corpus.manifest.memories}
    readers: dict[int, set[int]] = defaultdict(set)
    first_ms: dict[int, int] = {}
    reached, names = set(), {}
    for session in (member.session for member in members):
        trace = corpus.traces[session]
        for opened in trace.reads:
            if (key := key_of(opened.path)) in memories and memories[key].admits(session, timeline):
                readers[key].add(session)
                first_ms[key] = min(opened.at_ms, first_ms.get(key, opened.at_ms))
                names[key] = opened.path
        for key in memories.keys() & set(map(key_of, trace.reached)):
            reached.update([key] if memories[key].admits(session, timeline) else [])
    ripe = corpus.ripeness.ripe(corpus.manifest.memories, timeline)
    orphans = [m for m in ripe if not m.is_indexed]
    eligible = [m for m in memories.values() if m.eligible(timeline)]
    waits_ms = [first_ms[m.path] - (m.created_ms or 0) for m in ripe if m.path in names]
    rates = [Fraction(len(readers[m.path]), m.eligible(timeline)) for m in ripe]
    values: Values = {
        "ever_reread": share_of(m.path in names for m in ripe),
        "ever_returned": share_of(m.path in names or m.path in reached for m in ripe),
        "median_rate": median_of(rates),
        "indexed_reread": share_of(m.path in names for m in ripe if m.is_indexed),
        "orphan_reread": share_of(m.path in names for m in orphans),
        "orphan_reread_kept": share_of(m.path in names for m in orphans if m.is_deleted is False),
        "days_to_reread": median_of(Fraction(wait_ms, DAY_MS) for wait_ms in waits_ms),
        "ever_reread_any_age": share_of(m.path in names for m in eligible),
    }
    most = {name: len(readers[key]) for key, name in names.items()}
    return Reading(values, {"Read again most (sessions)": most})
