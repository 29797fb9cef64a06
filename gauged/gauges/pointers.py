"""How often was a line of the memory index followed, by its form and by model?"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from gauged.core.intervals import newcombe
from gauged.core.margins import margin_label, superiority
from gauged.core.rates import Rate, rate
from gauged.gauges.pointer_forms import Form, Line
from gauged.gauges.pointer_uses import GivenLines, LineUse
from gauged.index.queries.view import View

ALL_MODELS = "all"


class Comparison(Struct):
    """The follow rate of `form` minus that of `against`, with its 95% Newcombe interval."""

    mode: str
    model: str | None
    form: Form
    against: Form
    difference: float
    low: float
    high: float
    superior: bool
    margin: str


class FormRow(Struct):
    mode: str
    model: str | None
    form: Form
    lines: int
    """Different lines."""
    followed: Rate
    """Of the times that a session was given such a line."""
    reconstructed: int
    """Of those times, the ones known from a snapshot and not from the transcript."""
    without_target: int
    """Further times, in which the line's file could not be told."""
    against: Form | None = None
    """The first form that has a rate in this mode and model. The rest is as in `Comparison`."""
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    superior: bool | None = None
    margin: str | None = None


class LineRow(Struct):
    mode: str
    folder: str
    line: str
    form: Form
    target: str | None
    given: int
    followed: int | None


class Pointers(Struct):
    rows: list[FormRow]
    comparisons: list[Comparison]
    lines: list[LineRow]
    unrecorded_sessions: int
    """Those that may have been given an index of which there is no record."""


def pointers(view: View) -> Pointers:
    given = GivenLines(view)
    uses = Counter(use for session in given.indexes for use in given.uses(session))
    groups: dict[tuple[str, str | None], Counter[LineUse]] = defaultdict(Counter)
    for use, times in uses.items():
        groups[use.mode, use.model][use] = times
    for mode, models in Counter(mode for mode, _ in groups).items():
        if models > 1:
            groups[mode, ALL_MODELS] = Counter({u: n for u, n in uses.items() if u.mode == mode})
    found = Pointers([], [], _line_rows(uses), given.unrecorded_sessions)
    for mode, model in sorted(groups, key=lambda key: (key[0], key[1] == ALL_MODELS, key[1] or "")):
        rows = list(_form_rows(mode, model, groups[mode, model]))
        found.rows += rows
        found.comparisons += _compare(rows)
    return found


def _form_rows(mode: str, model: str | None, uses: Counter[LineUse]) -> Iterator[FormRow]:
    for form in Form:
        own = {use: times for use, times in uses.items() if use.line.form is form}
        aimed = {use: times for use, times in own.items() if use.line.target}
        if own:
            yield FormRow(
                mode=mode,
                model=model,
                form=form,
                lines=len({(use.folder, use.line.text) for use in own}),
                followed=rate(
                    sum(n for u, n in aimed.items() if u.is_followed), sum(aimed.values())
                ),
                reconstructed=sum(n for use, n in aimed.items() if use.is_reconstructed),
                without_target=sum(own.values()) - sum(aimed.values()),
            )


def _compare(rows: list[FormRow]) -> Iterator[Comparison]:
    """Every pair of forms. Each row is also given its comparison with the first."""
    measured = [row for row in rows if row.followed.out_of]
    for base, row in itertools.combinations(measured, 2):
        ours, theirs = row.followed, base.followed
        gap = newcombe(ours.hits, ours.out_of, theirs.hits, theirs.out_of)
        found = Comparison(
            mode=row.mode,
            model=row.model,
            form=row.form,
            against=base.form,
            difference=round(gap.value, 6),
            low=round(gap.low, 6),
            high=round(gap.high, 6),
            superior=superiority(gap.low),
            margin=margin_label(gap.low, gap.high),
        )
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
