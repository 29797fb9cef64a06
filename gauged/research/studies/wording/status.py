"""Where the studies stand, for a terminal."""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, Heading, Line, Paragraph, spaced
from gauged.research.studies.floors import PACE_DAYS, Progress
from gauged.research.studies.status import Status
from gauged.research.studies.wording import figures as say

_BAR_CELLS = 10
_STATUS_CHANGES = 3
STATUS_METHOD = (
    "Only sessions begun after a study's registration count toward its verdict. Dates carry on "
    f"your pace of the last {PACE_DAYS} days; ? means that there is none to go by."
)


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
