"""Where a crossover stands and, once it is over, its result: the arms compared by assignment.

While it runs, nothing here depends on an outcome.
"""

import random
from collections.abc import Sequence

from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.window import Window
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.research.crossover import outcomes, record
from gauged.research.crossover.compliance import RECENT_MS, Compliance, Manifests, compliance
from gauged.research.crossover.design import CONTROL, TREATMENT, Design, Proof
from gauged.research.crossover.outcomes import Measured
from gauged.research.crossover.record import Experiment, Summary, summary_of
from gauged.research.stats import crossover
from gauged.research.stats.crossover import DRAWS, Tally, density


class ArmTotal(Struct):
    epochs: int
    """How many epochs had any session time."""
    hours: float
    events: int
    per_hour: float | None


class Effect(Struct):
    outcome: str
    control: ArmTotal
    treatment: ArmTotal
    difference: float | None
    """Treatment minus control, in events per hour."""
    low: float | None
    high: float | None
    p: float | None = None
    p_holm: float | None = None


class EpochRow(Struct):
    epoch: int
    arm: str
    sessions: int
    hours: float
    events: dict[str, int]


class Result(Struct):
    """A stored format."""

    number: int
    stopped_early: bool
    draws: int
    primary: Effect
    secondary: list[Effect]
    without_crossing: Effect
    """The primary outcome, without the sessions that went on into a later epoch."""
    after_control: Effect
    """The primary outcome in epochs that follow a control epoch, which nothing can carry into."""
    epochs: list[EpochRow]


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
    if seed and progress.has_result:
        # The first analysis is stored, so that forgetting or restoring sessions cannot change it.
        stored = (entry.body for entry in RESULTS.entries(synced.stores.ledger))
        if not (result := next((one for one in stored if one.number == experiment.number), None)):
            result = _analyse(experiment, seed, measured)
            RESULTS.add(synced.stores.ledger, now_ms, result)
    counts = Counts(
        sessions=len(kept),
        hours=round(sum(session.hours for session in kept), 4),
        crossing=sum(session.crosses for session in kept),
        washed_out=len(measured) - len(kept),
        without_transcript=unmeasured,
    )
    labels, proof = (setup.control.label, setup.treatment.label), experiment.proof(now_ms)
    return Status(progress, *labels, setup.project, counts, complied, result, proof)


def _analyse(experiment: Experiment, seed: str, sessions: Sequence[Measured]) -> Result:
    """The same sessions and seed always give the same result."""
    design = experiment.design
    schedule, strata, rng = design.schedule(seed), design.strata(), random.Random(seed)
    treated = [epoch for epoch, arm in enumerate(schedule) if arm == TREATMENT]
    others = [crossover.assign_at_random(strata, rng) for _ in range(DRAWS)]

    def tested(outcome: str, chosen: Sequence[Measured]) -> Effect:
        rows = _epoch_rows(design, schedule, chosen)
        effect = _estimate(outcome, rows, rng)
        effect.p = crossover.rerandomisation_p(_tallies(outcome, rows), treated, others)
        return effect

    kept = [session for session in sessions if not session.is_washout]
    primary, *secondary = (tested(outcome, kept) for outcome in design.outcomes)
    adjusted = crossover.holm([1.0 if effect.p is None else effect.p for effect in secondary])
    for effect, p_holm in zip(secondary, adjusted, strict=True):
        effect.p_holm = None if effect.p is None else p_holm
    rows = _epoch_rows(design, schedule, kept)
    after_control = [row for row in rows[1:] if schedule[row.epoch - 1] == CONTROL]
    return Result(
        number=experiment.number,
        stopped_early=experiment.stopped_ms is not None,
        draws=DRAWS,
        primary=primary,
        secondary=secondary,
        without_crossing=tested(primary.outcome, [one for one in kept if not one.crosses]),
        after_control=_estimate(primary.outcome, after_control, rng),
        epochs=rows,
    )


def _epoch_rows(design: Design, arms: list[str], sessions: Sequence[Measured]) -> list[EpochRow]:
    no_events = dict.fromkeys(design.outcomes, 0)
    rows = [EpochRow(epoch, arm, 0, 0.0, no_events.copy()) for epoch, arm in enumerate(arms)]
    for session in sessions:
        row = rows[session.epoch]
        row.sessions += 1
        row.hours += session.hours
        for outcome in design.outcomes:
            row.events[outcome] += session.events[outcome]
    return rows


def _tallies(outcome: str, rows: Sequence[EpochRow]) -> list[Tally]:
    return [Tally(row.events[outcome], row.hours) for row in rows]


def _estimate(outcome: str, rows: Sequence[EpochRow], rng: random.Random) -> Effect:
    treated = _tallies(outcome, [row for row in rows if row.arm == TREATMENT])
    untreated = _tallies(outcome, [row for row in rows if row.arm == CONTROL])
    treatment, control = _total(treated), _total(untreated)
    difference = None
    if treatment.per_hour is not None and control.per_hour is not None:
        difference = treatment.per_hour - control.per_hour
    low, high = crossover.bootstrap(treated, untreated, rng) or (None, None)
    return Effect(outcome, control, treatment, difference, low, high)


def _total(epochs: Sequence[Tally]) -> ArmTotal:
    hours, events = [epoch.hours for epoch in epochs], sum(epoch.events for epoch in epochs)
    return ArmTotal(sum(each > 0 for each in hours), sum(hours), round(events), density(epochs))
