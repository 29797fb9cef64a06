"""Running a study, storing the run, repeating it, and finding the study or run that was named."""

from pathlib import Path

import msgspec
from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.evidence.journal import Entry, Journal
from gauged.evidence.ledger import Ledger
from gauged.index.scope import choose
from gauged.index.store import Synced
from gauged.research.studies import drift, manifest, registry, spec_file
from gauged.research.studies.analysis import analyse
from gauged.research.studies.corpus import Corpus
from gauged.research.studies.manifest import Manifest, Study
from gauged.research.studies.registry import DECISIVE, LOOKS, Look, Registration
from gauged.research.studies.result import Result, Shared, shared_of
from gauged.research.studies.spec import ANALYSER, Written

LAST = "last"


class StoredRun(Struct):
    """A stored format."""

    manifest: Manifest
    shared: Shared


def run(synced: Synced, study: Study, now_ms: int, listener: Listener) -> Result:
    """The run is recorded before its result is returned. The same evidence gives the same id."""
    ledger, registration = synced.stores.ledger, study.registration
    frozen = manifest.freeze(synced.db, synced.stores, study)
    corpus, identity = Corpus(synced, frozen, listener), frozen.identity()
    journal = _journal(identity)
    if earlier := journal.entries(ledger):
        result = analyse(corpus, identity, earlier[0].body.shared.looks)
    else:
        seen = registry.looks_at(ledger, registration) if registration else None
        result = analyse(corpus, identity, seen)
        journal.add(ledger, now_ms, StoredRun(frozen, shared_of(result)))
    below_floor = not all(floor.met for floor in result.floors)
    counted = registration.id if registration else None
    LOOKS.add(ledger, now_ms, Look(result.study, result.run, counted, below_floor, result.verdict))
    return result


def again(synced: Synced, look: Look, listener: Listener) -> Result:
    """Work it out anew from the archive, and fail unless it comes out as it did."""
    was = stored(synced.stores.ledger, look)
    result = analyse(Corpus(synced, was.manifest, listener), look.run, was.shared.looks)
    # A later release may ship another spec under this name.
    now = msgspec.structs.replace(shared_of(result), study=was.shared.study)
    source = f"run {look.run}"
    if (made_by := was.manifest.analyser) != ANALYSER:
        source += f", made by analyser {made_by}; this release has analyser {ANALYSER}"
    drift.assert_equal(now, was.shared, source)
    return result


def looks(ledger: Ledger, study: str) -> list[Entry[Look]]:
    return [entry for entry in LOOKS.entries(ledger) if entry.body.study == study]


def last(ledger: Ledger, study: Study, *, exploratory: bool) -> Entry[Look] | None:
    """The registration's last run, or failing that the last exploratory one."""
    taken, registration = looks(ledger, study.written.spec.name), study.registration
    explored = [entry for entry in taken if entry.body.registration is None]
    counted = [e for e in taken if registration and e.body.registration == registration.id]
    return next(reversed(explored if exploratory else counted or explored), None)


def result_of(ledger: Ledger, study: Study) -> Entry[Look] | None:
    """The registration's first verdict. Running on until another comes does not replace it."""
    counted = study.registration and study.registration.id
    taken = (e for e in looks(ledger, study.written.spec.name) if e.body.registration == counted)
    return next((entry for entry in taken if entry.body.verdict in DECISIVE), None)


def find_run(ledger: Ledger, study: Study, typed: str, *, exploratory: bool) -> Entry[Look]:
    """A run by the start of its id, or the `LAST`."""
    name = study.written.spec.name
    if typed.lower() != LAST:
        by_run = {entry.body.run: entry for entry in reversed(looks(ledger, name))}
        fitting = [run for run in by_run if run.startswith(typed.lower())]
        return by_run[choose("run", typed, [fitting], f"gauged study runs {name}")]
    if found := last(ledger, study, exploratory=exploratory):
        return found
    flag = " --exploratory" if exploratory or study.registration is None else ""
    raise GaugedError(f"{name} has no such run yet. First run: gauged study run {name}{flag}")


def stored(ledger: Ledger, look: Look) -> StoredRun:
    return _journal(look.run).entries(ledger)[0].body


def _journal(run: str) -> Journal[StoredRun]:
    """A kind for each run, so that one is read without the others."""
    return Journal(f"study-run/{run}", StoredRun)


def find_study(ledger: Ledger, typed: str) -> Study:
    """By name in any case, as NAME@1, or by file. A registered name means the frozen spec."""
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
            f"{name} has no spec and collects no sessions. It judges recorded runs: "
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
