"""The result of a study's run, as its JSON gives it."""

from datetime import datetime
from fractions import Fraction

from msgspec import Struct

from gauged.core.intervals import risk_ratio
from gauged.core.rates import rate
from gauged.research.stats.proportions import ratio
from gauged.research.structs import copied
from gauged.research.studies.manifest import Change
from gauged.research.studies.measures import Share, Value
from gauged.research.studies.registry import Looks
from gauged.research.studies.spec import Borrowed, Published, Verdict

_DIGITS = 6


class Figure(Struct):
    value: float | None
    """None is unknown, or not evaluable."""
    hits: int | None = None
    out_of: int | None = None
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval: Wilson's for a share, the log method's for a ratio."""


class Floor(Struct):
    measure: str
    have: int
    need: int
    met: bool


class Month(Struct):
    month: str
    passed: bool | None
    figures: dict[str, Figure]


class Outcome(Struct):
    id: str
    claim: str
    test: str
    given: str | None
    passed: bool | None
    """None if it is not evaluable."""
    figures: dict[str, Figure]
    """Each measure and each ratio in its test."""
    months: list[Month]


class RegistrationInfo(Struct):
    number: int
    at: datetime | None
    analyser: int


class Totals(Struct):
    files: int
    bytes: int
    notes: int


class Result(Struct):
    study: str
    title: str
    citation: str | None
    run: str
    exploratory: bool
    verdict: Verdict | None
    reasons: list[str]
    """The conditions of the rule that were met."""
    failed: list[str]
    foreseen: bool | None
    """False for a `revised` that the study's own rule did not cover."""
    registration: RegistrationInfo | None
    spec_sha256: str
    analyser: int
    gauged_version: str
    claude_versions: list[str]
    since: datetime | None
    until: datetime | None
    modes: list[str]
    excluded: dict[str, int]
    uncovered: int
    floors: list[Floor]
    predictions: list[Outcome]
    measures: dict[str, Figure]
    strata: dict[str, dict[str, Figure]]
    """The same measures for each mode by itself."""
    published: Published | None
    borrowed: dict[str, Borrowed]
    cautions: list[str]
    changes: list[Change]
    looks: Looks | None
    """The looks before this run."""
    evidence: Totals
    details: dict[str, dict[str, Figure]]


def figure_of(value: Value) -> Figure:
    if isinstance(value, Share):
        return copied(Figure, rate(*value))
    return Figure(round(float(value), _DIGITS) if isinstance(value, Fraction) else value)


def ratio_figure(
    above: Fraction | None, below: Fraction | None, shares: tuple[Value, Value]
) -> Figure:
    figure = figure_of(ratio(above, below))
    first, second = shares
    if isinstance(first, Share) and isinstance(second, Share):  # noqa: SIM102
        if estimate := risk_ratio(*first, *second):
            figure.low, figure.high = round(estimate.low, _DIGITS), round(estimate.high, _DIGITS)
    return figure
