"""Exports side by side, as Markdown or for a terminal. One by itself is a single column."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import asdict

from gauged.core.output import Block, Heading, Paragraph, spaced
from gauged.research.c34 import result as c34_result
from gauged.research.structs import copied
from gauged.research.studies import spec_file
from gauged.research.studies.result import Export, Figure, Shared
from gauged.research.studies.spec import Spec
from gauged.research.studies.wording import figures as say
from gauged.research.studies.wording import shipped

_HASH_CHARS = 12
_Cells = dict[tuple[str, ...], str]
"""One export's column, by row. The last part of a row's key is its label."""
_LEGEND = (
    "Shares come with their 95% Wilson intervals. ? is unknown, and n/a not evaluable. Results "
    "are never pooled: each is one person's history."
)


def in_full(exports: Mapping[str, Export]) -> list[Block]:
    """With intervals and each mode's own figures, which a terminal has no room for."""
    title, *paragraphs = _paragraphs(exports)
    return [Heading(title), _grid(exports, intervals=True), *paragraphs, _LEGEND]


def in_brief(exports: Mapping[str, Export]) -> list[Block]:
    title, *paragraphs = _paragraphs(exports)
    grid = _grid(exports, intervals=False)
    rows = [[cell.removeprefix("instrument-") for cell in row] for row in grid]
    return spaced([Heading(title)], [rows], [Paragraph(one, hanging=2) for one in paragraphs])


def _shipped(export: Export) -> Spec | None:
    """The wording comes from this copy of gauged, since an export has none."""
    found = spec_file.shipped().get(export.study)
    is_same = found and isinstance(export, Shared) and found.sha256 == export.spec_sha256
    return found.spec if found and is_same else None


def _paragraphs(exports: Mapping[str, Export]) -> Iterator[str]:
    first = next(iter(exports.values()))
    spec = _shipped(first)
    plain = shipped.wording(first.study, first.spec_sha256) if isinstance(first, Shared) else None
    yield f"{first.study}: {plain.question}" if plain else f"Study {first.study}"
    rules = {(getattr(one, "spec_sha256", None), one.analyser) for one in exports.values()}
    if len(rules) > 1:
        yield "These differ in spec or analyser, so they do not replicate each other exactly."
    if spec:
        yield from (f"{one.id}. {one.claim}: {one.test}" for one in spec.predictions)
        for name, constant in spec.borrowed.items():
            yield f"{name} is borrowed, and measured in none of these: {constant.value}."
        if spec.published and spec.published.note:
            yield spec.published.note
        yield f"After {spec.citation}."


def _grid(exports: Mapping[str, Export], *, intervals: bool) -> list[list[str]]:
    columns = [(name, _cells(one, intervals)) for name, one in exports.items()]
    spec = _shipped(next(iter(exports.values())))
    if spec and spec.published:
        published = {_row(name): figure for name, figure in spec.published.figures.items()}
        columns.append(("Published", published | {("verdict",): spec.published.verdict or ""}))
    rows: list[tuple[str, ...]] = []
    for _, cells in columns[: len(exports)]:
        # A row that only some have goes after the one that it follows there.
        place = 0
        for row in cells:
            if row not in rows:
                rows.insert(place, row)
            place = rows.index(row) + 1
    body = [[row[-1], *(cells.get(row, "") for _, cells in columns)] for row in rows]
    return [["", *(name for name, _ in columns)], *body]


def _row(measure: str, mode: str = "") -> tuple[str, ...]:
    return mode, measure, say.label(measure)


def _cells(export: Export, intervals: bool) -> _Cells:
    shown = say.whole if intervals else say.brief
    if not isinstance(export, Shared):
        return _c34_cells(export, shown)
    unforeseen = " (unforeseen)" if export.foreseen is False else ""
    cells: _Cells = {("verdict",): f"{export.verdict or 'none'}{unforeseen}"}
    cells["kind",] = "exploratory" if export.exploratory else "registered"
    cells["modes",] = say.modes(list(export.modes)).strip() or "all"
    cells |= {("prediction", name): say.OUTCOMES[p] for name, p in export.predictions.items()}
    cells |= {_row(name): shown(name, figure) for name, figure in export.measures.items()}
    for mode, figures in export.strata.items():
        if figures != export.measures and intervals:
            cells[mode, f"{mode} sessions by themselves:"] = ""
            known = {name: figure for name, figure in figures.items() if figure.value is not None}
            cells |= {_row(name, mode): shown(name, figure) for name, figure in known.items()}
    facts: dict[str, object] = {
        "days": export.days,
        "sessions left out": sum(export.excluded.values()),
        "changes to the set-up": sum(export.changes.values()),
    }
    if export.looks:
        facts["registration"] = export.registration
        facts["looks before the floors"] = export.looks.before_floor
        facts["exploratory looks"] = export.looks.exploratory
        facts["earlier verdicts"] = ", ".join(export.looks.verdicts) or "none"
    facts |= {
        "Claude Code": "-".join(export.claude_versions) or None,
        "gauged, analyser": f"{export.gauged_version}, {export.analyser}",
        "spec": export.spec_sha256[:_HASH_CHARS],
        "run": export.run,
    }
    return cells | _facts(facts)


def _c34_cells(export: c34_result.Shared, shown: Callable[[str, Figure], str]) -> _Cells:
    cells: _Cells = {("verdict",): export.verdict or "none"}
    cells |= {("prediction", name): say.OUTCOMES[p] for name, p in export.predictions.items()}
    cells |= _facts({"documents": export.documents, "questions": export.questions})
    for arm, figures in export.arms.items():
        for name, figure in asdict(figures).items():
            row = f"{arm} {arm.label}: {name.replace('_', ' ')}"
            if figure is not None:
                is_count = isinstance(figure, int)
                cells[row,] = f"{figure:,}" if is_count else shown(name, copied(Figure, figure))
    facts = {
        "questions written by": export.questions_by,
        "authoring tokens": export.authoring_tokens,
        "checks failed": sum(passed is False for passed in export.checks.values()),
        "models": ", ".join(export.models) or None,
        "Claude Code": ", ".join(export.claude_versions) or None,
        "gauged, analyser": f"{export.gauged_version}, {export.analyser}",
        "evidence": export.evidence_sha256[:_HASH_CHARS],
    }
    return cells | _facts(facts)


def _facts(facts: Mapping[str, object]) -> _Cells:
    texts = {name: f"{fact:,}" if isinstance(fact, int) else fact for name, fact in facts.items()}
    return {(name,): "?" if text is None else str(text) for name, text in texts.items()}
