"""Experiments as the ledger's journal stores them: how each was started, seeded and stopped."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from gauged.core.window import DAY_MS, moment_of
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.research.crossover import drand
from gauged.research.crossover.design import CONTROL, Design, Proof
from gauged.research.structs import copied

KIND_PREFIX = "crossover."
"""Every entry of such a kind has the `number` of its experiment."""
_NEWS_FOR_MS = 7 * DAY_MS


class Arm(Struct, frozen=True):
    label: str
    overlay: dict[str, Any]


class Setup(Struct, frozen=True, omit_defaults=True):
    """The arms and the project. They are private, so the public design has only their hash."""

    control: Arm
    treatment: Arm
    project: str | None = None
    index_file: str | None = None
    """The memory index that an arm rewords."""
    known_lines: list[int] = field(default_factory=list)
    """Hashes of the index's lines at the start and of the arms' wordings. Others are new."""


class Started(Struct):
    number: int
    design: Design
    setup: Setup
    local_seed: str | None


class Seeded(Struct):
    number: int
    drand_value: str


class Stopped(Struct):
    number: int


STARTS = Journal(f"{KIND_PREFIX}start", Started)
SEEDS = Journal(f"{KIND_PREFIX}seed", Seeded)
STOPS = Journal(f"{KIND_PREFIX}stop", Stopped)


class State(StrEnum):
    WAITING = "waiting"
    """Waiting for its drand value."""
    RUNNING = "running"
    STOPPED = "stopped early"
    FINISHED = "finished"


class Experiment(Started):
    drand_value: str | None
    stopped_ms: int | None

    @property
    def seed(self) -> str | None:
        return drand.seed_of(self.drand_value) if self.drand_value else self.local_seed

    @property
    def until_ms(self) -> int:
        """When its arms stop being given out."""
        return self.stopped_ms or self.design.end_ms

    def state(self, now_ms: int) -> State:
        if self.stopped_ms:
            return State.STOPPED
        if now_ms >= self.design.end_ms:
            return State.FINISHED
        return State.RUNNING if self.seed else State.WAITING

    def is_over(self, now_ms: int) -> bool:
        return self.state(now_ms) in (State.STOPPED, State.FINISHED)

    def proof(self, now_ms: int) -> Proof:
        design, seed = self.design, self.seed
        if not (seed and self.is_over(now_ms)):
            return Proof(design, design.hash, None, None, None)
        return Proof(design, design.hash, seed, self.drand_value, design.schedule(seed))

    def overlays(self, arm: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """What a session assigned to this arm is given, and what it is not."""
        control, treatment = self.setup.control.overlay, self.setup.treatment.overlay
        gets_control = arm == CONTROL or self.design.shadow
        return (control, treatment) if gets_control else (treatment, control)


def experiments(ledger: Ledger) -> list[Experiment]:
    """Oldest first. Only the last can be running."""
    values = {entry.body.number: entry.body.drand_value for entry in SEEDS.entries(ledger)}
    stops = {entry.body.number: entry.at_ms for entry in STOPS.entries(ledger)}
    return [
        copied(Experiment, s, drand_value=values.get(s.number), stopped_ms=stops.get(s.number))
        for _, _, s in STARTS.entries(ledger)
    ]


def latest(ledger: Ledger) -> Experiment | None:
    return next(reversed(experiments(ledger)), None)


def current(ledger: Ledger, now_ms: int) -> Experiment | None:
    """The experiment that is running or waiting for its drand value."""
    last = latest(ledger)
    return last if last and not last.is_over(now_ms) else None


class Summary(Struct):
    """How far it has got. This comes from the journal alone, so it cannot show an effect."""

    number: int
    state: State
    shadow: bool
    day: int
    """How many of its days have begun."""
    days: int
    ends_at: datetime
    """The fixed end."""
    stopped_at: datetime | None
    seeded: bool
    has_result: bool


def summary(ledger: Ledger, now_ms: int) -> Summary | None:
    """The experiment that is running, or that stopped or ended in the last week."""
    last = latest(ledger)
    return summary_of(last, now_ms) if last and now_ms - last.until_ms < _NEWS_FOR_MS else None


def summary_of(experiment: Experiment, now_ms: int) -> Summary:
    design, last_ms = experiment.design, min(now_ms, experiment.until_ms - 1)
    return Summary(
        number=experiment.number,
        state=experiment.state(now_ms),
        shadow=design.shadow,
        day=0 if last_ms < design.start_ms(0) else design.epoch_at(last_ms) + 1,
        days=design.epochs,
        ends_at=datetime.fromtimestamp(design.end_ms / 1000, UTC),
        stopped_at=moment_of(experiment.stopped_ms),
        seeded=experiment.seed is not None,
        has_result=experiment.is_over(now_ms) and experiment.seed is not None,
    )
