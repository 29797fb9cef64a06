"""Where a crossover stands. While it runs, nothing here depends on an outcome."""

from collections.abc import Sequence

from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.window import Window
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.research.crossover import outcomes, record
from gauged.research.crossover.analysis import Result, analyse
from gauged.research.crossover.compliance import RECENT_MS, Compliance, Manifests, compliance
from gauged.research.crossover.outcomes import Measured
from gauged.research.crossover.proof import Proof
from gauged.research.crossover.record import Experiment, Summary, summary_of

RESULTS = Journal(f"{record.KIND_PREFIX}result", Result)


class Counts(Struct):
    """The sessions of both arms together."""

    sessions: int
    """Without those begun in the washout hours after a change of arm."""
    hours: float
    crossing: int
    washed_out: int
    without_transcript: int


class Status(Struct):
    progress: Summary
    control: str
    treatment: str
    project: str | None
    counts: Counts
    compliance: Compliance | None
    """None until there is a schedule."""
    result: Result | None
    proof: Proof


def find(ledger: Ledger, number: int | None) -> Experiment | None:
    """The latest, unless a number is given."""
    if number is None:
        return record.latest(ledger)
    known = {experiment.number: experiment for experiment in record.experiments(ledger)}
    if number not in known:
        numbers = ", ".join(map(str, known)) or "none"
        raise GaugedError(f"There is no experiment {number}. On record: {numbers}.")
    return known[number]


def status(synced: Synced, experiment: Experiment, now_ms: int) -> Status:
    design, setup, seed = experiment.design, experiment.setup, experiment.seed
    progress = summary_of(experiment, now_ms)
    measured, unmeasured = outcomes.measure(synced.db, design, setup.project, experiment.until_ms)
    kept = [session for session in measured if not session.is_washout]
    complied = result = None
    if seed:
        manifests = Manifests(synced, Filter(Window(design.start_ms(0) - RECENT_MS)))
        complied = compliance(manifests, experiment, design.schedule(seed), measured)
        if progress.has_result:
            result = _result(synced.stores.ledger, experiment, seed, measured, now_ms)
    counts = Counts(
        sessions=len(kept),
        hours=round(sum(session.hours for session in kept), 4),
        crossing=sum(session.crosses for session in kept),
        washed_out=len(measured) - len(kept),
        without_transcript=unmeasured,
    )
    labels, proof = (setup.control.label, setup.treatment.label), experiment.proof(now_ms)
    return Status(progress, *labels, setup.project, counts, complied, result, proof)


def _result(
    ledger: Ledger, experiment: Experiment, seed: str, sessions: Sequence[Measured], now_ms: int
) -> Result:
    """The first analysis is stored, so that forgetting or restoring sessions cannot change it."""
    stored = (entry for entry in RESULTS.entries(ledger) if entry.body.number == experiment.number)
    first = next(stored, None) or RESULTS.add(ledger, now_ms, analyse(experiment, seed, sessions))
    return first.body
