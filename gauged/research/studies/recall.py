"""Is a memory read again, or does its wording return without a Read? Measures of C28 and C28b."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.core.window import DAY_MS
from gauged.research.studies import traces
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, median_of, share_of
from gauged.research.studies.population import Member, Timeline
from gauged.research.studies.traces import Shown


class Detection(NamedTuple):
    """A session repeated a memory's words. There is one for each file and session."""

    path: int
    is_push: bool
    in_index: bool
    """All that was repeated also stands in the index."""
    by_shell: bool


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
    reached, names = set[int](), {}
    for session in (member.session for member in members):
        trace = corpus.traces[session]
        for opened in trace.reads:
            if (key := key_of(opened.path)) in memories and memories[key].admits(session, timeline):
                readers[key].add(session)
                first_ms[key] = min(opened.at_ms, first_ms.get(key, opened.at_ms))
                names[key] = opened.path
        others = memories.keys() & map(key_of, trace.reached)
        reached |= {key for key in others if memories[key].admits(session, timeline)}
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


def measure_reuse(corpus: Corpus, members: list[Member]) -> Reading:
    timeline = Timeline(members)
    detector = _Detector(corpus, timeline)
    detections = [one for member in members for one in detector.detections(member)]
    pushes = [one for one in detections if one.is_push]
    untagged = [one for one in pushes if not (one.in_index or one.by_shell)]
    pushed, pushed_untagged = ({one.path for one in some} for some in (pushes, untagged))
    distinctive = {memory.path for memory, _ in corpus.fingerprints.values()}
    ripe = corpus.ripeness.ripe(corpus.manifest.memories, timeline)
    values: Values = {
        "fingerprinted": share_of(m.path in distinctive for m in ripe),
        "detections": len(detections),
        "push_files": share_of(m.path in pushed for m in ripe),
        "push_files_untagged": share_of(m.path in pushed_untagged for m in ripe),
        "push_share": Share(len(pushes), len(detections)),
        "push_share_untagged": Share(len(untagged), len(detections)),
        "indexed_push": share_of(m.path in pushed for m in ripe if m.is_indexed),
        "orphan_push": share_of(m.path in pushed for m in ripe if not m.is_indexed),
        "push_in_index": share_of(one.in_index for one in pushes),
        "push_by_shell": share_of(one.by_shell for one in pushes),
    }
    return Reading(values, {})


class _Detector:
    def __init__(self, corpus: Corpus, timeline: Timeline) -> None:
        self._corpus, self._timeline = corpus, timeline
        self._in_text = functools.cache(lambda text: traces.fingerprints(corpus.text(text)))

    def detections(self, member: Member) -> Iterator[Detection]:
        trace = self._corpus.traces[member.session]
        if not trace.quoted:
            return
        held, wrote = (set(map(key_of, paths)) for paths in (trace.held, trace.wrote))
        repeated = defaultdict(list)
        for key, shown in trace.quoted.items():
            memory, since_ms = self._corpus.fingerprints[key]
            is_prior = since_ms < member.started_ms and memory.path not in wrote
            can_count = is_prior and memory.admits(member.session, self._timeline)
            if can_count and not self._is_from_elsewhere(shown, memory.path):
                index = memory.index_text
                is_listed = index is not None and key in self._in_text(index)
                in_index = is_listed or shown.in_index or any(map(self._is_index, shown.files))
                repeated[memory.path].append((in_index, bool(shown.shell_files)))
        for path, found in repeated.items():
            in_indexes, by_shells = zip(*found, strict=True)
            yield Detection(path, path not in held, all(in_indexes), any(by_shells))

    def _is_from_elsewhere(self, shown: Shown, memory: int) -> bool:
        """The guard against false positives: the user, or some other file, had the same words."""

        def is_other(path: str) -> bool:
            return key_of(path) != memory and not self._is_index(path)

        by_shell = any(files and all(map(is_other, files)) for files in shown.shell_files)
        return shown.elsewhere or by_shell or any(map(is_other, shown.files))

    def _is_index(self, path: str) -> bool:
        subject = self._corpus.subjects.of(path)
        return subject is not None and subject.kind is Kind.MEMORY_INDEX
