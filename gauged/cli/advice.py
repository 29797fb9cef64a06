"""The commands `advise`, `apply` and `undo`."""

from collections.abc import Sequence

import click
from msgspec.structs import asdict

from gauged.advice import applied, harm, numbering, wording
from gauged.advice.adviser import Adviser, Ranking
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import config_file, words
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.text import clean, key_of, printable
from gauged.core.window import moment_of
from gauged.evidence.stores import open_stores
from gauged.harnesses.edits import Edit
from gauged.index.queries.contents import Contents
from gauged.index.queries.view import View
from gauged.index.scope import Filter, find_project
from gauged.index.store import Synced
from gauged.report.tables import Listing, as_asked
from gauged.system.home import Home


@click.command()
@options.output("json", "csv")
@click.option("--all", "everything", is_flag=True, help="Every line and every name.")
@options.listing
@click.option("--project", metavar="NAME", help="Leave out what concerns only other projects.")
@options.harness
@options.demo
def advise(
    output: str,
    everything: bool,
    listing: Listing,
    project: str | None,
    harness: str | None,
    demo: bool,
) -> None:
    """List the unused skills and servers that are safe to hide.

    Each line has its evidence, its predicted saving and the exact change. Nothing is changed until
    you run `gauged apply N`.
    """

    def question(synced: Synced) -> tuple[Ranking, list[Finding]]:
        adviser = Adviser(_advised(synced, harness))
        numbering.keep_numbers(adviser)
        ranking = adviser.ranking.about(project and find_project(synced.db, clean(project)))
        return ranking, [*harm.findings(adviser), *adviser.keep.findings(adviser.used.names)]

    ranking, findings = ask(question, demo=demo, only_reads=True)
    table = wording.table(ranking, findings, everything=everything)
    if output == "json":
        fields = asdict(ranking) | {"rows": as_asked([table], listing)[0].rows}
        console.print_json(demo=demo, method=wording.METHOD, **fields, findings=findings)
        return
    table = table._replace(title=console.DEMO.strip() if demo else None)
    console.print_table(table, output, listing._replace(limit=0) if everything else listing)


def _advised(synced: Synced, harness: str | None) -> Contents:
    view = View(synced, Filter(harness=harness))
    if not (contents := view.of_default_harness):
        raise GaugedError(
            f"gauged does not edit {view.harness.title}'s settings. For what is worth changing, "
            "with the setting for each, run: gauged show findings --all"
        )
    return contents


@click.command()
@click.argument("numbers", metavar="N...", nargs=-1, required=True, type=int)
@click.option("--keep", multiple=True, metavar="NAME", help="Leave this one be. Can be repeated.")
@options.dry_run
@options.yes
def apply(numbers: Sequence[int], keep: Sequence[str], dry_run: bool, yes: bool) -> None:
    """Make the change that `gauged advise` numbered N.

    Shows the diff and asks first. It sets only documented keys in Claude Code's settings, and
    `gauged undo` takes them out again.
    """
    from gauged.research import api as research  # Slow to import, and only this command needs it.

    def question(synced: Synced) -> tuple[list[str], applied.Applied]:
        stores, config = synced.stores, synced.stores.home.config
        if stores.config_mistakes and config_file.has_advice_mistake(config):
            raise GaugedError(
                f"The [advice] section of {config} has a mistake, so gauged cannot tell what you "
                "want to keep. Nothing was changed. Fix it and run the command again."
            )
        if research.is_experiment_running(stores.ledger):
            console.Terminal().warning("An experiment is running, and this would change both arms.")
        adviser = Adviser(_advised(synced, None))
        lines = {n: numbering.recall(adviser, n) for n in numbers}
        seen = {name for line in lines.values() for name in line.names}
        for name in keep:
            if key_of(clean(name)) not in seen:
                problem = f"--keep {name}: the advice has no such name."
                raise GaugedError(f"{problem} Nothing was changed.")
        # Only what the user saw, and of that only what is still unused.
        seen -= {key_of(clean(name)) for name in keep}
        others = {o.key[1] for p in adviser.plans for o in p.chosen if key_of(o.key[1]) not in seen}
        adviser = Adviser(adviser.contents, others)
        chosen = [numbering.find(adviser, line, number) for number, line in lines.items()]
        rows = [plan.advice for plan in chosen]
        said = [f"{row.number}. {wording.headline(row)}" for row in rows]
        if stores.has_left_out() and any(row.project is None for row in rows):
            said.append(wording.UNSEEN_WARNING)
        return said, applied.propose(chosen, wording.done(rows))

    said, change = ask(question)
    denies = change.denies()
    said.append(f"Predicted saving: {wording.saving(change.predicted)}.")
    if denies:
        said.append(wording.DENY_WARNING)
    edits = [file.setting() for file in change.files]
    if not _agreed(said, edits, "Make this change?", dry_run=dry_run, yes=yes):
        return
    with open_stores(Home.locate()) as stores:
        is_changed = applied.apply(stores, change)
    if is_changed:
        print(f"Applied. {_when(denies=denies)}, and the report will measure it.")
        print("To take it back, run: gauged undo")
    else:
        print("The settings already say so. Nothing was changed.")


@click.command()
@click.argument("number", metavar="[CHANGE]", required=False, type=int)
@click.option("--list", "listing", is_flag=True, help="List the changes that can be undone.")
@options.dry_run
@options.yes
def undo(number: int | None, listing: bool, dry_run: bool, yes: bool) -> None:
    """Take back the last change that `gauged apply` made.

    Reverts only that change: whatever else has been edited since stays. Give a CHANGE from --list
    to take back an earlier one.
    """
    with open_stores(Home.locate()) as stores:
        standing = applied.standing(stores.ledger)
        lines = {
            n: f"Change {n}, {words.minute(moment_of(entry.at_ms))}: "
            f"{entry.body.what} ({words.listing(entry.body.names, 3)})"
            for n, entry in standing.items()
        }
        if listing:
            print("\n".join(map(printable, lines.values())) or "There is no change to undo.")
            return
        if not standing:
            raise GaugedError("There is no change to undo. Only `gauged apply` makes one.")
        number = max(standing) if number is None else number
        if number not in standing:
            raise GaugedError(f"There is no change {number} to undo. Run: gauged undo --list")
        entry = standing[number]
        edits, denies = [file.clearing() for file in entry.body.files], entry.body.denies()
        said = [lines[number], wording.UNDO_WARNING] if denies else [lines[number]]
        if _agreed(said, edits, "Take it back?", dry_run=dry_run, yes=yes):
            applied.undo(stores, entry)
            print(f"Undone. {_when(denies=denies)}.")


def _when(*, denies: bool) -> str:
    return f"It takes effect {'in open sessions too' if denies else 'by the next session'}"


def _agreed(said: list[str], edits: list[Edit], question: str, *, dry_run: bool, yes: bool) -> bool:
    print("\n".join(map(printable, said)))
    for edit in edits:
        console.print_diff(edit.diff())
    return console.agreed(question, yes=yes, dry_run=dry_run)
