"""A crossover in one line, which shows no effect."""

from gauged.core import words
from gauged.research.crossover.progress import Summary
from gauged.research.crossover.record import State


def headline(progress: Summary) -> str:
    name = f"{'Shadow experiment' if progress.shadow else 'Experiment'} {progress.number}"
    day, end = f"day {progress.day:,} of {progress.days:,}", words.minute(progress.ends_at)
    sealed = f"No effect is shown before the fixed end, {end}."
    if progress.state is State.WAITING:
        return f"{name} is waiting for its drand value."
    if progress.state is State.RUNNING:
        return f"{name} is running: {day}. {sealed}"
    if not progress.seeded:
        return f"{name} ended without its drand value, so it has no result."
    if progress.state is State.STOPPED:
        return f"{name} was stopped early, on {day}. It has less power than was planned."
    return f"{name} finished on {end}, after its {progress.days:,} days."
