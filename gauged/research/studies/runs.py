"""Running a study, storing the run, and repeating a stored one."""

import msgspec
from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.evidence.journal import Entry, Journal
from gauged.evidence.ledger import Ledger
from gauged.index.scope import choose
from gauged.index.store import Synced
from gauged.research.studies import drift, manifest, registry
from gauged.research.studies.analysis import analyse
from gauged.research.studies.corpus import Corpus
from gauged.research.studies.manifest import Manifest, Study
from gauged.research.studies.registry import DECISIVE, LOOKS, Look
from gauged.research.studies.result import Result, Shared, shared_of
from gauged.research.studies.spec import ANALYSER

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
