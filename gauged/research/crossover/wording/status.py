"""A crossover in words: as it starts, as it stands, and its verification."""

from collections.abc import Iterator, Sequence

from gauged.core import words
from gauged.core.output import BLANK, Block, Line, Paragraph
from gauged.core.window import moment_of
from gauged.core.words import count
from gauged.harnesses.claude_code.overlay import LAUNCH
from gauged.research.crossover import drand
from gauged.research.crossover.compliance import Compliance
from gauged.research.crossover.design import TREATMENT, Design
from gauged.research.crossover.proof import Check, Proof, named_in_advance
from gauged.research.crossover.record import Experiment, State
from gauged.research.crossover.status import Status
from gauged.research.crossover.wording.headline import headline
from gauged.research.crossover.wording.plan import PROXY, arm_lines
from gauged.research.crossover.wording.result import result_blocks
from gauged.research.stats.crossover import DRAWS

STATUS_METHOD = (
    f"{PROXY} Sessions are analysed by the arm of the day on which they began, whatever they got. "
    f"Intervals are by bootstrap over days, and p is from {DRAWS:,} re-randomisations after a "
    "linear trend is taken out."
)
_SHOWN = 5
_DAYS_A_LINE = 28
_HOW_TO_LAUNCH = [
    Line("Launch every session like this, for instance by an alias:"),
    Line(f"  {LAUNCH}"),
]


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
    yield from arm_lines(status.control, status.treatment, design.mode, status.project)
    if status.result:
        yield from (BLANK, *result_blocks(status.result, shadow=design.shadow))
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
