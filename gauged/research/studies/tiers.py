"""C26 and C26b: are memories and skills (tier 1) used more than workspace notes (tier 2)?"""

from collections import Counter, defaultdict

from gauged.core.text import key_of
from gauged.harnesses.claude_code import listings
from gauged.research.studies.catalog import Catalog
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, share_of
from gauged.research.studies.population import Member, Timeline
from gauged.research.studies.traces import Opened, Trace

_RICH_ANCHORS = 3
_SPARSE_ANCHORS = 1


def measure_tiers(corpus: Corpus, members: list[Member]) -> Reading:
    traces = {member.session: corpus.traces[member.session] for member in members}
    timeline = Timeline(members)
    frozen = _rates(corpus, timeline, traces, with_writers=True)
    finer = _rates(corpus, timeline, traces, with_writers=False)
    t1, t2 = frozen["t1"], frozen["t2"]
    values: Values = {"t1_objects": t1.out_of, "t2_objects": t2.out_of, **frozen}
    values |= {f"{name}_without_writers": share for name, share in finer.items()}
    read = Counter[str]()
    for trace in traces.values():
        read.update({opened.path for opened in trace.reads} - trace.wrote)
    return Reading(values, {"Markdown read most without being changed (sessions)": read})


def _rates(
    corpus: Corpus, timeline: Timeline, traces: dict[int, Trace], *, with_writers: bool
) -> dict[str, Share]:
    """Without writers, a session that changed a file is left out of both sides of its rate."""
    writers: dict[int, set[int]] = defaultdict(set)
    for session, trace in () if with_writers else traces.items():
        for path in trace.wrote:
            writers[key_of(path)].add(session)
    reads: list[Opened] = []
    for trace in traces.values():
        reads += [one for one in trace.reads if with_writers or one.path not in trace.wrote]
    read = {key_of(opened.path) for opened in reads}
    catalog = Catalog(list(traces.values()))
    used = catalog.resolved(name for trace in traces.values() for name in trace.invoked)
    used += catalog.resolved(filter(None, (listings.skill_at(opened.path) for opened in reads)))
    skills = [name in used for name in catalog.union]

    def could_be_read(path: int, scope: int, created_ms: int | None) -> bool:
        return created_ms is not None and timeline.later(scope, created_ms, writers[path]) != 0

    frozen = corpus.manifest
    memories = [
        m.path in read for m in frozen.memories if could_be_read(m.path, m.folder, m.created_ms)
    ]
    notes = [n for n in frozen.notes if could_be_read(n.path, n.project, n.created_ms)]
    on_disk = {note.path for note in frozen.notes}
    markdown = [opened for opened in reads if not corpus.subjects.of(opened.path)]
    return {
        "t1": share_of(memories + skills),
        "t1_memories": share_of(memories),
        "t1_skills": share_of(skills),
        "t2": share_of(note.path in read for note in notes),
        "rich": share_of(note.path in read for note in notes if note.anchors >= _RICH_ANCHORS),
        "sparse": share_of(note.path in read for note in notes if note.anchors <= _SPARSE_ANCHORS),
        "mediated": share_of(o.is_mediated for o in reads if key_of(o.path) in on_disk),
        "mediated_anywhere": share_of(opened.is_mediated for opened in markdown),
    }
