"""What is most worth doing about the period's cost?"""

import shlex
from collections.abc import Iterator

from gauged.advice import wording
from gauged.advice.adviser import Ranking
from gauged.core import words
from gauged.core.output import Block, Bullet, Labelled, Paragraph, spaced
from gauged.gauges import Column, Finding, Gauge, Report, Section, Table, Topic, View
from gauged.gauges.measures import memory_todo
from gauged.gauges.measures.savings import ADVICE, COLD_CACHE, savings

_SHOWN = 3


def _lines(report: Report) -> Iterator[Section]:
    found = [one for one in report.findings if one.saving]
    advice: Ranking | None = report.figures["advice"]
    tidying = [one for one in report.findings if one.kind.startswith("memory_")]
    counts = ", ".join(f"{one.kind.removeprefix('memory_')} {len(one.names):,}" for one in tidying)
    memory = [Bullet(f"Memory files: {counts}. See gauged show memory.")] if tidying else []
    if found:
        more = f"{len(found) - _SHOWN:,} more" if found[_SHOWN:] else "Details"
        last = f"{more}: gauged show findings, " + (
            "gauged advise" if advice and advice.rows else "gauged profile"
        )
        yield Section("Worth a look", [*map(_line, found[:_SHOWN]), *memory, last])
    elif memory:
        yield Section("Worth a look", [*memory])
    elif advice and advice.waiting:
        nearest = min(advice.waiting, key=lambda one: (one.more_sessions, one.more_days))
        yield Section("Worth a look", [f"Nothing yet: advice needs {wording.needs(nearest)}."])


def _saves(found: Finding) -> str:
    return words.saving(found.saving) if found.saving else ""


def _line(found: Finding) -> Bullet:
    """Advice's message says what to do, and a cold cache's what it cost."""
    action = "" if found.kind == ADVICE else f" {found.action}"
    saves = "" if found.kind == COLD_CACHE else f" Saves {_saves(found)}."
    return Bullet(f"{words.evidence(found)}.{action}{saves}")


def _body(table: Table) -> list[Block]:
    return spaced(*(_entry(row) for row in table.rows if isinstance(row, Finding)))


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
    question="what is worth doing, with its evidence and what it would save",
    position=7,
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
