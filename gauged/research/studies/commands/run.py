"""`gauged study run`, and the runs that were stored."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import Struct

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.output import Column, Table
from gauged.core.steps import Mode
from gauged.core.text import clean
from gauged.core.window import DAY_MS, moment_of, parse_window
from gauged.evidence.stores import open_stores
from gauged.index.scope import find_project
from gauged.index.store import Synced
from gauged.report.table import SCHEMA_VERSION
from gauged.research.studies import drift, lookup, spec_file
from gauged.research.studies import runs as running
from gauged.research.studies.manifest import Question
from gauged.research.studies.result import Result
from gauged.research.studies.wording import run as run_wording
from gauged.system.home import Home

_FLAGS = ("--exploratory", "--demo")


class _Run(click.Command):
    """C34 judges records, not a history, and has options of its own."""

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        for place, (before, word) in enumerate(zip(["", *args], args, strict=False)):
            is_value = before.startswith("-") and "=" not in before and before not in _FLAGS
            if word.lower() in spec_file.RECORDED_STUDIES and not is_value:
                from gauged.research.c34.commands import c34

                others = [*args[:place], *args[place + 1 :]]
                return c34.make_context(f"{info_name} c34", others, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


class _Asked(Struct):
    """The options that narrow a run's sessions."""

    since: str | None
    until: str | None
    project: str | None
    mode: str | None


@click.command(cls=_Run)
@click.argument("typed", metavar="NAME|FILE")
@click.option("--exploratory", is_flag=True, help="Use all history, and give no verdict.")
@click.option(
    "--again",
    metavar="[RUN]",
    is_flag=False,
    flag_value=running.LAST,
    help="Work out the last run, or this one, anew from the archive.",
)
@click.option(
    "--assert-json",
    "saved",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Fail if the result differs from this file.",
)
@click.option("--until", metavar="DATE", help="Close the window with this day.")
@click.option("--since", metavar="DATE", help=f"Explore from this day on: {options.DATES}.")
@click.option("--project", metavar="NAME", help="Explore one project.")
@click.option(
    "--mode",
    type=click.Choice([mode.value for mode in Mode], case_sensitive=False),
    help="Explore sessions of this mode.",
)
@options.demo
@options.output("json")
def run(
    typed: str,
    exploratory: bool,
    again: str | None,
    saved: Path | None,
    demo: bool,
    output: str,
    **narrowing: str | None,
) -> None:
    """Give each prediction with its counts, then the verdict.

    Every run is recorded, with a manifest of its evidence. For search against an index, see:
    gauged study run c34 --help
    """
    asked = _Asked(**narrowing)
    if again and (demo or any(narrowing.values())):
        raise GaugedError("--again repeats a run as it was, so nothing can narrow it.")
    expected = drift.read_json(saved) if saved else {}
    if again == running.LAST and isinstance(expected.get("run"), str):
        again = str(expected["run"])

    def question(synced: Synced) -> Result:
        db, stores, terminal = synced.db, synced.stores, console.Terminal()
        study = lookup.find(stores.ledger, typed)
        if again:
            look = running.find(stores.ledger, study, again, exploratory=exploratory)
            return running.again(db, stores, look.body, terminal)
        put = _question(synced, study, asked, exploratory=exploratory or demo)
        return running.run(db, stores, put, clock.now_ms(), terminal)

    result = ask(question, demo=demo)
    fields = msgspec.structs.asdict(result)
    if output == "json":
        console.print_json(**fields)
    else:
        console.print_blocks(run_wording.blocks(result), demo=demo)
    if saved:
        if expected.get("run", result.run) != result.run:
            console.tell("The saved run had other evidence. To check that run itself, add --again.")
        drift.assert_same({"schema_version": SCHEMA_VERSION, **fields}, saved)


def _question(synced: Synced, study: lookup.Study, asked: _Asked, *, exploratory: bool) -> Question:
    written, window = study.written, parse_window(asked.since, asked.until, datetime.now(UTC))
    if (window.until_ms or 0) > clock.now_ms() + DAY_MS:
        raise GaugedError(f"--until {asked.until} has not come yet. Leave it out, or say today.")
    if not (exploratory or written.spec.is_descriptive):
        if asked.since or asked.project or asked.mode:
            raise GaugedError(
                "A registered study's population is frozen. To narrow it, add --exploratory."
            )
        registration = lookup.registration_of(synced.stores.ledger, study)
        if not window.holds(registration.at_ms):
            raise GaugedError(
                f"--until {asked.until} is before the study was registered. "
                "To look at that time, add --exploratory."
            )
        return Question(written, registration, window)
    if asked.mode:
        population = msgspec.structs.replace(written.spec.population, modes=(Mode(asked.mode),))
        spec = msgspec.structs.replace(written.spec, population=population)
        written = msgspec.structs.replace(written, spec=spec)
    project = asked.project and find_project(synced.db, clean(asked.project))
    return Question(written, None, window, project)


class _Taken(Struct):
    run: str
    at: datetime | None
    exploratory: bool
    below_floor: bool
    verdict: str | None


@click.command()
@click.argument("typed", metavar="NAME")
@options.output("json")
def runs(typed: str, output: str) -> None:
    """List every look that was taken at a study."""
    with open_stores(Home.locate()) as stores:
        name = lookup.find(stores.ledger, typed).written.spec.name
        rows = [
            _Taken(
                look.run, moment_of(at_ms), not look.registration, look.below_floor, look.verdict
            )
            for _, at_ms, look in running.looks(stores.ledger, name)
        ]
    columns = [
        Column("Run", lambda row: row.run),
        Column("When", lambda row: words.minute(row.at)),
        Column("Floors", lambda row: "not met" if row.below_floor else "met"),
        Column("Verdict", lambda row: row.verdict or "none (exploratory)"),
    ]
    method = (
        f"The same evidence gives the same run. To repeat one: gauged study run {name} --again RUN"
    )
    console.print_table(Table(rows, columns, method, title=f"Runs of {name}"), output)


class _File(Struct):
    path: str | None
    """None once it has been forgotten."""
    generation: int | None
    length: int
    xxh128: str


@click.command()
@click.argument("typed", metavar="NAME")
@click.option(
    "--run", "chosen", metavar="RUN", default=running.LAST, help="Not the last, but this."
)
@click.option("--exploratory", is_flag=True, help="The last exploratory run.")
@options.output("json", "csv")
def evidence(typed: str, chosen: str, exploratory: bool, output: str) -> None:
    """List the files that a run was made from."""
    with open_stores(Home.locate()) as stores:
        study = lookup.find(stores.ledger, typed)
        look = running.find(stores.ledger, study, chosen, exploratory=exploratory).body
        rows = []
        for held in running.stored(stores.ledger, look).manifest.files:
            file = stores.archive.catalog.file(held.file)
            path, generation = (clean(file.path), file.generation) if file else (None, None)
            rows.append(_File(path, generation, held.length, held.xxh128))
    columns = [
        Column("File", lambda row: words.path(row.path)),
        Column("Bytes", lambda row: words.number(row.length), right=True),
        Column("XXH3-128", lambda row: row.xxh128[:16]),
    ]
    method = "Each hash is of the file's first so many bytes. JSON and CSV give it whole."
    table = Table(rows, columns, method, title=f"Evidence of run {look.run}")
    console.print_table(table, output, run=look.run)
