"""What does curation cost? How much of each corpus is frontmatter."""

from collections import defaultdict
from fractions import Fraction

from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, median_of, share_of
from gauged.research.studies.notes import Lines, lines_of
from gauged.research.studies.population import Member

_METADATA = "Metadata lines per line of a note, by project (median)"


def measure_frontmatter(corpus: Corpus, members: list[Member]) -> Reading:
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
