"""What is most worth doing about the period's cost?"""

import shlex
from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import Block, Command, Labelled, Paragraph, spaced
from gauged.gauges import Column, Finding, Gauge, Report, Section, Table, Topic, View
from gauged.gauges.measures import memory_todo
from gauged.gauges.measures.savings import ADVICE, COLD_CACHE, savings
from gauged.harnesses import registry

_SHOWN = 3
_OF_MEMORY = "memory_"


def _lines(report: Report) -> Iterator[Section]:
    """Memory's findings have no saving to rank by, so they share the last place."""
    tidying = [
        f"{one.kind.removeprefix(_OF_MEMORY)} {words.count(len(one.names), 'file')}"
        for one in report.findings
        if one.kind.startswith(_OF_MEMORY)
    ]
    most = _SHOWN - bool(tidying or report.by_harness[1:])
    steps = [_step(one) for one in report.findings if one.saving][:most]
    if tidying:
        steps.append((f"Tidy memory: {', '.join(tidying)}.", "gauged show memory"))
    for number, (said, command) in enumerate(steps, 1):
        yield Section("Do first", [Paragraph(f"{number}. {said}", hanging=3), Command(command)])


def _saves(found: Finding) -> str:
    return words.saving(found.saving) if found.saving else ""


def _step(found: Finding) -> tuple[str, str]:
    """What to do, and its command. Advice's message says both what and why."""
    if found.kind == ADVICE:
        return f"{words.evidence(found)}. Saves {_saves(found)}.", f"gauged apply {found.item}"
    saves = "" if found.kind == COLD_CACHE else f" Saves {_saves(found)}."
    # Among several harnesses, its command says which this is.
    said = words.evidence(found).removeprefix(f"{registry.named(found.harness or '').title}: ")
    return f"{said}. {found.action}{saves}", found.run or ""


def _body(table: Table) -> list[Block]:
    return spaced(*map(_entry, table.listed))


def _entry(found: Finding) -> Iterator[Block]:
    yield Paragraph(words.evidence(found), "bold")
    is_named = found.item and found.kind != ADVICE
    evidence = f"{found.run}; gauged why {shlex.quote(found.item or '')}" if is_named else found.run
    files = "" if found.saving else words.listing([*map(words.memory_name, found.names)], _SHOWN)
    parts = {"Saves": _saves(found), "Files": files, "Do": found.action, "Evidence": evidence}
    for label, said in parts.items():
        yield Labelled(label, said, 10, "label", indent=2) if said else ""


def _measure(view: View) -> Table:
    found = [*view.once(savings), *memory_todo.findings(view)]
    return Table(found, empty="Nothing stands out.", body=_body)


GAUGE = Gauge(
    title="Worth doing",
    topic=Topic.COST,
    question="what is worth doing, and what it would save",
    position=250,
    is_pooled=True,
    measure=_measure,
    columns=[
        Column("saves", _saves, right=True, value=lambda row: row.saving and row.saving.dollars),
        Column("finding", words.evidence, about=lambda row: row.item, has_code=True),
        Column("what to do", lambda row: row.action),
        Column("evidence", lambda row: row.run, command=lambda row: row.run),
    ],
    method=(
        "A saving is what the period would have cost less, at list prices. At most marks an upper "
        "bound: some of the output was needed, and a fresh session has to read things again. "
        "Savings overlap, so they do not add up."
    ),
    lines=_lines,
    findings=lambda view: view.once(savings),
)
