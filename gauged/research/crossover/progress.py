"""How far a crossover has got. It reads only the journal, so it cannot show an effect."""

from datetime import UTC, datetime

from msgspec import Struct

from gauged.core.window import DAY_MS, moment_of
from gauged.evidence.ledger import Ledger
from gauged.research.crossover.record import Experiment, State, latest

_NEWS_FOR_MS = 7 * DAY_MS


class Summary(Struct):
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
    experiment = latest(ledger)
    if experiment is None:
        return None
    is_news = now_ms - experiment.until_ms < _NEWS_FOR_MS
    return summary_of(experiment, now_ms) if is_news else None


def summary_of(experiment: Experiment, now_ms: int) -> Summary:
    design = experiment.design
    return Summary(
        number=experiment.number,
        state=experiment.state(now_ms),
        shadow=design.shadow,
        day=experiment.epochs_begun(now_ms),
        days=design.epochs,
        ends_at=datetime.fromtimestamp(design.end_ms / 1000, UTC),
        stopped_at=moment_of(experiment.stopped_ms),
        seeded=experiment.seed is not None,
        has_result=experiment.is_over(now_ms) and experiment.seed is not None,
    )
