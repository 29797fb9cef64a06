"""What changed in the set-up, and what did that do to the boot?"""

from collections.abc import Iterator

from gauged.advice import wording
from gauged.advice.applied import APPLIED
from gauged.advice.changes import Marker, markers
from gauged.core import words
from gauged.core.window import ms_of
from gauged.gauges import Gauge, Report, Section, Summary, View

_MEASURED_WITHIN_DAYS = 14
_SHOWN = 2


def _measure(view: View) -> list[Marker]:
    """The window's changes, and those applied shortly before it, which take time to measure."""
    wanted = view.scope.filter
    if wanted.session:
        return []
    longer = wanted.window.widened(_MEASURED_WITHIN_DAYS)
    has_applied = any(longer.holds(entry.at_ms) for entry in APPLIED.entries(view.stores.ledger))
    return [
        marker
        for marker in markers(view, longer if has_applied else wanted.window)
        if marker.source != "noticed" or wanted.window.holds(ms_of(marker.at))
        if marker.source == "noticed" or view.of_default_harness
        if marker.concerns(wanted.project)
    ]


def _line(marker: Marker) -> str:
    what = f"{words.short_day(marker.at)}, {wording.change(marker)}"
    return f"{what}. Start-up tokens: {wording.outcome(marker)}"


def _lines(report: Report) -> Iterator[Section]:
    applied = [marker for marker in report.figures["changes"] if marker.source != "noticed"]
    yield Section("Your change", [_line(marker) for marker in applied[-_SHOWN:]])


def _details(report: Report) -> Iterator[Section]:
    changes: list[Marker] = report.figures["changes"]
    if noticed := [marker for marker in changes if marker.source == "noticed"]:
        largest = max(noticed, key=lambda marker: abs(marker.predicted_tokens))
        among = f" It is the largest of {len(noticed):,} changes." * bool(noticed[1:])
        yield Section("Changed", [f"{_line(largest)}.{among}"])


GAUGE = Gauge(
    question="each change to the set-up, predicted and measured",
    position=310,
    summary=Summary("changes", _measure),
    lines=_lines,
    details=_details,
)
