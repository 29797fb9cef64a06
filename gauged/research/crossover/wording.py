"""A crossover in words: its plan, its status, its result and its verification."""

from collections.abc import Iterator, Sequence

from gauged.core import words
from gauged.core.output import BLANK, AlignedGrid, Block, Line, Paragraph
from gauged.core.window import moment_of
from gauged.core.words import count
from gauged.harnesses.claude_code.overlay import LAUNCH
from gauged.research.crossover import drand
from gauged.research.crossover import plan as planning
from gauged.research.crossover.compliance import Compliance
from gauged.research.crossover.design import TREATMENT, Check, Design, Proof, named_in_advance
from gauged.research.crossover.outcomes import REREADS
from gauged.research.crossover.plan import SHORTEST_DAYS, Plan
from gauged.research.crossover.record import Experiment, Setup, State, Summary
from gauged.research.crossover.status import Effect, Result, Status
from gauged.research.stats.crossover import DRAWS
from gauged.research.stats.proportions import ALPHA, p_in_words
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
STATUS_METHOD = (
    f"{PROXY} Sessions are analysed by the arm of the day on which they began, whatever they got. "
    f"Intervals are by bootstrap over days, and p is from {DRAWS:,} re-randomisations after a "
    "linear trend is taken out."
)
_SHOWN = 5
_DAYS_A_LINE = 28
_BY_ALIAS = "Launch every session like this, for instance by an alias:"
_HOW_TO_LAUNCH = [Line(_BY_ALIAS), Line(f"  {LAUNCH}")]


def answer(plan: Plan) -> str:
    """How long the experiment needs."""
    if plan.days_needed is None:
        history = plan.history
        return (
            "There is too little history to say how long it needs. That takes "
            f"{planning.MIN_BUSY_DAYS} days with {plan.mode} sessions and {planning.MIN_EVENTS} "
            f"repeated failures; the last {planning.HISTORY_DAYS} days have {history.busy_days:,} "
            f"and {history.repeated_failures:,}. For one person it is often months."
        )
    drop, length = words.percent(plan.effect), _length(plan.days_needed)
    needed = f"Detecting a {drop} drop in repeated failures needs {length}."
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
    yield from _arm_lines(setup.control.label, setup.treatment.label, plan.mode, setup.project)
    yield Line(f"Length     {_length(days)}")


def _arm_lines(control: str, treatment: str, mode: str, project: str | None) -> Iterator[Line]:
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


def headline(progress: Summary) -> str:
    """Where it stands, in one line that gives away no effect."""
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


def announcement(experiment: Experiment) -> Iterator[Block]:
    design = experiment.design
    yield (
        f"Experiment {experiment.number} is frozen. It runs from {words.minute(design.begins_at)} "
        f"to {words.minute(moment_of(design.end_ms))}, and arms change daily at "
        f"{design.first_epoch_at:%H:%M}. Sessions begun in its first {design.washout_hours} hours, "
        "or as soon after a change, are not analysed."
    )
    yield from (*_seed(design), BLANK)
    yield from _HOW_TO_LAUNCH if experiment.seed else _how_to_seed(design)


def status_blocks(status: Status) -> Iterator[Block]:
    progress, counts, design = status.progress, status.counts, status.proof.design
    yield headline(progress)
    yield from _arm_lines(status.control, status.treatment, design.mode, status.project)
    if status.result:
        yield from (BLANK, *_result(status.result, shadow=design.shadow))
    unmeasured = f" {counts.without_transcript:,} have no transcript to measure."
    yield BLANK
    yield (
        f"Measured: {count(counts.sessions, 'session')} and {counts.hours:,.1f} session-hours. "
        f"{counts.crossing:,} went on into a later day. Washout left out "
        f"{counts.washed_out:,} more.{unmeasured if counts.without_transcript else ''}"
    )
    if status.compliance:
        yield from _compliance(status.compliance)
    yield from (BLANK, *_seed(design))
    if progress.state is State.WAITING:
        yield from _how_to_seed(design)
    elif progress.state is State.RUNNING:
        yield from _HOW_TO_LAUNCH
    elif progress.seeded:
        yield Line("To check the schedule, run: gauged experiment verify")
    yield from (BLANK, Paragraph(STATUS_METHOD, "dim"))


def verification(proof: Proof, checks: Sequence[Check]) -> Iterator[Block]:
    design = proof.design
    yield from (Line(f"{'ok    ' if one.holds else 'FAILED'}  {one.claim}") for one in checks)
    yield from (BLANK, *_seed(design), Line(f"Seed {proof.seed}"))
    if design.drand_round:
        yield Line(f"gauged has not checked this value against {drand.address(design.drand_round)}")
        yield Line(f"  {proof.drand_value}")
    letters = "".join("T" if arm == TREATMENT else "C" for arm in proof.schedule or ())
    yield BLANK
    yield Line(f"Control and treatment days, from {design.first_epoch_at:%Y-%m-%d %H:%M %z}:")
    for first in range(0, len(letters), _DAYS_A_LINE):
        yield Line(f"  {first + 1:>4}  {' '.join(letters[first : first + _DAYS_A_LINE])}")


