"""A study's result, and where the studies stand, for a terminal."""

from collections.abc import Iterator
from datetime import timedelta

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, Heading, Labelled, Line, Paragraph, spaced
from gauged.core.words import count
from gauged.research.studies.measures import MEASURES
from gauged.research.studies.progress import PACE_DAYS, Progress, Status
from gauged.research.studies.result import Figure, Outcome, Result
from gauged.research.studies.wording import figures as say

_SHOWN_NAMES = 5
_SHOWN_CHANGES = 5
_LEAD = 10
_BAR_CELLS = 10
_STATUS_CHANGES = 3
STATUS_METHOD = (
    "Only sessions begun after a study's registration count toward its verdict. Dates carry on "
    f"your pace of the last {PACE_DAYS} days; ? means that there is none to go by."
)


def blocks(result: Result) -> list[Block]:
    return spaced(
        _heading(result),
        _measures(result),
        _strata(result),
        *(_detail(heading, rows) for heading, rows in result.details.items()),
        [block for outcome in result.predictions for block in _prediction(outcome)],
        [Paragraph(remark, hanging=2) for remark in _remarks(result)],
        _verdict(result),
        [Paragraph(_method(result), "dim")],
    )


def _heading(result: Result) -> list[Block]:
    number = int(result.measures["sessions"].value or 0)
    sessions = count(number, f"{say.modes(result.modes)}session")
    last_day = words.day(result.until - timedelta(milliseconds=1)) if result.until else None
    if result.registration:
        about = f"{sessions} begun since its registration on {words.day(result.since)}"
        about += f", up to {last_day}." if last_day else "."
    elif last_day and result.since:
        about = f"{sessions}, {words.day(result.since)} to {last_day}."
    else:
        about = f"{sessions}."
    if result.excluded:
        about += f" Left out: {say.excluded(result.excluded)}."
    return [Heading(f"{result.study}: {result.title}"), about]


def _measures(result: Result) -> list[Block]:
    published = result.published.figures if result.published else {}
    rows = [["Measure", "Count", "Yours", "95% interval", "Published" if published else ""]]
    for name, figure in result.measures.items():
        if figure.value is not None or not MEASURES[name].deconfounds:
            cells = [say.counts(figure), say.value(name, figure), say.interval(name, figure)]
            rows.append([say.label(name), *cells, published.get(name, "")])
    unmet = (floor for floor in result.floors if not floor.met)
    short = "; ".join(f"{say.label(f.measure)} {f.have:,} of {f.need:,}" for f in unmet)
    return [rows, Paragraph(f"Below the floor: {short}.", hanging=2)] if short else [rows]


def _strata(result: Result) -> list[Block]:
    """Left out where it would only repeat the measures."""
    if list(result.strata.values()) in ([], [result.measures]):
        return []
    rows = [["By mode", *result.strata]]
    for name in result.measures:
        figures = [stratum[name] for stratum in result.strata.values()]
        if any(figure.value or figure.out_of for figure in figures):
            rows.append([say.label(name), *(say.brief(name, figure) for figure in figures)])
    return [rows]


def _detail(heading: str, rows: dict[str, Figure]) -> list[Block]:
    shown = list(rows.items())[:_SHOWN_NAMES]
    named = [[f"  {words.memory_name(name)}", say.brief("", figure)] for name, figure in shown]
    return [Heading(heading), AlignedGrid(named, has_titles=False)]


def _prediction(outcome: Outcome) -> Iterator[Block]:
    yield Labelled(f"{outcome.id:<3} {say.OUTCOMES[outcome.passed]:<5} ", outcome.claim, _LEAD)
    test = f"{outcome.test}, given {outcome.given}" if outcome.given else outcome.test
    months = [
        f"{month.month} {say.OUTCOMES[month.passed]}: {_terms(month.figures)}"
        for month in outcome.months
        if month.passed is not None
    ]
    for line in (test, *(months or [_terms(outcome.figures)])):
        yield Paragraph(line, "dim", indent=_LEAD)


def _terms(figures: dict[str, Figure]) -> str:
    """A ratio is left out while one of its sides is unknown."""
    unknown = {name for name, figure in figures.items() if figure.value is None}
    return "; ".join(
        f"{name} = {say.whole(name, figure)}"
        for name, figure in figures.items()
        if " / " not in name or unknown.isdisjoint(name.split(" / "))
    )


