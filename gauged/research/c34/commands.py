"""`gauged study run c34`."""

import math
import os
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from gauged.cli.shared import console, options
from gauged.cli.shared.options import FILE, FOLDER, valued
from gauged.core import clock, config_file, words
from gauged.core.errors import GaugedError
from gauged.evidence.stores import open_stores
from gauged.harnesses.claude_code import headless
from gauged.report import text
from gauged.research.c34 import records as c34_records
from gauged.research.c34 import wording
from gauged.research.c34.records import Arm
from gauged.research.c34.result import PUBLISHED_QUESTIONS, judge, record
from gauged.research.c34.run import preview, stages
from gauged.research.c34.run.plan import ANSWERER, ARMS, WRITER, Trial, prepare
from gauged.research.c34.run.sessions import StoppedError
from gauged.research.studies import drift
from gauged.system.home import Home

_INTERRUPTED = 130
_ARM_NAMES = ", ".join(arm.label for arm in ARMS)
_RECORDS_HELP = (
    "The records to judge. With --corpus, where to keep them. Default: ./gauged-c34-NAME."
)
_SAMPLE_HELP = f"The most questions to ask. Default: {PUBLISHED_QUESTIONS}."
_BUDGET_HELP = "Stop once this is spent in all. Default: twice the estimate."


class _RunOptions(msgspec.Struct):
    """The options that may differ each time the experiment is resumed, unlike those in its plan."""

    budget: float | None
    jobs: int
    claude: str
    claude_settings: Path | None
    dry_run: bool


def _arms(_context: click.Context, _option: click.Parameter, typed: str | None) -> list[Arm] | None:
    if typed is None:
        return None
    known = {name: arm for arm in ARMS for name in (arm.label, arm.lower())}
    try:
        return sorted({known[name.strip().lower()] for name in typed.split(",")})
    except KeyError as error:
        raise click.BadParameter(f"{error} is not one of {_ARM_NAMES}.") from None


def _dollars(_context: click.Context, _option: click.Parameter, typed: str | None) -> float | None:
    if typed is None:
        return None
    amount: float = click.FLOAT(typed.removeprefix("$"))
    if not 0 < amount < math.inf:
        raise click.BadParameter(f"{typed} is not a number of dollars above 0.")
    return amount


@click.command()
@valued("--records DIR", _RECORDS_HELP, type=FOLDER)
@valued("--corpus DIR", "Run it on these documents.", type=FOLDER)
@valued("--questions", "Your own questions, as JSON or CSV.", type=FILE)
@valued("--index", "Your own index, shown word for word.", type=FILE)
@valued("--compare-index", "A second index, run as one more arm.", type=FILE)
@valued("--arms LIST", f"Only some of: {_ARM_NAMES}.", callback=_arms)
@valued("--sample N", _SAMPLE_HELP, type=click.IntRange(1))
@valued("--model NAME", f"Who answers. Default: {ANSWERER}.")
@valued("--writer-model NAME", f"Who writes. Default: {WRITER}.")
@valued("--budget USD", _BUDGET_HELP, callback=_dollars)
@valued("--jobs N", "Sessions at once. Default: 4.", type=click.IntRange(1, 32), default=4)
@valued("--claude PROGRAM", "The Claude Code to run.", default="claude")
@valued("--claude-settings", "A settings file that its login needs.", type=FILE)
@click.option("--dry-run", is_flag=True, help="Show the plan and its cost, and run nothing.")
@options.yes
@click.option("--exploratory", is_flag=True, help="Give the figures and no verdict.")
@valued("--assert-json", "Fail if the result differs from this.", "saved", type=FILE)
@options.output("json")
def c34(records: Path | None, corpus: Path | None, yes: bool, **given: Any) -> None:
    """Does search find answers as well as an index?

    With --records alone, judges runs that were recorded. With --corpus, runs the experiment on your
    documents through your own Claude Code: it shows the cost and asks first, and the same command
    resumes it.
    """
    exploratory, saved, output = (given.pop(name) for name in ("exploratory", "saved", "output"))
    if corpus is None:
        if records is None:
            raise GaugedError("Say what to judge: --records DIR, or --corpus DIR to run it.")
        source_of = click.get_current_context().get_parameter_source
        if typed := [name for name in given if source_of(name) is ParameterSource.COMMANDLINE]:
            raise GaugedError(f"--{typed[0].replace('_', '-')} goes with --corpus DIR.")
        _judge(records, exploratory, saved, output)
        return
    how = _RunOptions(**{name: given.pop(name) for name in _RunOptions.__struct_fields__})
    folder = records or Path(f"gauged-c34-{os.path.basename(os.path.realpath(corpus))}")
    trial = prepare(folder, corpus, given)
    try:
        if _run(trial, how, yes, output):
            _judge(folder, exploratory, saved, output)
    except StoppedError:
        if stages.is_frozen(trial):
            _judge(folder, exploratory, None, output)
        raise


def _run(trial: Trial, how: _RunOptions, yes: bool, output: str) -> bool:
    """Run what is left of the experiment, and return whether there is now a result."""
    left = preview.estimate(trial, config_file.load(Home.locate().config).settings)
    budget = how.budget or trial.plan.budget_usd or left.default_budget
    plan = text.layout(preview.blocks(trial, left, budget), console.page()._replace(colour=False))
    if how.dry_run:
        if output == "json":
            figures = {"steps": [step._asdict() for step in left.steps], "dollars": left.dollars}
            console.print_json(verdict=None, **figures, spent=left.spent, budget=budget)
        else:
            print(plan)
        return False
    if not left.steps and stages.is_frozen(trial):
        changed = " The documents have changed since." if trial.corpus_changed else ""
        console.tell(
            f"The experiment in {trial.folder} is finished.{changed} "
            "To run another, name a new folder with --records DIR."
        )
        return True
    claude = headless.find(how.claude, how.claude_settings)
    console.tell(plan)
    if not budget:
        raise GaugedError("A model has no list price, so say what may be spent: --budget USD.")
    if not (yes or console.confirm("Run it?")):
        console.tell("Nothing was run.")
        return False
    try:
        stages.resume(trial, claude, budget, how.jobs, console.Terminal())
    except KeyboardInterrupt:
        console.tell("Interrupted. What was done is kept: run the same command again to go on.")
        raise SystemExit(_INTERRUPTED) from None
    console.tell(f"Done. The records are in {words.path(str(trial.folder))}.")
    return True


def _judge(folder: Path, exploratory: bool, saved: Path | None, output: str) -> None:
    result = judge(c34_records.load(folder), exploratory=exploratory)
    with open_stores(Home.locate()) as stores:
        record(stores.ledger, clock.now_ms(), result)
    console.print_result(output, wording.blocks(result), **msgspec.structs.asdict(result))
    if saved:
        drift.assert_same(result, saved)
