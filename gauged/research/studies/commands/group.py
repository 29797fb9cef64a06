"""`gauged study`: what there is, registering it, and how far it has come."""

from collections.abc import Sequence

import click
from msgspec import Struct

from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask_as_registered
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.output import Column, Table
from gauged.core.text import printable
from gauged.core.window import moment_of
from gauged.evidence.stores import open_stores
from gauged.index.store import Synced
from gauged.report.tables import Listing
from gauged.research.c34 import result as c34
from gauged.research.studies import registry, runs, spec_file
from gauged.research.studies.commands import run
from gauged.research.studies.measures import FAMILIES, FLOORS
from gauged.research.studies.progress import History, Status, statuses
from gauged.research.studies.wording import figures, shipped, terminal
from gauged.system import locks
from gauged.system.home import Home


class _Listed(Struct):
    name: str
    title: str
    question: str
    """The title, in everyday words."""
    state: str
    verdict: str | None
    citation: str | None
    is_shipped: bool


class _Measure(Struct):
    name: str
    label: str
    unit: str
    family: str
    deconfounds: str | None
    can_be_floor: bool


@click.group(commands=[run.run, run.list_runs, run.evidence, run.export, run.compare])
def study() -> None:
    """Ask the questions of published studies about your own sessions.

    \b
    c26     Are memories and skills used more than notes?
    c26b    Are notes used more, since search finds them?
    c27     Do the skills that every session lists get used?
    c28     Are saved memories ever read again?
    c28b    Do replies quote memories that were never opened?
    census  How much of your memories and notes is metadata?
    c34     Does search find answers as well as an index?

    Start with: gauged study run c27 --exploratory
    """
    options.warn_if_nothing_counts()


@study.command("list")
@options.output("json")
def list_studies(output: str) -> None:
    """List the studies that ship with gauged, and your own."""
    with open_stores(Home.locate()) as stores:
        ledger, rows = stores.ledger, []
        registered = registry.current(ledger)
        written = spec_file.shipped() | {n: one.frozen.written for n, one in registered.items()}
        for name, one in written.items():
            registration, spec = registered.get(name), one.spec
            verdicts = registry.looks_at(ledger, registration).verdicts if registration else []
            state = "registered" if registration else "not registered"
            verdict, is_shipped = next(iter(verdicts), None), name in spec_file.shipped()
            question = shipped.question(name, one.sha256, spec.title)
            rows.append(
                _Listed(name, spec.title, question, state, verdict, spec.citation, is_shipped)
            )
        last = c34.latest(ledger)
    verdict = last.verdict if last else None
    rows.append(
        _Listed("c34", c34.TITLE, c34.QUESTION, "needs --records", verdict, c34.CITATION, True)
    )
    columns = [
        Column("Study", lambda row: row.name),
        Column("Question", lambda row: row.question),
        Column("State", lambda row: (row.verdict or row.state).removeprefix("instrument-")),
    ]
    method = (
        "A registered study collects your new sessions until it has enough for a verdict. "
        "For progress: gauged study status. "
        "To look at all your history now: gauged study run NAME --exploratory"
    )
    console.print_table(Table(rows, columns, method, title="Studies"), output)


@study.command()
@click.argument("typed", metavar="[NAME|FILE]...", nargs=-1)
@click.option("--new", "anew", is_flag=True, help="Register it again, and count from now.")
@options.unasked
def register(typed: Sequence[str], anew: bool) -> None:
    """Start a study: fix its rules, and count sessions from now.

    With no name, registers each shipped study that is not yet registered, as install does.
    """
    if anew and not typed:
        raise GaugedError("--new starts a study's count again. Name the study.")
    now_ms = clock.now_ms()
    with open_stores(Home.locate()) as stores, locks.locked(stores.home.lock("studies")):
        if not typed:
            added = registry.register_missing(stores.ledger, spec_file.shipped().values(), now_ms)
            print(f"Registered {', '.join(added)}." if added else "Every study is registered.")
        for written in [runs.to_register(stores.ledger, one) for one in typed]:
            registration, is_new = registry.register(stores.ledger, written, now_ms, anew=anew)
            name = figures.numbered(written.spec.name, registration.number)
            done = f"Registered {name}" if is_new else f"{name} was already registered"
            print(f"{done} at {words.minute(moment_of(registration.at_ms))}.")


@study.command()
@click.argument("typed", metavar="[NAME]...", nargs=-1)
@options.output("json")
def status(typed: Sequence[str], output: str) -> None:
    """Show how much of the data for a verdict each study has.

    It shows no result, so checking it cannot bias one.
    """

    def question(synced: Synced) -> list[Status]:
        ledger = synced.stores.ledger
        named = [runs.registration_of(ledger, runs.find_study(ledger, one)) for one in typed]
        chosen = named or list(registry.current(ledger).values())
        return statuses(History(synced.db, synced.stores, clock.now_ms()), chosen)

    found = ask_as_registered(question)
    blocks = terminal.status_blocks(found)
    console.print_result(output, blocks, method=terminal.STATUS_METHOD, rows=found)


@study.command()
@click.argument("typed", metavar="NAME")
def spec(typed: str) -> None:
    """Print a study's spec as TOML, to read or to start your own from."""
    with open_stores(Home.locate()) as stores:
        text = runs.find_study(stores.ledger, typed).written.text
    for line in text.rstrip("\n").split("\n"):
        print("\t".join(map(printable, line.split("\t"))))


@study.command()
@options.output("json")
@options.listing
def measures(output: str, listing: Listing) -> None:
    """List the measures that a spec can use."""
    rows = [
        _Measure(name, one.label, one.unit, family, one.deconfounds, name in FLOORS)
        for family, members in FAMILIES.items()
        for name, one in members.items()
    ]
    columns = [
        Column("Name", lambda row: row.name),
        Column("Measure", lambda row: figures.label(row.name)),
        Column("Unit", lambda row: f"{row.unit}, floor" if row.can_be_floor else row.unit),
    ]
    method = "An indented measure is a cross-check of the one above it, and is shown beside it."
    console.print_table(Table(rows, columns, method, title="Measures"), output, listing)