def _compliance(compliance: Compliance) -> Iterator[Block]:
    known = compliance.complied
    cannot_tell = f"boot manifests of {count(compliance.unknown, 'session')} cannot tell"
    if not known.out_of:
        yield f"Compliance is unknown{f': the {cannot_tell}' if compliance.unknown else ''}."
        return
    rest = f" The {cannot_tell}." if compliance.unknown else ""
    yield f"Compliance: {words.share(known)} sessions got their arm.{rest}"
    for wrong in compliance.wrong[-_SHOWN:]:
        where = f"{wrong.session[:8]} ({words.minute(wrong.started_at)})"
        yield Paragraph(f"! Wrong arm: {where} {wrong.why}.", hanging=2)
    if earlier := compliance.wrong[:-_SHOWN]:
        yield Line(f"  ({len(earlier):,} more like it with --format json)")


def _seed(design: Design) -> list[Block]:
    if design.drand_round is None:
        source = "The seed is local, and the design holds its hash."
    elif named_in_advance(design):
        source = f"The seed is from drand round {design.drand_round}, named before it was out."
    else:
        source = (
            f"The seed is from drand round {design.drand_round}, which was already out when the "
            "design was frozen, so the schedule could have been picked."
        )
    return [source, Line(f"Design hash {design.hash}")]


def _how_to_seed(design: Design) -> Iterator[Line]:
    assert design.drand_round
    due = words.minute(moment_of(drand.published_ms(design.drand_round) + 60_000))
    yield Line(f'No arm is given out yet. From {due}, copy "randomness" from')
    yield Line(f"  {drand.address(design.drand_round)}")
    yield Line("and run: gauged experiment start --drand-value HEX")


def _result(result: Result, *, shadow: bool) -> Iterator[Block]:
    primary = result.primary
    label = "Stopped early. " if result.stopped_early else ""
    yield Paragraph(label + _verdict(primary, shadow=shadow), "bold")
    rows = [
        ["per session-hour", "control", "treatment", "change", "95% interval", "p"],
        _row(_name(primary), primary),
        _row("  within one day", result.without_crossing),
        _row("  after control", result.after_control),
        *(_row(_name(effect), effect) for effect in result.secondary),
    ]
    yield from (BLANK, rows, BLANK)
    totals = [
        f"{name} had {words.count(arm.events, 'repeated failure')} in {arm.hours:,.1f} hours on "
        f"{words.count(arm.epochs, 'day')}"
        for name, arm in (("Control", primary.control), ("treatment", primary.treatment))
    ]
    yield (
        f"{'; '.join(totals)}. Within one day leaves out sessions that went on into the next. "
        f"{_carry_over(primary, result.after_control)} The p of a secondary outcome is adjusted by "
        "Holm's method."
    )


def _verdict(effect: Effect, *, shadow: bool) -> str:
    if effect.p is None or effect.difference is None:
        return "No test is possible: there were no repeated failures, or an arm had no sessions."
    same = " Both arms were the same, so any difference is chance." if shadow else ""
    if effect.p > ALPHA:
        return (
            "No difference in repeated failures (a proxy from tool errors) was detected. That does "
            f"not show that there is none: see the interval.{same}"
        )
    direction = "fewer" if effect.difference < 0 else "more"
    usual = effect.control.per_hour
    by = f"{abs(effect.difference) / usual:.0%} " if usual else ""
    return (
        f"Treatment days had {by}{direction} repeated failures an hour (a proxy from tool errors) "
        f"than control days.{same}"
    )


def _carry_over(whole: Effect, clean: Effect) -> str:
    if clean.low is None or clean.high is None or whole.difference is None:
        return "Days after a control day hold too little to check for carry-over."
    if clean.low <= whole.difference <= clean.high:
        return "Days after a control day agree with the whole, so there is no sign of carry-over."
    return "Days after a control day disagree with the whole: the treatment may carry over."


def _name(effect: Effect) -> str:
    return "re-reads" if effect.outcome == REREADS else effect.outcome.replace("_", " ")


def _row(name: str, effect: Effect) -> list[str]:
    rates = [_figure(arm.per_hour) for arm in (effect.control, effect.treatment)]
    change = ("+" if (effect.difference or 0) > 0 else "") + _figure(effect.difference)
    limits = f"{_figure(effect.low)} to {_figure(effect.high)}"
    interval = words.UNKNOWN if effect.low is None else limits
    p_value = effect.p if effect.p_holm is None else effect.p_holm
    return [name, *rates, change, interval, "-" if p_value is None else p_in_words(p_value)]


def _figure(value: float | None) -> str:
    return words.short(value) if value is None or abs(value) >= 100 else f"{value:.2f}"
