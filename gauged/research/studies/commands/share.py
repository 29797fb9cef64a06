"""`gauged study export` and `compare`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import asdict

from gauged.cli.shared import console, options
from gauged.cli.shared.options import valued
from gauged.cli.shared.source import ask
from gauged.core import clock, words
from gauged.core.output import spaced
from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.index.store import Synced
from gauged.report import markdown
from gauged.report.table import SCHEMA_VERSION, as_json
from gauged.research.c34 import share as c34_share
from gauged.research.studies import lookup, share, spec_file
from gauged.research.studies import runs as running
from gauged.research.studies.manifest import Study
from gauged.research.studies.share import Export
from gauged.research.studies.wording import share as share_wording
from gauged.system import disk
from gauged.system.home import Home

_FORMATS = click.Choice(["markdown", "json"], case_sensitive=False)
_EXPORT = click.Path(dir_okay=False, path_type=Path)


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
    shared: Export
    if typed.lower() in spec_file.RECORDED_STUDIES:
        shared = c34_share.to_export(Home.locate(), picks_a_run=bool(chosen or exploratory))
    else:
        shared = ask(lambda synced: _stored_run(synced, typed, chosen, exploratory))
    texts = {
        "markdown": markdown.layout(share_wording.in_full({"Result": shared})),
        "json": as_json({"schema_version": SCHEMA_VERSION, **asdict(shared)}),
    }
    if folder is None:
        print(texts[output])
        return
    folder.mkdir(parents=True, exist_ok=True)
    identity = shared.run if isinstance(shared, share.Shared) else shared.evidence_sha256[:12]
    for suffix, text in zip((".md", ".json"), texts.values(), strict=True):
        path = folder / f"{shared.study}-{identity}{suffix}"
        disk.write_atomically(path, f"{text}\n".encode())
        console.tell(f"Wrote {path}.")


def _stored_run(synced: Synced, typed: str, chosen: str | None, exploratory: bool) -> Export:
    ledger = synced.stores.ledger
    study = lookup.find(ledger, typed)
    if chosen in (None, running.LAST) and not running.last(ledger, study, exploratory=exploratory):
        explores = exploratory or study.written.spec.is_descriptive
        counted = None if explores else lookup.registration_of(ledger, study)
        running.run(synced, Study(study.written, counted), clock.now_ms(), console.Terminal())
    first = None if chosen or exploratory else running.result_of(ledger, study)
    wanted = chosen or running.LAST
    _, at_ms, look = first or running.find(ledger, study, wanted, exploratory=exploratory)
    kind = "registered" if look.registration else "exploratory"
    console.tell(f"This is the {kind} run {look.run}, of {words.minute(moment_of(at_ms))}.")
    return running.stored(ledger, look).shared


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
        loaded = share.load(path)
        name = clean(path.stem if stems[path.stem] == 1 else str(path))
        studies.setdefault(share.kind_of(loaded), {})[name] = loaded
    if output == "json":
        named = [(name, one) for some in studies.values() for name, one in some.items()]
        console.print_json(rows=[{"file": n, **asdict(one)} for n, one in named])
    elif output == "markdown":
        print(markdown.layout(spaced(*map(share_wording.in_full, studies.values()))))
    else:
        console.print_blocks(spaced(*map(share_wording.in_brief, studies.values())))