def _remarks(result: Result) -> Iterator[str]:
    for name, constant in result.borrowed.items():
        yield f"{name} is borrowed, and no figure of yours: {constant.value}, {constant.source}."
    yield from result.cautions
    if result.uncovered:
        yield (
            f"{count(result.uncovered, 'session')} here could not count toward a verdict, for lack "
            "of a record of what was loaded at boot. Sessions after `gauged install` have one."
        )
    if result.changes:
        shown = result.changes[-_SHOWN_CHANGES:]
        latest = "; ".join(f"{words.day(one.at)}, {one.source}: {one.what}" for one in shown)
        which = f"The last {_SHOWN_CHANGES}: " if len(result.changes) > _SHOWN_CHANGES else ""
        times = count(len(result.changes), "time")
        yield f"Your set-up changed {times} in this window. {which}{latest}."
    if earlier := say.looks(result.looks):
        yield f"Earlier looks at this registration: {earlier}."
    if result.published and result.published.note:
        yield result.published.note
    if result.published and result.published.verdict:
        yield f"The published study ended as {result.published.verdict}."


def _verdict(result: Result) -> list[Block]:
    if not result.predictions:
        return [Line("Descriptive: no verdict.", "bold")]
    if result.verdict is None:
        return [say.verdict(None), "For progress toward one, run: gauged study status"]
    return [say.verdict(result.verdict), _meaning(result)]


def _meaning(result: Result) -> str:
    because = "; ".join(result.reasons)
    if result.verdict == "supported":
        meaning = "Every prediction that can be evaluated passes."
    elif result.verdict == "revised":
        unforeseen = "The study's own rule did not cover this outcome."
        rule = f"The rule foresaw it: {because}." if result.foreseen else unforeseen
        meaning = f"Failed: {', '.join(result.failed)}. {rule}"
    elif result.verdict == "instrument-insufficient":
        meaning = f"Because {because}. The figures are estimates, and decide nothing."
        meaning += " For progress, run: gauged study status"
    else:
        meaning = f"Because {because}."
    if result.looks and result.looks.verdicts:
        meaning += f" The study's result remains its first verdict: {result.looks.verdicts[0]}."
    return meaning


def _method(result: Result) -> str:
    evidence = result.evidence
    files = f"{count(evidence.files, 'archived file')} ({words.size(evidence.bytes)})"
    notes = f" and {count(evidence.notes, 'note')}" if evidence.notes else ""
    return (
        f"Run {result.run}, from {files}{notes}. Verdicts compare exact fractions; intervals are "
        "for display. ? is unknown, and n/a not evaluable."
    ) + (f" After {result.citation}." if result.citation else "")


def status_blocks(statuses: list[Status]) -> list[Block]:
    if not statuses:
        return [Line("No study is registered. To start them all, run: gauged study register")]
    return spaced(*map(_study, statuses), [Paragraph(STATUS_METHOD, "dim")])


def _study(status: Status) -> Iterator[Block]:
    yield Heading(f"{say.numbered(status.study, status.registration)}: {status.title}")
    yield f"Registered {words.day(status.registered_at)}. {_standing(status)}"
    if status.floors:
        yield AlignedGrid(list(map(_floor, status.floors)), [0, 2, 3], has_titles=False)
    if status.excluded:
        yield Paragraph(f"Left out: {say.excluded(status.excluded)}.", hanging=2)
    if status.state != "descriptive" and (looks := say.looks(status.looks)):
        yield Paragraph(f"Looks: {looks}.", hanging=2)
    for change in status.changes[-_STATUS_CHANGES:]:
        names = words.listing(list(map(words.path, change.names)), 3)
        what = f"{change.what} ({names})" if names else change.what
        yield Paragraph(f"Change {change.source} {words.day(change.at)}: {what}.", hanging=2)
    if earlier := len(status.changes[:-_STATUS_CHANGES]):
        yield Line(f"And {words.count(earlier, 'earlier change')}.")


def _standing(status: Status) -> str:
    name = status.study
    if status.state == "descriptive":
        return f"It has no verdict to wait for: gauged study run {name}"
    if status.state == "void":
        anew = f"gauged study register {name}"
        return f"Void: gauged measures it differently now. To start anew: {anew}"
    if status.state == "judged":
        return f"Judged: {status.verdict}."
    if status.state == "ready":
        return f"Ready to judge: gauged study run {name}"
    if status.projected is None:
        return "Accruing."
    if status.is_earliest:
        return f"Accruing until {words.day(status.projected)} at the earliest."
    return f"Accruing until about {words.day(status.projected)}."


def _floor(floor: Progress) -> list[str]:
    filled = _BAR_CELLS if floor.met else _BAR_CELLS * (floor.have or 0) // floor.need
    return [
        f"  {say.label(floor.measure):<24}",
        f"{words.number(floor.have)} of {floor.need:,}".rjust(len("1,000 of 100")),
        "#" * filled + "." * (_BAR_CELLS - filled),
        "met" if floor.met else words.day(floor.projected),
    ]
