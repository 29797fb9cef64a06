"""Where the studies stand, for a terminal."""

from collections.abc import Iterator

from gauged.core import words
from gauged.report.terminal import Page
from gauged.research.studies.floors import PACE_DAYS, Progress
from gauged.research.studies.status import Status
from gauged.research.studies.wording import figures as say

_BAR_CELLS = 10
_SHOWN_CHANGES = 3
METHOD = (
    "Only sessions begun after a study's registration count toward its verdict. Dates carry on "
    f"your pace of the last {PACE_DAYS} days; ? means that there is none to go by."
)


def as_text(statuses: list[Status], page: Page) -> str:
    if not statuses:
        return "No study is registered. To start them all, run: gauged study register"
    blocks = ["\n".join(_lines(status, page)) for status in statuses]
    return "\n\n".join([*blocks, "\n".join(map(page.dim, page.wrap(METHOD)))])


def _lines(status: Status, page: Page) -> Iterator[str]:
    name = status.study + f"@{status.registration}" * (status.registration > 1)
    yield from map(page.bold, page.wrap(f"{name}: {status.title}"))
    yield from page.wrap(f"Registered {words.day(status.registered_at)}. {_standing(status)}")
    if status.floors:
        rows = [[""] * 4, *map(_floor, status.floors)]
        yield from page.grid(rows, [False, True, False, False])[1:]
    if status.excluded:
        yield from page.wrap(f"Left out: {say.excluded(status.excluded)}.", 2)
    if looks := say.looks(status.looks) * (status.state != "descriptive"):
        yield from page.wrap(f"Looks: {looks}.", 2)
    for change in status.changes[-_SHOWN_CHANGES:]:
        names = f" ({words.listing(list(map(words.path, change.names)), 3)})" * bool(change.names)
        yield from page.wrap(
            f"Change {change.source} {words.day(change.at)}: {change.what}{names}.", 2
        )
    if earlier := len(status.changes[:-_SHOWN_CHANGES]):
        yield f"And {words.count(earlier, 'earlier change')}."


def _standing(status: Status) -> str:
    name = status.study
    if status.state == "descriptive":
        return f"It has no verdict to wait for: gauged study run {name}"
    if status.state == "void":
        return (
            f"Void: gauged measures it differently now. To start anew: gauged study register {name}"
        )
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
