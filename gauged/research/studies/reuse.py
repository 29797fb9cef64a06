"""Does a memory's wording return without a Read? The measures of C28b."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.research.studies import passages
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, share_of
from gauged.research.studies.passages import Shown
from gauged.research.studies.population import Member, Timeline


class Detection(NamedTuple):
    """A session repeated a memory's words. There is one for each file and session."""

    path: int
    is_push: bool
    in_index: bool
    """All that was repeated also stands in the index."""
    by_shell: bool


def measure_reuse(corpus: Corpus, members: list[Member]) -> Reading:
    timeline = Timeline(members)
    detector = _Detector(corpus, timeline)
    detections = [one for member in members for one in detector.detections(member)]
    pushes = [one for one in detections if one.is_push]
    untagged = [one for one in pushes if not (one.in_index or one.by_shell)]
    pushed, pushed_untagged = ({one.path for one in some} for some in (pushes, untagged))
    distinctive = {one.memory.path for one in corpus.fingerprints.values()}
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
        self._in_text = functools.cache(lambda text: passages.fingerprints(corpus.text(text)))

    def detections(self, member: Member) -> Iterator[Detection]:
        trace = self._corpus.traces[member.session]
        if not trace.quoted:
            return
        held, wrote = (set(map(key_of, paths)) for paths in (trace.held, trace.wrote))
        repeated = defaultdict(list)
        for key, shown in trace.quoted.items():
            memory, since_ms = self._corpus.fingerprints[key]
            if (
                since_ms < member.started_ms
                and memory.admits(member.session, self._timeline)
                and memory.path not in wrote
                and not self._is_from_elsewhere(shown, memory.path)
            ):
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
