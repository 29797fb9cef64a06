"""The command `advise`."""

import click
from msgspec.structs import asdict

from gauged.advice import harm, numbering, wording
from gauged.advice.adviser import Adviser, Ranking
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core.findings import Finding
from gauged.core.output import Table
from gauged.core.text import clean
from gauged.index.queries.contents import Contents
from gauged.index.scope import find_project
from gauged.index.store import Synced


@click.command()
@options.output("json", "csv")
@click.option("--all", "everything", is_flag=True, help="Every line, not only the first eight.")
@click.option("--project", metavar="NAME", help="Leave out what concerns only other projects.")
@options.demo
def advise(output: str, everything: bool, project: str | None, demo: bool) -> None:
    """Rank what costs most and returns least.

    Each line has its evidence, its predicted saving and the exact change. Nothing is changed until
    you run `gauged apply N`.
    """

    def question(synced: Synced) -> tuple[Ranking, list[Finding]]:
        adviser = Adviser(Contents(synced.db, synced.stores))
        numbering.keep_numbers(adviser)
        ranking = adviser.ranking.about(project and find_project(synced.db, clean(project)))
        return ranking, [*harm.findings(adviser), *adviser.keep.findings(adviser.used.names)]

    ranking, findings = ask(question, demo=demo)
    if output == "json":
        console.print_json(demo=demo, method=wording.METHOD, **asdict(ranking), findings=findings)
    elif output == "csv":
        console.print_table(Table(ranking.rows, [], wording.METHOD), output)
    else:
        console.print_blocks(wording.blocks(ranking, findings, everything=everything), demo=demo)
