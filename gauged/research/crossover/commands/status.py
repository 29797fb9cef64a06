"""During a crossover and after it: `status`, `stop` and `verify`."""

import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import clock
from gauged.core.errors import GaugedError
from gauged.core.output import Line
from gauged.evidence.stores import open_stores
from gauged.index.store import Synced
from gauged.research.crossover import lifecycle, proof
from gauged.research.crossover import status as standing
from gauged.research.crossover.progress import summary_of
from gauged.research.crossover.status import Status
from gauged.research.crossover.wording import status as status_wording
from gauged.research.crossover.wording.headline import headline
from gauged.system.home import Home

_NONE_YET = "No experiment has been started. Begin with: gauged experiment plan"
_number = click.option(
    "--number", type=int, metavar="N", help="An earlier experiment, not the latest."
)


@click.command()
@_number
@options.output("json")
def status(number: int | None, output: str) -> None:
    """Show progress and compliance, and once it is over the result."""

    def question(synced: Synced) -> Status | None:
        now_ms = clock.now_ms()
        lifecycle.repair(synced.stores, now_ms)
        experiment = standing.find(synced.stores.ledger, number)
        return standing.status(synced, experiment, now_ms) if experiment else None

    found = ask(question)
    if output == "json":
        fields = asdict(found) if found else dict.fromkeys(Status.__struct_fields__)
        console.print_json(**fields, method=status_wording.STATUS_METHOD)
    else:
        console.print_blocks(status_wording.status_blocks(found) if found else [Line(_NONE_YET)])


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
    console.print_blocks([headline(summary_of(stopped, clock.now_ms()))])


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@_number
@click.option("--hash", "announced", metavar="HEX", help="The design hash announced at the start.")
@options.output("json")
def verify(file: Path | None, number: int | None, announced: str | None, output: str) -> None:
    """Check that a schedule follows from its design and seed.

    With --format json it writes a FILE that anyone can check with this command. That names no
    file, project or session. The exit code is 1 if a check fails.
    """
    if file and number is not None:
        raise GaugedError("Give a FILE or --number, not both.")
    shown = proof.read(file) if file else _own_proof(number)
    checks = proof.checks(shown, announced)
    is_verified = all(check.holds for check in checks)
    if output == "json":
        console.print_json(verified=is_verified, checks=checks, **asdict(shown))
    else:
        console.print_blocks(status_wording.verification(shown, checks))
    if not is_verified:
        sys.exit(1)


def _own_proof(number: int | None) -> proof.Proof:
    with open_stores(Home.locate()) as stores:
        experiment = standing.find(stores.ledger, number)
    if experiment is None:
        raise GaugedError(_NONE_YET)
    return proof.proof_of(experiment, clock.now_ms())
