"""What does a session start with, and what does it cost to send that with every request?"""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from gauged.core import words
from gauged.core.costs import Estimate
from gauged.core.output import Alert, Grid
from gauged.core.steps import Mode
from gauged.core.words import against, count, short
from gauged.gauges import Fields, Gauge, Metric, Own, Report, Section, Summary, View
from gauged.gauges.measures import boot_size, instructions, settings
from gauged.gauges.measures.boot_size import BootBill, BootCost, Part, boot_costs
from gauged.gauges.startup import today
from gauged.index.queries.boots import sessions_by_evidence
from gauged.index.queries.starts import starts

_PARTS = 3


class BootSection(Struct):
    by_mode: list[BootCost]
    carried: BootBill
    unmatched_rules: list[instructions.UnmatchedRule]
    loaded_twice: list[instructions.Repeat]
    evidence: dict[Own, int]
    """Sessions, by how their instruction files are known."""
    estimates: list[Estimate]
    today: today.Today | None
    """Where instructions are not on record: what the disk holds now. It is in no other figure."""


def _measure(view: View) -> BootSection:
    no_sessions = dict.fromkeys(("observed", "reconstructed", "unknown"), 0)
    return BootSection(
        by_mode=view.once(boot_costs),
        carried=boot_size.boot_bill(view),
        unmatched_rules=instructions.unmatched_rules(view),
        loaded_twice=instructions.repeats(view),
        evidence=no_sessions | sessions_by_evidence(view.scope),
        estimates=view.meter.estimates(),
        today=today.of(view),
    )


def _previous(view: View, before: View) -> Fields:
    wanted, sizes = before.scope.filter, defaultdict(list)
    for start in starts(view.db, wanted.window):
        if start.is_in(wanted):
            sizes[start.boot.mode].append(start.boot.tokens)
    return Fields(typical_tokens=Fields({m: round(statistics.median(n)) for m, n in sizes.items()}))


def _lines(report: Report) -> Iterator[Section]:
    boot: BootSection = report.figures["boot"]
    if boot.by_mode:
        main = boot.by_mode[0]
        before = report.previous.get("typical_tokens", {}).get(main.mode)
        typical = f"{short(main.typical_tokens)} tokens{against(main.typical_tokens, before)}"
        when = "in a headless start" if main.mode == Mode.HEADLESS else "before you type"
        yield Section("Start-up", [f"{typical} {when}, sent with every request"])
    faults = []
    if boot.unmatched_rules:
        faults.append(f"{count(len(boot.unmatched_rules), 'rule')} never matched a path")
    if twice := sum(repeat.lines for repeat in boot.loaded_twice):
        faults.append(f"{count(twice, 'instruction line')} loaded twice")
    if faults:
        command = f"gauged show boot{report.selection.options(report.generated_at)}"
        yield Section("Start-up", [Alert(f"{'; '.join(faults)}: {command}")])


def _details(report: Report) -> Iterator[Section]:
    boot: BootSection = report.figures["boot"]
    blocks = _blocks(boot, report) if boot.by_mode else []
    said = [today.described(boot.today) if boot.today else "", boot_size.described(boot.carried)]
    yield Section("Start-up", [*blocks, *filter(None, said)])


def _blocks(boot: BootSection, report: Report) -> list[str | Grid]:
    main, *others = boot.by_mode
    also = "".join(f"; {words.mode(other.mode)} {short(other.typical_tokens)}" for other in others)
    starts = count(main.sessions, f"new {words.mode(main.mode)} session")
    blocks: list[str | Grid] = [f"That is the median of {starts}, forks aside{also}."]
    error = max((estimate.median_error for estimate in boot.estimates), default=None)
    if any(part.tokens for part in main.parts):
        blocks.append(_parts(main, error, report.selection.lately(report.generated_at)))
    if unknown := [part.name for part in main.parts if not part.is_whole]:
        blocks.append(f"Not attributed, because not wholly on record: {'; '.join(unknown)}.")
    return blocks


def _parts(cost: BootCost, error: float | None, used: str) -> Grid:
    def row(part: Part) -> list[str]:
        partly = f" (known in {part.sessions:,})" if part.sessions < cost.sessions else ""
        judged = [short(part.unused_tokens), words.fraction(part.used)] if part.used else ["", ""]
        return [part.name + partly, short(part.tokens) + ("" if part.is_whole else "+"), *judged]

    parts = sorted((part for part in cost.parts if part.tokens), key=lambda p: -(p.tokens or 0))
    small = sum(part.tokens or 0 for part in parts[_PARTS:])
    rest = cost.unattributed_tokens + small
    label = "other and not attributed" if small else "not attributed"
    mean = f"mean of {count(cost.sessions, 'start')}: {short(cost.mean_tokens)}"
    return [
        [mean, f"tokens ±{words.percent(error)}", "unused", used],
        *map(row, parts[:_PARTS]),
        [label if rest >= 0 else "estimates too high by", short(abs(rest)), "", ""],
    ]


def _metrics(view: View) -> Iterator[Metric]:
    costs = view.once(boot_costs)
    parts = {(cost.mode, part.name): part for cost in costs for part in cost.parts}
    meaning = "The median first request of the last seven days, less what was said in it."
    yield Metric("boot_tokens", meaning, {c.mode: c.typical_tokens for c in costs}, ("mode",))
    unused = "Of those, the tokens of what was not used in 30 days."
    for name, field, meaning in (
        ("boot_part_tokens", "tokens", "Estimated mean tokens of one part of a start."),
        ("boot_unused_tokens", "unused_tokens", unused),
    ):
        by_part = {labels: getattr(part, field) for labels, part in parts.items()}
        yield Metric(name, meaning, by_part, ("mode", "part"))


GAUGE = Gauge(
    question="what a start holds, and what carrying it cost",
    position=100,
    summary=Summary("boot", _measure, _previous),
    lines=_lines,
    details=_details,
    findings=settings.cuts,
    metrics=_metrics,
)
