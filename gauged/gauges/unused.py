"""Which skills, agents and MCP servers has nothing used so far?"""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from gauged.core import words
from gauged.core.costs import Cost
from gauged.core.output import figure, priced_column
from gauged.core.steps import SERVER, Kind
from gauged.gauges import Column, Gauge, Own, Report, Section, Summary, Table, Topic, View, skills
from gauged.index.queries.use import Use, UseRow

_NOUNS: dict[str, str] = {Kind.SKILL: "skill", Kind.AGENT: "agent", SERVER: "server"}


class Unused(Struct):
    """What the selection was offered, and has no use in all history."""

    counts: dict[Own, int]
    carried: Cost


def _offered(view: View) -> list[UseRow]:
    every = (row for its in view.by_harness for row in its.once(Use).rows)
    return [row for row in every if row.kind in _NOUNS and row.offered]


def _summary(view: View) -> Unused:
    rows, carried = [row for row in view.once(_offered) if not row.ever_used], Cost()
    for row in rows:
        carried.add(row.carried or Cost())
    counts = Counter(str(row.kind) for row in rows)
    return Unused(dict(counts.most_common()), carried.rounded())


def _lines(report: Report) -> Iterator[Section]:
    found: Unused = report.figures["unused"]
    if found.counts:
        said = [words.count(n, _NOUNS[kind]) for kind, n in found.counts.items()]
        if found.carried.dollars is not None:
            said.append(words.priced(found.carried.dollars, found.carried.unpriced))
        command = f"gauged show unused{report.selection.options(report.generated_at)}"
        yield Section("Not used yet", [f"{', '.join(said)}: {command}"])


def _measure(view: View) -> Table:
    offered, found = view.once(_offered), _summary(view)
    out_of = Counter(row.kind for row in offered)
    said = [f"{n:,} of {words.count(out_of[k], _NOUNS[k])}" for k, n in found.counts.items()]
    lead = [f"Never used so far: {', '.join(said)}. Listing them took {words.cost(found.carried)}."]
    if view.of_default_harness:
        lead.append(
            "Some are built in, or go only with their plugin. For what can be hidden: gauged advise"
        )
    return Table(
        [row for row in offered if not row.ever_used],
        lead=lead if said else [],
        empty="Every skill, agent and MCP server that is on record as offered has been used.",
    )


GAUGE = Gauge(
    title="Not used yet",
    topic=Topic.STARTUP,
    question="skills, agents and MCP servers that were never used",
    position=105,
    is_pooled=True,
    measure=_measure,
    columns=[
        Column("kind", lambda row: _NOUNS[row.kind]),
        Column("name", lambda row: row.name, about=skills.subject),
        figure("sessions", lambda row: row.offered),
        figure("tokens", lambda row: row.tokens, words.short),
        priced_column(lambda row: row.carried),
    ],
    order="cost",
    method=lambda view: (
        "What these sessions were offered, and neither the model nor you used in any session on "
        "record. Sessions counts those that were offered it, and tokens is what it adds to each "
        "request. Cost is at list prices. "
        + words.estimates([one for its in view.by_harness for one in its.meter.estimates()])
    ),
    is_in_html_report=False,
    summary=Summary("unused", _summary),
    lines=_lines,
)
