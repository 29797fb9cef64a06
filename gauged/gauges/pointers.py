"""How often was a line of the memory index followed, by its form and by model?"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from gauged.core import words
from gauged.core.intervals import margin_label, newcombe, superiority
from gauged.core.privacy import Model
from gauged.core.rates import Rate, rate
from gauged.gauges import Column, Gauge, Own, Table, Topic, View
from gauged.gauges.measures.pointer_forms import Form, GivenLines, Line, LineUse

ALL_MODELS = "all"


class Comparison(Struct):
    """The follow rate of `form` minus that of `against`, with its 95% Newcombe interval."""

    mode: Own
    model: Model | None
    form: Form
    against: Form
    difference: float
    low: float
    high: float
    superior: bool
    margin: Own


class FormRow(Struct):
    mode: Own
    model: Model | None
    form: Form
    lines: int
    """Different lines."""
    followed: Rate
    """Out of the times that a session was given a line of this form."""
    reconstructed: int
    """How many of those times are known only from a snapshot."""
    without_target: int
    """Further times, in which the line's file could not be told."""
    against: Form | None = None
    """The first form that has a rate in this mode and model. The rest is as in `Comparison`."""
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    superior: bool | None = None
    margin: Own | None = None


class LineRow(Struct):
    mode: Own
    folder: str
    line: str
    form: Form
    target: str | None
    given: int
    followed: int | None


class _Extra(Struct):
    comparisons: list[Comparison]
    lines: list[LineRow]
    unrecorded_sessions: int
    """Sessions that may have been given an index of which there is no record."""


def _measure(view: View) -> Table:
    given = GivenLines(view)
    uses = Counter(use for session in given.indexes for use in given.uses(session))
    groups: dict[tuple[str, str | None], Counter[LineUse]] = defaultdict(Counter)
    for use, times in uses.items():
        groups[use.mode, use.model][use] = times
    for mode, models in Counter(mode for mode, _ in groups).items():
        if models > 1:
            groups[mode, ALL_MODELS] = Counter({u: n for u, n in uses.items() if u.mode == mode})
    every_row, found = [], _Extra([], _line_rows(uses), given.unrecorded_sessions)
    for mode, model in sorted(groups, key=lambda key: (key[0], key[1] == ALL_MODELS, key[1] or "")):
        rows = list(_form_rows(mode, model, groups[mode, model]))
        every_row += rows
        found.comparisons += _compare(rows)
    remarks = list(_remarks(found))
    empty = "No session is known to have been given a memory index."
    if view.harness.memory.is_kept_by_harness:
        empty = f"{view.harness.title}'s memory summary has no lines that point to files."
    return Table(every_row, remarks=remarks, extra=found, empty=empty)


def _form_rows(mode: str, model: str | None, uses: Counter[LineUse]) -> Iterator[FormRow]:
    for form in Form:
        own = {use: times for use, times in uses.items() if use.line.form is form}
        aimed = {use: times for use, times in own.items() if use.line.target}
        if own:
            given, lines = sum(aimed.values()), {(use.folder, use.line.text) for use in own}
            followed = rate(sum(n for use, n in aimed.items() if use.is_followed), given)
            reconstructed = sum(n for use, n in aimed.items() if use.is_reconstructed)
            without_target = sum(own.values()) - given
            yield FormRow(mode, model, form, len(lines), followed, reconstructed, without_target)


def _compare(rows: list[FormRow]) -> Iterator[Comparison]:
    """Every pair of forms. Each row is also given its comparison with the first."""
    measured = [row for row in rows if row.followed.out_of]
    for base, row in itertools.combinations(measured, 2):
        ours, theirs = row.followed, base.followed
        gap = newcombe(ours.hits, ours.out_of, theirs.hits, theirs.out_of)
        rounded = round(gap.value, 6), round(gap.low, 6), round(gap.high, 6)
        verdict = superiority(gap.low), margin_label(gap.low, gap.high)
        found = Comparison(row.mode, row.model, row.form, base.form, *rounded, *verdict)
        if base is measured[0]:
            for name in found.__struct_fields__:
                setattr(row, name, getattr(found, name))
        yield found


def _line_rows(uses: Counter[LineUse]) -> list[LineRow]:
    rows: dict[tuple[str, str, Line], LineRow] = {}
    for use, times in uses.items():
        line = use.line
        blank = LineRow(use.mode, use.folder, line.text, line.form, line.target, 0, None)
        row = rows.setdefault((use.mode, use.folder, line), blank)
        row.given += times
        if line.target:
            row.followed = (row.followed or 0) + times * use.is_followed
    return sorted(rows.values(), key=lambda row: (row.mode, row.folder, row.line, row.target or ""))


def _model(model: str | None) -> str:
    return (model or words.UNKNOWN).removeprefix("claude-")


def _rate(row: FormRow) -> str:
    rate = row.followed
    if rate.low is None or rate.high is None:
        return words.UNKNOWN
    digits = 1 if rate.high < 0.1 else 0
    return f"{rate.value:.{digits}%} ({100 * rate.low:.{digits}f}-{100 * rate.high:.{digits}f})"


def _remarks(found: _Extra) -> Iterator[str]:
    group = None
    for gap in found.comparisons:
        if group != (gap.mode, gap.model):
            group = gap.mode, gap.model
            yield f"Differences, {gap.mode}, {_model(gap.model)}, and the 10-point margin:"
        value, low, high = (f"{100 * one:+.1f}" for one in (gap.difference, gap.low, gap.high))
        yield f"  {gap.form} - {gap.against}: {value} ({low} to {high}), {gap.margin}"
    if aimless := len({(row.folder, row.line) for row in found.lines if row.target is None}):
        yield f"Not measured, because they point to no known file: {words.count(aimless, 'line')}."
    if found.unrecorded_sessions:
        sessions = words.count(found.unrecorded_sessions, "session")
        yield f"Left out, because their index is not on record: {sessions}."


GAUGE = Gauge(
    title="Index lines followed",
    topic=Topic.MEMORY,
    question="how often a line of MEMORY.md led the agent to its file",
    position=160,
    measure=_measure,
    columns=[
        Column("mode", lambda row: row.mode),
        Column("model", lambda row: _model(row.model)),
        Column("form", lambda row: row.form),
        Column(
            "followed",
            lambda row: words.fraction(row.followed),
            right=True,
            value=lambda row: row.followed.hits,
        ),
        Column("rate (95%)", _rate, right=True, value=lambda row: row.followed.value),
    ],
    method=(
        "Each index line counts once for each session that was given it, in the wording that it "
        "was given. It was followed if the session then opened its file, other than to edit it. "
        "Rates have 95% Wilson intervals and differences Newcombe's, in points. Both treat the "
        "counts as independent, so they are too narrow where a few lines make up most of them. "
        "Forms are told by English words. These are observations: lines differ in subject as well"
        " as in form, and the published effects differ by model."
    ),
    is_in_html_report=False,
)
