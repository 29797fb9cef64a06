"""The agents' memory stores that a session could have used: those of the agents that ran in it."""

from collections.abc import Iterator, Mapping

from gauged.core.steps import MAIN
from gauged.index import tables
from gauged.index.build.context import Summary
from gauged.index.build.evidence import Evidence
from gauged.index.build.stream import Stream


def stores_given(
    evidence: Evidence, stream: Stream, summaries: Mapping[str, Summary], header: tables.Session
) -> Iterator[str]:
    """Where a transcript does not say, each store that an agent of that name could have had."""
    recorded, types = stream.reader.agent_stores, stream.agent_types()
    possible = evidence.harness.memory.possible_agent_stores
    for agent in {MAIN, *summaries, *stream.started}:
        first = summaries[agent].first if agent in summaries else None
        if agent in recorded:
            yield from recorded[agent]
        elif name := types.get(agent):
            yield from possible(name, header.tree, (first and first.setting.cwd) or header.cwd)
