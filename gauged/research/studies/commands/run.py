"""`gauged study run`, and the commands that list, export and compare runs."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from msgspec import Struct
from msgspec.structs import asdict, replace

from gauged.cli.shared import console, options
from gauged.cli.shared.options import valued
from gauged.cli.shared.source import ask_as_registered
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.output import Column, Table, figure, spaced
from gauged.core.steps import Mode
from gauged.core.text import clean
from gauged.core.window import DAY_MS, moment_of, parse_window
from gauged.evidence.stores import open_stores
from gauged.index.scope import find_project
from gauged.index.store import Synced
from gauged.report import markdown
from gauged.report.json_csv import SCHEMA_VERSION, as_json
from gauged.report.tables import Listing
from gauged.research.c34 import result as c34_result
from gauged.research.structs import copied
from gauged.research.studies import drift, runs, spec_file
from gauged.research.studies.manifest import Study
from gauged.research.studies.result import Export, Result, Shared, kind_of, load_export
from gauged.research.studies.wording import share as share_wording
from gauged.research.studies.wording import terminal
from gauged.system import disk
from gauged.system.home import Home

_FLAGS = ("--exploratory", "--demo")
_MODES = click.Choice([mode.value for mode in Mode], case_sensitive=False)
_FORMATS = click.Choice(["markdown", "json"], case_sensitive=False)
_EXPORT = click.Path(dir_okay=False, path_type=Path)
_AGAIN_HELP = "Work out the last run, or this one, anew from the archive."


class _Run(click.Command):
    """C34 judges records, not a history, and has options of its own."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any
    ) -> click.Context:
        for place, (before, word) in enumerate(zip(["", *args], args, strict=False)):
            is_value = before.startswith("-") and "=" not in before and before not in _FLAGS
            if word.lower() in spec_file.RECORDED_STUDIES and not is_value:
                from gauged.research.c34.commands import c34

                others = [*args[:place], *args[place + 1 :]]
                return c34.make_context(f"{info_name} c34", others, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


@click.command(cls=_Run)
@click.argument("typed", metavar="NAME|FILE")
@click.option("--exploratory", is_flag=True, help="Use all history, and give no verdict.")
@valued("--again [RUN]", _AGAIN_HELP, is_flag=False, flag_value=runs.LAST)
@valued("--assert-json", "Fail if the result differs from this file.", "saved", type=options.FILE)
@valued("--until DATE", "Close the window with this day.")
@valued("--since DATE", f"Explore from this day on: {options.DATES}.")
@valued("--project NAME", "Explore one project.")
@valued("--mode", "Explore sessions of this mode.", type=_MODES)
@options.demo
@options.output("json")
def run(
    typed: str, again: str | None, saved: Path | None, demo: bool, output: str, **asked: Any
) -> None:
    """Answer a study's question, and say what the answer means.

    For the names and their questions, run `gauged study list`. Every run is recorded, with a list
    of the files that it read. For search against an index, see:
    gauged study run c34 --help
    """
    exploratory = asked.pop("exploratory")
    if again and (demo or any(asked.values())):
        raise GaugedError("--again repeats a run as it was, so nothing can narrow it.")
    expected = drift.read_json(saved) if saved else {}
    if again == runs.LAST and isinstance(expected.get("run"), str):
        again = str(expected["run"])

    def question(synced: Synced) -> Result:
        ledger = synced.stores.ledger
        study = runs.find_study(ledger, typed)
        if again:
            look = runs.find_run(ledger, study, again, exploratory=exploratory)
            return runs.again(synced, look.body, console.Terminal())
        study = _narrowed(synced, study, exploratory or demo, **asked)
        return runs.run(synced, study, clock.now_ms(), console.Terminal())

    result = ask_as_registered(question, demo=demo)
    if output == "json":
        console.print_json(**asdict(result))
    else:
        console.print_blocks(terminal.blocks(result), demo=demo)
    if saved:
        if expected.get("run", result.run) != result.run:
            console.tell("The saved run had other evidence. To check that run itself, add --again.")
        drift.assert_same(result, saved)


def _narrowed(synced: Synced, study: Study, exploratory: bool, **asked: str | None) -> Study:
    since, until, project, mode = (asked[name] for name in ("since", "until", "project", "mode"))
    written, window = study.written, parse_window(since, until, datetime.now(UTC))
    if (window.until_ms or 0) > clock.now_ms() + DAY_MS:
        raise GaugedError(f"--until {until} has not come yet. Leave it out, or say today.")
    if not (exploratory or written.spec.is_descriptive):
        if since or project or mode:
            raise GaugedError(
                "A registered study's population is frozen. To narrow it, add --exploratory."
            )
        registration = runs.registration_of(synced.stores.ledger, study)
        if not window.holds(registration.at_ms):
            raise GaugedError(
                f"--until {until} is before the study was registered. "
                "To look at that time, add --exploratory."
            )
        return Study(written, registration, window)
    if mode:
        population = replace(written.spec.population, modes=(Mode(mode),))
        written = replace(written, spec=replace(written.spec, population=population))
    return Study(written, None, window, project and find_project(synced.db, clean(project)))


class _Taken(Struct):
    run: str
    at: datetime | None
    exploratory: bool
    below_floor: bool
    verdict: str | None


@click.command("runs")
@click.argument("typed", metavar="NAME")
@options.output("json")
def list_runs(typed: str, output: str) -> None:
    """List every run of a study."""
    with open_stores(Home.locate()) as stores:
        name = runs.find_study(stores.ledger, typed).written.spec.name
        rows = [
            copied(_Taken, look, at=moment_of(at_ms), exploratory=not look.registration)
            for _, at_ms, look in runs.looks(stores.ledger, name)
        ]
    columns = [
        Column("Run", lambda row: row.run),
        Column("When", lambda row: words.minute(row.at)),
        Column("Data", lambda row: "too little" if row.below_floor else "enough"),
        Column("Verdict", lambda row: row.verdict or "none (exploratory)"),
    ]
    method = "The same evidence gives the same run. To repeat one: "
    method += f"gauged study run {name} --again RUN"
    console.print_table(Table(rows, columns, method, title=f"Runs of {name}"), output)


class _File(Struct):
    path: str | None
    """None once it has been forgotten."""
    generation: int | None
    length: int
    xxh128: str


@click.command()
@click.argument("typed", metavar="NAME")
@valued("--run RUN", "Not the last, but this.", "chosen", default=runs.LAST)
@click.option("--exploratory", is_flag=True, help="The last exploratory run.")
@options.output("json", "csv")
@options.listing
def evidence(typed: str, chosen: str, exploratory: bool, output: str, listing: Listing) -> None:
    """List the files that a run was made from."""
    with open_stores(Home.locate()) as stores:
        study = runs.find_study(stores.ledger, typed)
        look = runs.find_run(stores.ledger, study, chosen, exploratory=exploratory).body
        rows = []
        for held in runs.stored(stores.ledger, look).manifest.files:
            file = stores.archive.catalog.file(held.file)
            path, generation = (clean(file.path), file.generation) if file else (None, None)
            rows.append(_File(path, generation, held.length, held.xxh128))
    columns = [
        Column("File", lambda row: words.path(row.path)),
        figure("Bytes", lambda row: row.length),
        Column("XXH3-128", lambda row: row.xxh128[:16]),
    ]
    method = "Each hash is of the file's first so many bytes. JSON and CSV give it whole."
    table = Table(rows, columns, method, title=f"Evidence of run {look.run}", order="bytes")
    console.print_table(table, output, listing, run=look.run)


@click.command()
@click.argument("typed", metavar="NAME")
@valued("--run RUN", "This run, by its id, or `last`.", "chosen")
@click.option("--exploratory", is_flag=True, help="The last exploratory run.")
@valued("--format", "How to print it.", "output", type=_FORMATS, default="markdown")
@valued("--to", "Write both formats into this folder.", "folder", type=options.FOLDER)
def export(
    typed: str, chosen: str | None, exploratory: bool, output: str, folder: Path | None
) -> None:
    """Give a result to share: counts, versions and hashes only.

    It is the run that gave the first verdict. Before there is one, it is the last registered run,
    or failing that the last exploratory one. A study that has had no run is run first.
    """
    shared: Export | None
    if typed.lower() not in spec_file.RECORDED_STUDIES:
        shared = ask_as_registered(lambda synced: _stored_run(synced, typed, chosen, exploratory))
    elif chosen or exploratory:
        raise GaugedError("Only the last result of c34 is kept: --run and --exploratory pick none.")
    else:
        with open_stores(Home.locate()) as stores:
            shared = c34_result.latest(stores.ledger)
    if shared is None:
        raise GaugedError("c34 has no result yet. First run: gauged study run c34 --records DIR")
    texts = {
        "markdown": markdown.layout(share_wording.in_full({"Result": shared})),
        "json": as_json({"schema_version": SCHEMA_VERSION, **asdict(shared)}),
    }
    if folder is None:
        print(texts[output])
        return
    folder.mkdir(parents=True, exist_ok=True)
    identity = shared.run if isinstance(shared, Shared) else shared.evidence_sha256[:12]
    for suffix, text in zip((".md", ".json"), texts.values(), strict=True):
        path = folder / f"{shared.study}-{identity}{suffix}"
        disk.write_atomically(path, f"{text}\n".encode())
        console.tell(f"Wrote {path}.")


def _stored_run(synced: Synced, typed: str, chosen: str | None, exploratory: bool) -> Export:
    ledger = synced.stores.ledger
    study = runs.find_study(ledger, typed)
    if chosen in (None, runs.LAST) and not runs.last(ledger, study, exploratory=exploratory):
        explores = exploratory or study.written.spec.is_descriptive
        counted = None if explores else runs.registration_of(ledger, study)
        runs.run(synced, Study(study.written, counted), clock.now_ms(), console.Terminal())
    first = None if chosen or exploratory else runs.result_of(ledger, study)
    wanted = chosen or runs.LAST
    _, at_ms, look = first or runs.find_run(ledger, study, wanted, exploratory=exploratory)
    kind = "registered" if look.registration else "exploratory"
    console.tell(f"This is the {kind} run {look.run}, of {words.minute(moment_of(at_ms))}.")
    return runs.stored(ledger, look).shared


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=_EXPORT)
@options.output("markdown", "json")
def compare(paths: Sequence[Path], output: str) -> None:
    """Show several people's JSON exports side by side.

    Each column is headed by its file's name.
    """
    stems = Counter(path.stem for path in paths)
    studies: dict[str, dict[str, Export]] = {}
    for path in paths:
        loaded = load_export(path)
        name = clean(path.stem if stems[path.stem] == 1 else str(path))
        studies.setdefault(kind_of(loaded), {})[name] = loaded
    if output == "json":
        named = [(name, one) for some in studies.values() for name, one in some.items()]
        console.print_json(rows=[{"file": n, **asdict(one)} for n, one in named])
    elif output == "markdown":
        print(markdown.layout(spaced(*map(share_wording.in_full, studies.values()))))
    else:
        console.print_blocks(spaced(*map(share_wording.in_brief, studies.values())))
