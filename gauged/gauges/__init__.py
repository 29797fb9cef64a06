"""One file per question. Each exports a `GAUGE`, and is found by its file name.

`gauged show`, the report, the dashboard and the metrics all go through these values.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.output import Column, Section, Table
from gauged.core.privacy import Fields, Own
from gauged.gauges.measures.selection import Selection
from gauged.harnesses.protocol import Harness
from gauged.index.queries.corpus import Corpus
from gauged.index.queries.view import View

# What a gauge's file needs, from one place.
__all__ = ["Column", "Fields", "Finding", "Gauge", "Metric", "Own", "Section", "Table", "View"]
__all__ += ["Report", "Summary", "Topic"]


class Topic(Enum):
    """The user's questions, by which the help and the dashboard arrange the tables."""

    COST = "Cost", "Where did the money go?"
    STARTUP = "Start-up", "What is loaded before I type?"
    INSTRUCTIONS = "Instructions", "Are my instructions followed?"
    MEMORY = "Memory", "What does memory give back?"
    SESSIONS = "Sessions", "What happened in a session?"

    def __init__(self, label: str, question: str) -> None:
        self.label, self.question = label, question


@dataclass
class Report:
    """All that the report says, already redacted if that was asked for."""

    demo: bool
    generated_at: datetime
    selection: Selection
    figures: dict[str, Any]
    """What each `Summary` measured, by its field."""
    previous: dict[str, Any]
    """The fields that they gave for the period before. Empty if nothing happened then."""
    findings: list[Finding]
    harness: Harness
    """Whose figures these are, for the gauges that go by harness."""
    sections: list[Section] = field(default_factory=list)
    by_harness: list["Report"] = field(default_factory=list)
    """Each has the figures of those gauges, and its own `corpus` and `cost`."""

    @property
    def corpus(self) -> Corpus:
        found: Corpus = self.figures["corpus"]
        return found

    @property
    def dollars(self) -> str:
        """Its cost, with a + if some of that has no price or is not on record."""
        cost = self.figures["cost"]
        return words.priced(cost.dollars, cost.unpriced or bool(self.corpus.not_on_record))

    @property
    def is_active(self) -> bool:
        """Did anything happen in the selection?"""
        return bool(self.corpus.sessions or self.corpus.requests)

    @property
    def title(self) -> str:
        first = None if self.selection.since or self.selection.session else self.corpus.first_at
        span = self.selection.described() + f", from {words.day(first)}" * bool(first)
        return f"{'DEMO, generated data: ' * self.demo}{span}"

    @property
    def legend(self) -> str:
        """What the figures in brackets are."""
        period = "week" if self.selection.is_week else "period"
        return f"(±) against the {period} before" if self.previous else ""


class Summary(NamedTuple):
    """A gauge's part of the report's JSON."""

    field: str
    measure: Callable[[View], Any]
    previous: Callable[[View, View], Fields] | None = None
    """Given the report's view and that of the period before: its fields under `previous`."""


class Metric(NamedTuple):
    """A Prometheus gauge, measured over the last seven days. What is None is left out."""

    name: str
    meaning: str
    value: float | Mapping[Any, float | None] | None
    """A number or, with `labels`, a number for each value or tuple of values of those."""
    labels: tuple[str, ...] = ()
    """Their values must be gauged's own words, since metrics are never redacted."""


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A question, and any of: a table, a part of the report, findings and metrics.

    Under `--redact`, a text in its rows or its summary is replaced unless the field's type is one
    of `core.privacy`. Its method and its findings' messages are kept, so put no name in them.
    """

    question: str
    """One line, for the help."""
    title: str = ""
    """Its table's heading. Without one, its file's name stands there."""
    topic: Topic = Topic.SESSIONS
    position: int = 800
    """Gauges stand in this order, in the report and among the dashboard's pages."""

    is_pooled: bool = False
    """It only lists or adds up. Any other gauge is measured for each harness by itself."""
    measure: Callable[[View], Table] | None = None
    """Its table, whose rows are Structs. That may bring its own columns and method."""
    columns: Sequence[Column] = ()
    """What text and the dashboard show of a row. JSON and CSV give every field."""
    order: str = ""
    """The column that text is sorted by, largest first. Without one, the rows keep their order."""
    method: str | Callable[[View], str] = ""
    """How it was measured, which `--explain` prints."""
    covers_all_history: bool = False
    """`show` covers all history unless told otherwise, because a week would mislead."""
    is_log: bool = False
    """Its rows are in order of time, and a page shows the newest first."""
    is_in_html_report: bool = True
    """If not, only the dashboard has its page."""

    summary: Summary | None = None
    """Its figures in the report."""
    lines: Callable[[Report], Iterable[Section]] = lambda _: ()
    """Those figures in words. The report must fit one screen, so most belong in `details`."""
    details: Callable[[Report], Iterable[Section]] = lambda _: ()
    """What `--explain` adds: more figures, and how they were made."""
    findings: Callable[[View], Iterable[Finding]] = lambda _: ()
    """Warnings, for the end of the report."""
    metrics: Callable[[View], Iterable[Metric]] = lambda _: ()

    def views(self, view: View) -> list[View]:
        return [view] if self.is_pooled else view.by_harness

    def table(self, view: View) -> Table:
        """Of a view that `views` gave."""
        assert self.measure
        table = self.measure(view)
        if not isinstance(table, Table) or (table.rows and not isinstance(table.rows[0], Struct)):
            raise GaugedError(f"The gauge of {self.question!r} must give a Table of Structs.")
        if not (table.columns or self.columns):
            raise GaugedError(f"The gauge of {self.question!r} has a table but no columns.")
        method = table.method or self.method
        return table._replace(
            columns=table.columns or self.columns,
            order=table.order or self.order,
            method=method if isinstance(method, str) else method(view),
        )


def named(name: str) -> Gauge | None:
    """Imports that gauge alone."""
    if name not in _names():
        return None
    module = importlib.import_module(f"{__name__}.{name}")
    if not isinstance(gauge := getattr(module, "GAUGE", None), Gauge):
        raise GaugedError(f"{module.__file__} sets no GAUGE. Shared code goes in gauges/measures/.")
    return gauge


def every(more: Mapping[str, Gauge] | None = None) -> dict[str, Gauge]:
    """By name, in order, together with `more` from outside this package."""
    found = {name: gauge for name in _names() if (gauge := named(name))} | dict(more or {})
    return dict(sorted(found.items(), key=lambda pair: (pair[1].position, pair[0])))


@functools.cache
def _names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]
