"""A result that can leave the machine: counts, versions and hashes, and no name, path or text."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.report.table import SCHEMA_VERSION
from gauged.research.c34 import share as c34_share
from gauged.research.structs import copied
from gauged.research.studies import drift, spec_file
from gauged.research.studies.registry import Looks
from gauged.research.studies.result import Figure, Floor, Result
from gauged.research.studies.spec import Verdict

OWN_STUDY = "own"
"""What any spec but a shipped one is called: its name and its wording are the user's."""
_Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.+-]{1,64}\Z")]


class Shared(Struct):
    """A stored format."""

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


Export = Shared | c34_share.Shared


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


def load(path: Path) -> Export:
    """Someone's export."""
    document = drift.read_json(path)
    version = document.get("schema_version")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise GaugedError(f"{path} was exported by a newer gauged. Upgrade gauged to read it.")
    try:
        if document.get("study") in spec_file.RECORDED_STUDIES:
            return msgspec.convert(document, c34_share.Shared)
        return msgspec.convert(document, Shared)
    except msgspec.ValidationError as error:
        raise GaugedError(
            f"{path} is not an export ({error}). "
            "Make one with: gauged study export NAME --format json"
        ) from error
