"""The result of a study's run, as its JSON gives it, and the part of it that can be shared."""

from collections import Counter
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from gauged.core.errors import GaugedError
from gauged.core.intervals import risk_ratio
from gauged.core.rates import rate
from gauged.core.steps import Mode
from gauged.report.json_csv import SCHEMA_VERSION
from gauged.research.c34 import result as c34_result
from gauged.research.stats.proportions import ratio
from gauged.research.structs import copied
from gauged.research.studies import drift, spec_file
from gauged.research.studies.manifest import Change
from gauged.research.studies.measures import Share, Value, number_of
from gauged.research.studies.registry import Looks
from gauged.research.studies.spec import Borrowed, Published, Verdict

_DIGITS = 6
OWN_STUDY = "own"
"""What any spec but a shipped one is called: its name and its wording are the user's."""
_Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.+-]{1,64}\Z")]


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


class Shared(Struct):
    """A stored format that can leave the machine: counts, versions and hashes, and no text."""

    study: _Word
    run: _Word
    exploratory: bool
    verdict: Verdict | None
    foreseen: bool | None
    spec_sha256: _Word
    analyser: int
    gauged_version: _Word
    claude_versions: list[_Word]
    days: int | None
    """The window's length. Its dates stay here."""
    registration: int | None
    """How many times the study had been registered."""
    modes: list[Mode]
    excluded: dict[_Word, int]
    uncovered: int
    floors: list[Floor]
    predictions: dict[_Word, bool | None]
    measures: dict[_Word, Figure]
    strata: dict[Mode, dict[_Word, Figure]]
    changes: dict[_Word, int]
    looks: Looks | None
    evidence_files: int
    evidence_bytes: int


Export = Shared | c34_result.Shared


def figure_of(value: Value) -> Figure:
    if isinstance(value, Share):
        return copied(Figure, rate(*value))
    return Figure(round(float(value), _DIGITS) if isinstance(value, Fraction) else value)


def ratio_figure(above: Value, below: Value) -> Figure:
    """Only the ratio of two shares has an interval."""
    figure = figure_of(ratio(number_of(above), number_of(below)))
    if not (isinstance(above, Share) and isinstance(below, Share)):
        return figure
    if estimate := risk_ratio(*above, *below):
        figure.low, figure.high = round(estimate.low, _DIGITS), round(estimate.high, _DIGITS)
    return figure


def shared_of(result: Result) -> Shared:
    shipped = spec_file.shipped().get(result.study)
    is_shipped = shipped is not None and shipped.sha256 == result.spec_sha256
    sources = Counter(change.source for change in result.changes)
    outcomes = enumerate(result.predictions, 1)
    return copied(
        Shared,
        result,
        study=result.study if is_shipped else OWN_STUDY,
        days=(result.until - result.since).days if result.since and result.until else None,
        registration=result.registration.number if result.registration else None,
        modes=list(map(Mode, result.modes)),
        predictions={one.id if is_shipped else f"P{n}": one.passed for n, one in outcomes},
        strata={Mode(mode): figures for mode, figures in result.strata.items()},
        changes=dict(sorted(sources.items())),
        evidence_files=result.evidence.files,
        evidence_bytes=result.evidence.bytes,
    )


def kind_of(export: Export) -> str:
    """Exports of one kind belong side by side. Users' own studies are told apart by their hash."""
    if isinstance(export, Shared) and export.study == OWN_STUDY:
        return export.spec_sha256
    return export.study


def load_export(path: Path) -> Export:
    """Someone's export."""
    document = drift.read_json(path)
    version = document.get("schema_version")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise GaugedError(f"{path} was exported by a newer gauged. Upgrade gauged to read it.")
    try:
        if document.get("study") in spec_file.RECORDED_STUDIES:
            return msgspec.convert(document, c34_result.Shared)
        return msgspec.convert(document, Shared)
    except msgspec.ValidationError as error:
        raise GaugedError(
            f"{path} is not an export ({error}). "
            "Make one with: gauged study export NAME --format json"
        ) from error
