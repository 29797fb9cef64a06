"""Which study was meant: a name in any case, an earlier registration as NAME@1, or a file."""

from pathlib import Path

from gauged.core.errors import GaugedError
from gauged.evidence.ledger import Ledger
from gauged.research.studies import registry, spec_file
from gauged.research.studies.manifest import Study
from gauged.research.studies.registry import Registration
from gauged.research.studies.spec import Written


def find_study(ledger: Ledger, typed: str) -> Study:
    """A registered name means the frozen spec, whatever has become of its file."""
    registered = registry.registrations(ledger)
    if "/" in typed or "." in typed:  # No name has either.
        written = spec_file.load(Path(typed).expanduser())
        same = [one for one in registered if one.frozen.written.sha256 == written.sha256]
        return Study(written, same[-1] if same else None)
    name, _, number = typed.strip().lower().partition("@")
    named = [one for one in registered if one.spec.name == name]
    if chosen := [one for one in named if number in ("", str(one.number))]:
        return Study(chosen[-1].frozen.written, chosen[-1])
    if named:
        raise GaugedError(f"{name} has no registration {number!r}. Its last is {len(named)}.")
    if name in spec_file.shipped() and not number:
        return Study(spec_file.shipped()[name], None)
    if name in spec_file.RECORDED_STUDIES:
        raise GaugedError(
            f"{name} has no spec and does not accrue. It judges recorded runs: "
            "gauged study run c34 --records DIR"
        )
    names = sorted({*spec_file.shipped(), *(one.spec.name for one in registered), "c34"})
    raise GaugedError(
        f"No study is named {typed!r}. Give a spec's file or one of: {', '.join(names)}."
    )


def to_register(ledger: Ledger, typed: str) -> Written:
    """Here a shipped name means the spec as it ships today."""
    return spec_file.shipped().get(typed.strip().lower()) or find_study(ledger, typed).written


def registration_of(ledger: Ledger, study: Study) -> Registration:
    if study.registration:
        return study.registration
    name = study.written.spec.name
    if name in registry.current(ledger):
        raise GaugedError(
            f"This spec differs from the one registered as {name}, and a registered spec cannot "
            "be edited. Explore it with --exploratory, or make it a new registration with "
            "`gauged study register FILE --new`."
        )
    raise GaugedError(
        f"{name} is not registered, so no session counts toward a verdict. Start counting with "
        "`gauged study register`, or look at all your history with --exploratory."
    )
