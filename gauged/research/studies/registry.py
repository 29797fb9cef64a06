"""Registrations, and their looks (each run that showed an outcome). Neither is ever edited."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

import gauged
from gauged.core.errors import GaugedError
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.research.studies.spec import ANALYSER, Spec, Verdict, Written


class FrozenSpec(Struct):
    written: Written
    analyser: int
    gauged: str


class Look(Struct):
    """One run. Its manifest is kept apart, because that is large."""

    study: str
    run: str
    registration: int | None
    """None for an exploratory run."""
    below_floor: bool
    verdict: Verdict | None


class Looks(Struct):
    """The runs since a registration. Runs on the same evidence count once."""

    before_floor: int
    """Runs that could decide nothing: instrument-insufficient, or void."""
    exploratory: int
    verdicts: list[Verdict]
    """The verdicts that decided something, oldest first. The first is the study's result."""


DECISIVE = ("refuted", "supported", "revised")
REGISTRATIONS = Journal("study-registration", FrozenSpec)
LOOKS = Journal("study-look", Look)


class Registration(NamedTuple):
    id: int
    at_ms: int
    number: int
    """Among the registrations of its name, from 1."""
    frozen: FrozenSpec

    @property
    def spec(self) -> Spec:
        return self.frozen.written.spec

    @property
    def is_void(self) -> bool:
        return self.frozen.analyser != ANALYSER


def registrations(ledger: Ledger) -> list[Registration]:
    """Oldest first."""
    found, numbers = [], Counter[str]()
    for entry in REGISTRATIONS.entries(ledger):
        name = entry.body.written.spec.name
        numbers[name] += 1
        found.append(Registration(entry.id, entry.at_ms, numbers[name], entry.body))
    return found


def current(ledger: Ledger) -> dict[str, Registration]:
    """The latest registration of each name."""
    return dict(sorted({one.spec.name: one for one in registrations(ledger)}.items()))


def register(
    ledger: Ledger, written: Written, now_ms: int, *, anew: bool = False
) -> tuple[Registration, bool]:
    """Return the registration, and whether it is new. The same spec is never frozen twice."""
    name = written.spec.name
    standing = current(ledger).get(name)
    if standing and not (anew or standing.is_void):
        if standing.frozen.written.sha256 != written.sha256:
            raise GaugedError(
                f"{name} is registered, and this spec differs from the frozen one. A registered "
                "spec cannot be edited. To make it a new registration, which counts sessions "
                f"from now, add --new. The old one stays, as {name}@{standing.number}."
            )
        return standing, False
    REGISTRATIONS.add(ledger, now_ms, FrozenSpec(written, ANALYSER, gauged.__version__))
    return current(ledger)[name], True


def register_missing(ledger: Ledger, specs: Iterable[Written], now_ms: int) -> list[str]:
    """Register the specs that have no valid registration yet, and return their names."""
    standing = {name for name, one in current(ledger).items() if not one.is_void}
    missing = [written for written in specs if written.spec.name not in standing]
    return [register(ledger, written, now_ms)[0].spec.name for written in missing]


def looks_at(ledger: Ledger, registration: Registration) -> Looks:
    later = {
        entry.body.run: entry.body
        for entry in LOOKS.entries(ledger)
        if entry.id > registration.id and entry.body.study == registration.spec.name
    }
    own = [look for look in later.values() if look.registration == registration.id]
    return Looks(
        before_floor=sum(look.verdict not in DECISIVE for look in own),
        exploratory=sum(look.registration is None for look in later.values()),
        verdicts=[look.verdict for look in own if look.verdict and look.verdict in DECISIVE],
    )
