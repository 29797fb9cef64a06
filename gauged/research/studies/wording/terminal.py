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
from gauged.research.studies.wording import meaning, shipped

_SHOWN_NAMES = 5
_SHOWN_CHANGES = 3
_LEAD = 10
_BAR_CELLS = 10
_STATUS_CHANGES = 3
STATUS_METHOD = (
    "A study collects by itself as you work, and gives a verdict once every bar is full. Only "
    "sessions begun after it was registered count. Dates carry on your pace of the last "
    f"{PACE_DAYS} days; ? means that there is none to go by. To look at all your history now: "
    "gauged study run NAME --exploratory"
)


def blocks(result: Result) -> list[Block]:
    plain = shipped.wording(result.study, result.spec_sha256)
    remarks = map(shipped.in_plain_terms, _remarks(result)) if plain else _remarks(result)
    figures = spaced(
        _measures(result),
        _strata(result),
        *(_detail(heading, rows) for heading, rows in result.details.items()),
        [block for outcome in result.predictions for block in _prediction(outcome, plain)],
        [Paragraph(remark, hanging=2) for remark in remarks],
    )
    return spaced(
        _heading(result),
        figures if result.measures["sessions"].value or result.strata else [],
        [Paragraph(_method(result), "dim")],
        _verdict(result),
        meaning.blocks(result),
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
    question = shipped.question(result.study, result.spec_sha256, result.title)
    return [Heading(f"{result.study}: {question}"), about]


def _measures(result: Result) -> list[Block]:
    published = result.published.figures if result.published else {}
    rows = [["Measure", "Count", "Yours", "95% interval", "Published" if published else ""]]
    for name, figure in result.measures.items():
        if figure.value is not None or not MEASURES[name].deconfounds:
            cells = [say.counts(figure), say.value(name, figure), say.interval(name, figure)]
            rows.append([say.label(name), *cells, published.get(name, "")])
    return [rows]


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


def _prediction(outcome: Outcome, plain: shipped.Wording | None) -> Iterator[Block]:
    """A user's own spec is shown in its own terms: the test, and the measures by name."""
    claim = plain.claims[outcome.id] if plain else outcome.claim
    yield Labelled(f"{outcome.id:<3} {say.OUTCOMES[outcome.passed]:<5} ", claim, _LEAD)
    terms = _terms_in_words if plain else _terms
    lines = [
        f"{month.month} {say.OUTCOMES[month.passed]}: {terms(month.figures)}"
        for month in outcome.months
        if month.passed is not None
    ] or [terms(outcome.figures)]
    if not plain:
        lines.insert(0, f"{outcome.test}, given {outcome.given}" if outcome.given else outcome.test)
    for line in filter(None, lines):
        yield Paragraph(line, "dim", indent=_LEAD)


def _terms(figures: dict[str, Figure]) -> str:
    """A ratio is left out while one of its sides is unknown."""
    unknown = {name for name, figure in figures.items() if figure.value is None}
    return "; ".join(
        f"{name} = {say.whole(name, figure)}"
        for name, figure in figures.items()
        if " / " not in name or unknown.isdisjoint(name.split(" / "))
    )


def _terms_in_words(figures: dict[str, Figure]) -> str:
    def label(name: str) -> str:
        return say.label(name) if name in MEASURES else "the borrowed figure"

    return "; ".join(
        f"{' / '.join(map(label, name.split(' / ')))}: {say.whole(name, figure)}"
        for name, figure in figures.items()
        if figure.value is not None
    )


def _remarks(result: Result) -> Iterator[str]:
    for name, constant in result.borrowed.items():
        yield f"Borrowed, and no figure of yours: {name} = {constant.value}, {constant.source}."
    yield from result.cautions
    if result.uncovered:
        yield (
            f"{count(result.uncovered, 'session')} here could not count toward a verdict, for lack "
            "of a record of what was loaded at the start. Sessions after `gauged install` have one."
        )
    if result.changes:
        shown = result.changes[-_SHOWN_CHANGES:]
        latest = "; ".join(f"{words.day(one.at)}, {one.source}: {one.what}" for one in shown)
        which = f"The last {_SHOWN_CHANGES}: " if len(result.changes) > _SHOWN_CHANGES else ""
        times = count(len(result.changes), "time")
        yield f"Your set-up changed {times} in this window. {which}{latest}."
    if earlier := say.looks(result.looks):
        yield f"Earlier runs of this study: {earlier}."
    if result.published and result.published.note:
        yield result.published.note
    if result.published and result.published.verdict:
        yield f"The published study ended as {say.explained(result.published.verdict)}."


def _verdict(result: Result) -> list[Block]:
    if not result.predictions:
        return [Line("Descriptive: no verdict.", "bold")]
    if result.verdict in ("refuted", "revised") and result.reasons:
        rule = f"By the study's rule: {'; '.join(result.reasons)}."
        return [say.verdict(result.verdict), Paragraph(rule, "dim")]
    return [say.verdict(result.verdict)]


def _method(result: Result) -> str:
    evidence = result.evidence
    files = f"{count(evidence.files, 'archived file')} ({words.size(evidence.bytes)})"
    notes = f" and {count(evidence.notes, 'note')}" if evidence.notes else ""
    return (
        f"Run {result.run}, from {files}{notes}. Verdicts compare exact fractions; intervals are "
        "for display. ? is unknown, and n/a could not be tested."
    ) + (f" After {result.citation}." if result.citation else "")


def status_blocks(statuses: list[Status]) -> list[Block]:
    if not statuses:
        return [Line("No study is registered. To start them all, run: gauged study register")]
    return spaced(*map(_study, statuses), [Paragraph(STATUS_METHOD, "dim")])


def _study(status: Status) -> Iterator[Block]:
    question = shipped.question(status.study, status.spec_sha256, status.title)
    yield Heading(f"{say.numbered(status.study, status.registration)}: {question}")
    yield f"Registered {words.day(status.registered_at)}. {_standing(status)}"
    if status.floors:
        yield AlignedGrid(list(map(_floor, status.floors)), [0, 2, 3], has_titles=False)
    # The closing lines say once, for every study, that earlier sessions do not count.
    if left_out := {why: n for why, n in status.excluded.items() if why != "before_registration"}:
        yield Paragraph(f"Left out: {say.excluded(left_out)}.", hanging=2)
    if status.state != "descriptive" and (looks := say.looks(status.looks)):
        yield Paragraph(f"Runs so far: {looks}.", hanging=2)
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
        return f"Stopped: gauged measures it differently now. To start anew: {anew}"
    if status.verdict:
        return f"Verdict: {say.explained(status.verdict)}."
    if status.state == "ready":
        return f"Ready to judge: gauged study run {name}"
    if status.projected is None:
        return "Collecting."
    if status.is_earliest:
        return f"Collecting until {words.day(status.projected)} at the earliest."
    return f"Collecting until about {words.day(status.projected)}."


def _floor(floor: Progress) -> list[str]:
    filled = _BAR_CELLS if floor.met else _BAR_CELLS * (floor.have or 0) // floor.need
    return [
        f"  {say.label(floor.measure):<24}",
        f"{words.number(floor.have)} of {floor.need:,}".rjust(len("1,000 of 100")),
        "#" * filled + "." * (_BAR_CELLS - filled),
        "met" if floor.met else words.day(floor.projected),
    ]
