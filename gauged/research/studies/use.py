"""Are skills, memories and notes used? The measures of C26, C26b, C27 and the census."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction

from gauged.core.items import last_part
from gauged.core.text import key_of
from gauged.harnesses.claude_code import listings
from gauged.research.stats.proportions import ratio
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, median_of, share_of
from gauged.research.studies.notes import Lines, lines_of
from gauged.research.studies.population import Member, Timeline
from gauged.research.studies.traces import Opened, Trace

_TOP = 5
_CHARS_PER_TOKEN = 4
_WASTED = "Never used, and listed at the greatest cost (tokens in all)"
_RICH_ANCHORS = 3
_SPARSE_ANCHORS = 1
_METADATA = "Metadata lines per line of a note, by project (median)"


class Catalog:
    """The skills that some sessions are known to have been offered."""

    def __init__(self, traces: list[Trace]) -> None:
        self.listings = Counter(trace.listing for trace in traces if trace.listing is not None)
        self.listed = {name for listing in self.listings for name, _ in listing}
        on_disk = {trace.on_disk for trace in traces}
        self.union = dict(sorted(frozenset().union(*self.listings, *on_disk)))
        """Every skill that was listed or on disk, with the length of its longest listing line."""
        short = Counter(map(last_part, self.union))
        self._full = {last: name for name in self.union if short[last := last_part(name)] == 1}

    def resolved(self, names: Iterable[str]) -> Counter[str]:
        """A plugin's skill can be called without the plugin's name. Frozen: see `measures.py`."""
        return Counter(n if n in self.union else self._full.get(n, n) for n in names)


def measure_catalog(corpus: Corpus, members: list[Member]) -> Reading:
    traces = [corpus.traces[member.session] for member in members]
    catalog = Catalog(traces)
    calls = catalog.resolved(name for trace in traces for name in trace.invoked)
    typed = catalog.resolved(name for trace in traces for name in trace.typed)
    matched = Counter({name: count for name, count in calls.items() if name in catalog.union})
    unlisted = len(traces) - catalog.listings.total()
    carried = Counter({name: chars * unlisted for name, chars in catalog.union.items()})
    for listing, sessions in catalog.listings.items():
        carried.update({name: chars * sessions for name, chars in listing})

    def unused(used: Counter[str]) -> Fraction | None:
        return ratio(sum(n for name, n in carried.items() if name not in used), carried.total())

    tokens = ratio(carried.total(), _CHARS_PER_TOKEN * len(traces))
    values: Values = {
        "skills": len(catalog.union),
        "listed_skills": len(catalog.listed),
        "skills_invoked": len(matched),
        "sessions_without_listing": unlisted,
        "ever_invoked": share_of(name in calls for name in catalog.union),
        "ever_invoked_or_typed": share_of(n in calls or n in typed for n in catalog.union),
        "ever_invoked_listed": share_of(name in calls for name in catalog.listed),
        "top_five": _top(matched),
        "top_five_all_calls": _top(calls),
        "quiet": share_of(not trace.invoked for trace in traces),
        "quiet_untyped": share_of(not (trace.invoked or trace.typed) for trace in traces),
        "unused_tokens": unused(calls),
        "unused_tokens_untyped": unused(calls + typed),
        "listing_tokens": tokens if catalog.listings or catalog.union else None,
    }
    used = calls + typed
    wasted = {name: n // _CHARS_PER_TOKEN for name, n in carried.items() if name not in used}
    details = {"Invoked most (calls)": calls, "Typed most (times)": typed}
    return Reading(values, {**details, _WASTED: wasted})


def _top(calls: Counter[str]) -> Share:
    return Share(sum(count for _, count in calls.most_common(_TOP)), calls.total())


def measure_tiers(corpus: Corpus, members: list[Member]) -> Reading:
    """Are memories and skills (tier 1) used more than workspace notes (tier 2)?"""
    frozen = _rates(corpus, members, with_writers=True)
    finer = _rates(corpus, members, with_writers=False)
    t1, t2 = frozen["t1"], frozen["t2"]
    values: Values = {"t1_objects": t1.out_of, "t2_objects": t2.out_of, **frozen}
    values |= {f"{name}_without_writers": share for name, share in finer.items()}
    read = Counter[str]()
    for trace in (corpus.traces[member.session] for member in members):
        read.update({opened.path for opened in trace.reads} - trace.wrote)
    return Reading(values, {"Markdown read most without being changed (sessions)": read})


def _rates(corpus: Corpus, members: list[Member], *, with_writers: bool) -> dict[str, Share]:
    """Without writers, a session that changed a file is left out of both sides of its rate."""
    timeline, traces = Timeline(members), [corpus.traces[member.session] for member in members]
    writers: dict[int, set[int]] = defaultdict(set)
    reads: list[Opened] = []
    for member, trace in zip(members, traces, strict=True):
        changed = () if with_writers else trace.wrote
        reads += [opened for opened in trace.reads if opened.path not in changed]
        for path in changed:
            writers[key_of(path)].add(member.session)
    read, catalog = {key_of(opened.path) for opened in reads}, Catalog(traces)
    used = catalog.resolved(name for trace in traces for name in trace.invoked)
    used += catalog.resolved(filter(None, (listings.skill_at(opened.path) for opened in reads)))
    skills = [name in used for name in catalog.union]

    def could_be_read(path: int, scope: int, created_ms: int | None) -> bool:
        return created_ms is not None and timeline.later(scope, created_ms, writers[path]) != 0

    frozen = corpus.manifest
    dated = [m for m in frozen.memories if could_be_read(m.path, m.folder, m.created_ms)]
    memories = [memory.path in read for memory in dated]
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


def measure_frontmatter(corpus: Corpus, members: list[Member]) -> Reading:
    """What does curation cost? How much of each corpus is frontmatter."""
    scopes = {scope for member in members for scope in member.scopes}
    memories = [
        lines_of(corpus.text(memory.text))
        for memory in corpus.manifest.memories
        if memory.folder in scopes and memory.text is not None
    ]
    workspaces = defaultdict(list)
    for note in corpus.manifest.notes:
        if note.project in scopes:
            workspaces[note.project].append(Lines(note.metadata_lines, note.body_lines))
    notes = [lines for some in workspaces.values() for lines in some]
    named = {corpus.projects.get(project, "?"): some for project, some in workspaces.items()}
    details: dict[str, Values] = {
        "Notes with frontmatter, by project": {n: _frontmatter(some) for n, some in named.items()},
        _METADATA: {name: _metadata(some) for name, some in named.items()},
    }
    return Reading(_of("memory", memories) | _of("notes", notes), details)


def _of(name: str, files: list[Lines]) -> Values:
    return {f"{name}_frontmatter": _frontmatter(files), f"{name}_metadata": _metadata(files)}


def _frontmatter(files: list[Lines]) -> Share:
    return share_of(lines.metadata is not None for lines in files)


def _metadata(files: list[Lines]) -> Fraction | None:
    return median_of(Fraction(lines.metadata or 0, lines.body) for lines in files if lines.body)
