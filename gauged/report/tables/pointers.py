from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.pointers import FormRow, Pointers, pointers
from gauged.report.tables import Asked

_METHOD = (
    "Each index line counts once for each session that was given it, in the wording that it was "
    "given. It was followed if the session then opened its file, other than to edit it. Rates have "
    "95% Wilson intervals and differences Newcombe's, in points. Both treat the counts as "
    "independent, so they are too narrow where a few lines make up most of them. Forms are told "
    "by English words. These are observations: lines differ in subject as well as in form, and "
    "the published effects differ by model."
)


def table(asked: Asked) -> Table:
    found = pointers(asked.view)
    columns = [
        Column("mode", lambda row: row.mode),
        Column("model", lambda row: _model(row.model)),
        Column("form", lambda row: row.form),
        Column("followed", lambda row: words.fraction(row.followed), right=True),
        Column("rate (95%)", _rate, right=True),
    ]
    extra = {
        "comparisons": found.comparisons,
        "lines": found.lines,
        "unrecorded_sessions": found.unrecorded_sessions,
    }
    empty = "No session is known to have been given a memory index."
    remarks = list(_remarks(found))
    return Table(found.rows, columns, _METHOD, remarks + [""] * bool(remarks), extra, empty=empty)


def _model(model: str | None) -> str:
    return (model or words.UNKNOWN).removeprefix("claude-")


def _rate(row: FormRow) -> str:
    rate = row.followed
    if rate.low is None or rate.high is None:
        return words.UNKNOWN
    digits = 1 if rate.high < 0.1 else 0
    return f"{rate.value:.{digits}%} ({100 * rate.low:.{digits}f}-{100 * rate.high:.{digits}f})"


def _remarks(found: Pointers) -> Iterator[str]:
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
