"""A crossover's result in words."""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import BLANK, Block, Paragraph
from gauged.research.crossover.analysis import Effect, Result
from gauged.research.crossover.outcomes import MEMORY_READS, REPEATED_FAILURES, REREADS, TOKENS
from gauged.research.stats.crossover import ALPHA

_NAMES = {
    REPEATED_FAILURES: "repeated failures",
    TOKENS: "tokens",
    REREADS: "re-reads",
    MEMORY_READS: "memory reads",
}
_SMALLEST_P = 0.001


def result_blocks(result: Result, *, shadow: bool) -> Iterator[Block]:
    primary = result.primary
    label = "Stopped early. " if result.stopped_early else ""
    yield Paragraph(label + _verdict(primary, shadow=shadow), "bold")
    rows = [
        ["per session-hour", "control", "treatment", "change", "95% interval", "p"],
        _row(_NAMES[primary.outcome], primary),
        _row("  within one day", result.without_crossing),
        _row("  after control", result.after_control),
        *(_row(_NAMES[effect.outcome], effect) for effect in result.secondary),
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
    by = (
        f"{abs(effect.difference) / effect.control.per_hour:.0%} "
        if effect.control.per_hour
        else ""
    )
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


def _row(name: str, effect: Effect) -> list[str]:
    interval = f"{_figure(effect.low)} to {_figure(effect.high)}"
    p_value = effect.p if effect.p_holm is None else effect.p_holm
    return [
        name,
        _figure(effect.control.per_hour),
        _figure(effect.treatment.per_hour),
        "+" * ((effect.difference or 0) > 0) + _figure(effect.difference),
        words.UNKNOWN if effect.low is None else interval,
        "-" if p_value is None else "<0.001" if p_value < _SMALLEST_P else f"{p_value:.3f}",
    ]


def _figure(value: float | None) -> str:
    return words.short(value) if value is None or abs(value) >= 100 else f"{value:.2f}"
