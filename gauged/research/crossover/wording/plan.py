"""A crossover's plan in words, the answer first."""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import BLANK, AlignedGrid, Block, Line, Paragraph
from gauged.core.words import count
from gauged.research.crossover.plan import (
    HISTORY_DAYS,
    MIN_BUSY_DAYS,
    MIN_EVENTS,
    SHORTEST_DAYS,
    Plan,
)
from gauged.research.crossover.record import Setup
from gauged.research.stats.sample_size import Baseline

PROXY = (
    "Repeated failures are a proxy from tool errors: failed calls whose tool and class of target "
    "had failed in the same project at least 24 hours before the day began."
)
PLAN_METHOD = (
    f"{PROXY} Lengths are for 80% power in a two-sided 5% test, with the ICC at its upper 95% "
    "limit and the design effect multiplied by the dispersion. They assume that you go on working "
    "as you have, and that every session gets its arm."
)
_MONTH_DAYS, _YEAR_DAYS = 30.44, 365.25


def answer(plan: Plan) -> str:
    if plan.days_needed is None:
        history = plan.history
        return (
            f"There is too little history to say how long it needs. That takes {MIN_BUSY_DAYS} "
            f"days with {plan.mode} sessions and {MIN_EVENTS} repeated failures; the last "
            f"{HISTORY_DAYS} days have {history.busy_days:,} and {history.repeated_failures:,}. "
            "For one person it is often months."
        )
    needed = (
        f"Detecting a {words.percent(plan.effect)} drop in repeated failures needs "
        f"{_length(plan.days_needed)}."
    )
    if plan.days is None:
        return needed
    if plan.detectable_effect is None:
        too_few = f"{plan.days:,} days are too few to detect"
        what = "an effect reliably" if plan.days < SHORTEST_DAYS else "even a very large drop"
        return f"{too_few} {what}. {needed}"
    detects = f"a drop of {words.percent(plan.detectable_effect)} or more"
    return f"{plan.days:,} days can detect {detects}. {needed}"


def plan_blocks(plan: Plan) -> Iterator[Block]:
    yield Paragraph(answer(plan), "bold")
    if plan.baseline:
        yield (
            "For one person this is often months. A shorter run that finds nothing does not show "
            "that there is nothing to find."
        )
        rows = [[words.percent(one.effect), _length(one.days)] for one in plan.lengths]
        yield from (BLANK, AlignedGrid([["drop", "needs"], *rows], text_columns=[1]))
        yield from (BLANK, _history(plan, plan.baseline))
    yield from (BLANK, Line("Next: gauged experiment start --help"), BLANK)
    yield Paragraph(PLAN_METHOD, "dim")


def preview(setup: Setup, plan: Plan, days: int, *, shadow: bool) -> Iterator[Block]:
    yield "In shadow mode both arms get the control." if shadow else answer(plan)
    yield from arm_lines(setup.control.label, setup.treatment.label, plan.mode, setup.project)
    yield Line(f"Length     {_length(days)}")


def arm_lines(control: str, treatment: str, mode: str, project: str | None) -> Iterator[Line]:
    yield from (BLANK, Line(f"Control    {control}"), Line(f"Treatment  {treatment}"))
    yield Line(f"Sessions   {mode}, in {words.path(project) if project else 'every project'}")


def _length(days: int) -> str:
    if days < 2 * _MONTH_DAYS:
        return f"{days:,} days"
    if days < 2 * _YEAR_DAYS:
        return f"{days:,} days (about {days / _MONTH_DAYS:.0f} months)"
    return f"{days:,} days (about {days / _YEAR_DAYS:,.0f} years)"


def _history(plan: Plan, baseline: Baseline) -> str:
    history = plan.history
    where = f" in {words.path(plan.project)}" if plan.project else ""
    icc = words.UNKNOWN if baseline.icc_estimate is None else f"{baseline.icc_estimate:.2f}"
    return (
        f"From {count(history.sessions, f'{plan.mode} session')}{where} on {history.busy_days:,} "
        f"of the last {history.days:,} days: {history.repeated_failures:,} repeated failures in "
        f"{history.hours:,.1f} session-hours, or {baseline.events_per_hour:.2f} an hour. A working "
        f"day has {baseline.mean_cluster_size:.1f} sessions (squared CV {baseline.cv2:.2f}). "
        f"ICC {icc}, upper limit {baseline.icc:.2f}; design effect {plan.design_effect:.2f}; "
        f"dispersion {baseline.dispersion:.2f}."
    )
