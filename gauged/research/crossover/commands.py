"""`gauged experiment plan`, `start`, `status`, `stop` and `verify`."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict, replace

from gauged.cli.shared import console, options
from gauged.cli.shared.options import valued
from gauged.cli.shared.source import ask_as_registered
from gauged.core import clock
from gauged.core.errors import GaugedError
from gauged.core.output import Line
from gauged.core.steps import Mode
from gauged.core.text import clean
from gauged.core.window import Window
from gauged.evidence.stores import open_stores
from gauged.index.scope import Filter, find_project
from gauged.index.store import Synced
from gauged.research.crossover import arms, design, drand, lifecycle, wording
from gauged.research.crossover import plan as planning
from gauged.research.crossover import status as statuses
from gauged.research.crossover.compliance import RECENT_MS, Manifests
from gauged.research.crossover.plan import DEFAULT_EFFECT, SHORTEST_DAYS, Plan, Question
from gauged.research.crossover.record import Experiment, Setup, summary_of
from gauged.research.stats.sample_size import LARGEST_EFFECT
from gauged.system.home import Home

_SMALLEST_EFFECT = 0.01
_DAYS, _HOURS = click.IntRange(design.MIN_EPOCHS, design.MAX_EPOCHS), click.IntRange(0, 23)
_MODES = click.Choice([Mode.INTERACTIVE.value, Mode.HEADLESS.value], case_sensitive=False)
_EFFECT, _EFFECT_HELP = f"{DEFAULT_EFFECT:.0%}", "The drop in repeated failures to detect."
_MODE_HELP = "The sessions to measure: interactive, unless told."
_HOUR_HELP = "The local hour at which arms change."
_NONE_YET = "No experiment has been started. Begin with: gauged experiment plan"
_number = valued("--number N", "An earlier experiment, not the latest.", type=int)


def _share(_: click.Context, __: click.Parameter, typed: str) -> float:
    """30%, 30 and 0.3 are the same."""
    try:
        value = float(typed.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    share = value / 100 if value >= 1 or "%" in typed else value
    if not _SMALLEST_EFFECT <= share <= LARGEST_EFFECT:
        limits = f"{_SMALLEST_EFFECT:.0%} to {LARGEST_EFFECT:.0%}"
        raise click.BadParameter(f"{typed!r} is not a drop from {limits}, such as 30%.")
    return share


_question = options.together(
    valued("--effect PERCENT", _EFFECT_HELP, default=_EFFECT, show_default=True, callback=_share),
    valued("--days N", "The length, if not what the effect needs.", type=_DAYS),
    valued("--project NAME", "Only this project, by name or path."),
    valued("--mode", _MODE_HELP, type=_MODES, default=Mode.INTERACTIVE.value),
    valued("--hour H", _HOUR_HELP, type=_HOURS, default=design.DEFAULT_HOUR, show_default=True),
)


@click.command()
@_question
@options.output("json")
def plan(output: str, **typed: Any) -> None:
    """Say how many days an experiment needs, from your own history.

    With --days, say what effect that length can detect.
    """

    asked = Question(**typed)
    found = ask_as_registered(
        lambda synced: planning.plan(synced.db, _resolved(synced, asked), clock.now_ms())
    )
    blocks = wording.plan_blocks(found)
    console.print_result(output, blocks, **asdict(found), method=wording.PLAN_METHOD)


@click.command()
@valued("--treatment ARM", "Repeat it to combine several.", multiple=True)
@valued("--control ARM", "By default, unchanged.", multiple=True)
@click.option("--shadow", is_flag=True, help="Assign and measure, but give both arms the control.")
@_question
@click.option("--drand", "by_drand", is_flag=True, help="Seed it from a drand round still to come.")
@valued("--drand-round N", "Seed it from this round.", type=click.IntRange(min=1))
@valued("--drand-value HEX", "That round's randomness, once it is out.")
@options.yes
def start(
    treatment: Sequence[str], control: Sequence[str], shadow: bool, yes: bool, **typed: Any
) -> None:
    """Freeze a design, commit to a seed and begin.

    \b
    An ARM is one of:
      unchanged               your settings as they are
      memory-off, memory-on   no memory read or written, or the reverse
      index-off               no memory index, but memories still written
      index=FILE              this wording in place of MEMORY.md
      hide-skills=NAME,NAME   not listed for the model; * is a wildcard
      plugin-off=NAME@MARKET  without a plugin and its skills
      exclude=FILE            without this CLAUDE.md or rule
      FILE                    a settings overlay of your own

    \b
    For example: gauged experiment start --treatment memory-off --days 60
    """
    by_drand, drand_round = typed.pop("by_drand"), typed.pop("drand_round")
    drand_value, asked = typed.pop("drand_value"), Question(**typed)
    value = None if drand_value is None else drand.value_of(drand_value)
    if not (treatment or control or shadow or value):
        raise GaugedError("Say what to test, such as --treatment memory-off. See --help for more.")
    if value and not (treatment or control or shadow):
        console.print_blocks(wording.announcement(_seed(value, drand_round)))
        return
    if value:
        if not drand_round:
            raise GaugedError("--drand-value needs the --drand-round that it is the value of.")
        drand.refuse_unpublished(drand_round, clock.now_ms())

    def question(synced: Synced) -> tuple[Setup, Plan]:
        lifecycle.refuse_if_running(synced.stores, clock.now_ms())
        project, window = _resolved(synced, asked).project, Window(clock.now_ms() - RECENT_MS)
        recent = Manifests(synced, Filter(window, project, mode=Mode(asked.mode)))
        both = arms.arm_of(control, recent), arms.arm_of(treatment, recent)
        setup = arms.setup_of(synced.db, *both, project)
        for warning in arms.warnings(setup, recent):
            console.Terminal().warning(warning)
        if setup.control.overlay == setup.treatment.overlay and not shadow:
            raise GaugedError("The two arms are the same. If that is meant, add --shadow.")
        in_project = replace(asked, project=setup.project)
        return setup, planning.plan(synced.db, in_project, clock.now_ms())

    setup, planned = ask_as_registered(question)
    epochs = asked.days or (SHORTEST_DAYS if shadow else planned.days_needed)
    if epochs is None or epochs > design.MAX_EPOCHS:
        raise GaugedError(f"{wording.answer(planned)} Choose a length with --days.")
    console.print_blocks(wording.preview(setup, planned, epochs, shadow=shadow))
    if not console.agreed("Freeze this design and start?", yes=yes):
        return
    now_ms = clock.now_ms()
    if by_drand and not drand_round:
        drand_round = drand.round_at(now_ms + drand.NOTICE_MS) + 1
    begins_ms = drand.beginning_ms(now_ms, drand_round)
    calendar = design.draft(now_ms, begins_ms, asked.hour, epochs, asked.mode)
    chosen = replace(calendar, shadow=shadow, drand_round=drand_round)
    with open_stores(Home.locate()) as stores:
        started = lifecycle.start(stores, chosen, setup, now_ms)
    print()
    console.print_blocks(wording.announcement(_seed(value, drand_round) if value else started))


def _resolved(synced: Synced, asked: Question) -> Question:
    """With the project's whole path in place of the name that was typed."""
    project = find_project(synced.db, clean(asked.project)) if asked.project else None
    return replace(asked, project=project)


