"""A crossover in words: as it starts, as it stands, and its verification."""

from collections.abc import Iterator, Sequence

from gauged.core import words
from gauged.core.text import printable
from gauged.core.window import moment_of
from gauged.core.words import count
from gauged.harnesses.claude_code.overlay import LAUNCH
from gauged.report.terminal import Page
from gauged.research.crossover import drand
from gauged.research.crossover.compliance import Compliance
from gauged.research.crossover.design import TREATMENT, Design
from gauged.research.crossover.proof import Check, Proof, named_in_advance
from gauged.research.crossover.record import Experiment, State
from gauged.research.crossover.status import Status
from gauged.research.crossover.wording.headline import headline
from gauged.research.crossover.wording.plan import PROXY, arm_lines
from gauged.research.crossover.wording.result import result_lines
from gauged.research.stats.crossover import DRAWS

METHOD = (
    f"{PROXY} Sessions are analysed by the arm of the day on which they began, whatever they got. "
    f"Intervals are by bootstrap over days, and p is from {DRAWS:,} re-randomisations after a "
    "linear trend is taken out."
)
_SHOWN = 5
_DAYS_A_LINE = 28


def announcement(experiment: Experiment, page: Page) -> str:
    design = experiment.design
    lines = page.wrap(
        f"Experiment {experiment.number} is frozen. It runs from {words.minute(design.begins_at)} "
        f"to {words.minute(moment_of(design.end_ms))}, and arms change daily at "
        f"{design.first_epoch_at:%H:%M}. Sessions begun in its first {design.washout_hours} hours, "
        "or as soon after a change, are not analysed."
    )
    lines += [*_seed_lines(design, page), ""]
    return "\n".join([*lines, *(_how_to_launch() if experiment.seed else _how_to_seed(design))])


def as_text(status: Status, page: Page) -> str:
    progress, counts, design = status.progress, status.counts, status.proof.design
    lines = [*page.wrap(headline(progress)), ""]
    lines += arm_lines(status.control, status.treatment, design.mode, status.project)
    if status.result:
        lines += ["", *result_lines(status.result, page, shadow=design.shadow)]
    unmeasured = f" {counts.without_transcript:,} have no transcript to measure."
    lines += [""]
    lines += page.wrap(
        f"Measured: {count(counts.sessions, 'session')} and {counts.hours:,.1f} session-hours. "
        f"{counts.crossing:,} went on into a later day. Washout left out "
        f"{counts.washed_out:,} more." + unmeasured * bool(counts.without_transcript)
    )
    if status.compliance:
        lines += _compliance_lines(status.compliance, page)
    lines += ["", *_seed_lines(design, page)]
    if progress.state is State.WAITING:
        lines += _how_to_seed(design)
    elif progress.state is State.RUNNING:
        lines += _how_to_launch()
    elif progress.seeded:
        lines += ["To check the schedule, run: gauged experiment verify"]
    return "\n".join([*lines, "", *map(page.dim, page.wrap(METHOD))])


def verification(proof: Proof, checks: Sequence[Check], page: Page) -> str:
    design = proof.design
    lines = [f"{'ok    ' if check.holds else 'FAILED'}  {check.claim}" for check in checks]
    lines += ["", *_seed_lines(design, page), printable(f"Seed {proof.seed}")]
    if design.drand_round:
        lines += [
            f"gauged has not checked this value against {drand.address(design.drand_round)}",
            printable(f"  {proof.drand_value}"),
        ]
    letters = "".join("T" if arm == TREATMENT else "C" for arm in proof.schedule or ())
    lines += ["", f"Control and treatment days, from {design.first_epoch_at:%Y-%m-%d %H:%M %z}:"]
    for first in range(0, len(letters), _DAYS_A_LINE):
        lines.append(f"  {first + 1:>4}  {' '.join(letters[first : first + _DAYS_A_LINE])}")
    return "\n".join(lines)


def _compliance_lines(compliance: Compliance, page: Page) -> Iterator[str]:
    known, unknown = compliance.complied, count(compliance.unknown, "session")
    if not known.out_of:
        why = f": the boot manifests of {unknown} cannot tell" * bool(compliance.unknown)
        yield from page.wrap(f"Compliance is unknown{why}.")
        return
    rest = f" The boot manifests of {unknown} cannot tell." * bool(compliance.unknown)
    yield from page.wrap(f"Compliance: {words.share(known)} sessions got their arm.{rest}")
    for wrong in compliance.wrong[-_SHOWN:]:
        where = f"{wrong.session[:8]} ({words.minute(wrong.started_at)})"
        yield from page.wrap(f"! Wrong arm: {where} {wrong.why}.", 2)
    if earlier := compliance.wrong[:-_SHOWN]:
        yield f"  ({len(earlier):,} more like it with --format json)"


def _seed_lines(design: Design, page: Page) -> list[str]:
    if design.drand_round is None:
        source = "The seed is local, and the design holds its hash."
    elif named_in_advance(design):
        source = f"The seed is from drand round {design.drand_round}, named before it was out."
    else:
        source = (
            f"The seed is from drand round {design.drand_round}, which was already out when the "
            "design was frozen, so the schedule could have been picked."
        )
    return [*page.wrap(source), f"Design hash {design.hash}"]


def _how_to_launch() -> list[str]:
    return ["Launch every session like this, for instance by an alias:", f"  {LAUNCH}"]


def _how_to_seed(design: Design) -> list[str]:
    assert design.drand_round
    due = words.minute(moment_of(drand.published_ms(design.drand_round) + 60_000))
    return [
        f'No arm is given out yet. From {due}, copy "randomness" from',
        f"  {drand.address(design.drand_round)}",
        "and run: gauged experiment start --drand-value HEX",
    ]