def _seed(value: str, drand_round: int | None) -> Experiment:
    with open_stores(Home.locate()) as stores:
        return lifecycle.seed(stores, value, drand_round, clock.now_ms())


@click.command()
@_number
@options.output("json")
def status(number: int | None, output: str) -> None:
    """Show progress and compliance, and once it is over the result."""

    def question(synced: Synced) -> statuses.Status | None:
        now_ms = clock.now_ms()
        lifecycle.repair(synced.stores, now_ms)
        experiment = statuses.find(synced.stores.ledger, number)
        return statuses.status(synced, experiment, now_ms) if experiment else None

    found = ask_as_registered(question)
    fields = asdict(found) if found else dict.fromkeys(statuses.Status.__struct_fields__)
    blocks = wording.status_blocks(found) if found else [Line(_NONE_YET)]
    console.print_result(output, blocks, **fields, method=wording.STATUS_METHOD)


@click.command()
@options.yes
def stop(yes: bool) -> None:
    """End the experiment early, for good.

    New sessions get an empty overlay. `status` then gives the result, labelled as stopped early.
    """
    with open_stores(Home.locate()) as stores:
        progress = summary_of(lifecycle.running(stores, clock.now_ms()), clock.now_ms())
        question = (
            f"Stop experiment {progress.number} on day {progress.day} of {progress.days}? It "
            "cannot be resumed, and its result will be labelled as stopped early."
        )
        if not console.agreed(question, yes=yes):
            return
        stopped = lifecycle.stop(stores, clock.now_ms())
    console.print_blocks([wording.headline(summary_of(stopped, clock.now_ms()))])


@click.command()
@click.argument("file", required=False, type=options.FILE)
@_number
@valued("--hash HEX", "The design hash announced at the start.", "announced")
@options.output("json")
def verify(file: Path | None, number: int | None, announced: str | None, output: str) -> None:
    """Check that a schedule follows from its design and seed.

    With --format json it writes a FILE that anyone can check with this command. That names no
    file, project or session. The exit code is 1 if a check fails.
    """
    if file and number is not None:
        raise GaugedError("Give a FILE or --number, not both.")
    shown = design.read_proof(file) if file else _own_proof(number)
    checks = design.checks_of(shown, announced)
    is_verified = all(check.holds for check in checks)
    blocks = wording.verification(shown, checks)
    console.print_result(output, blocks, verified=is_verified, checks=checks, **asdict(shown))
    if not is_verified:
        sys.exit(1)


def _own_proof(number: int | None) -> design.Proof:
    with open_stores(Home.locate()) as stores:
        if experiment := statuses.find(stores.ledger, number):
            return experiment.proof(clock.now_ms())
    raise GaugedError(_NONE_YET)
