"""One session's evidence in, its rows out. A pure function, run in worker processes."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from gauged.facts import MAIN, Act, Mode, Setting, Step
from gauged.index import tables
from gauged.index.tables import Row
from gauged.ingest.activity import Activity
from gauged.ingest.stream import Evidence, Stream


class _Context:
    def __init__(self, number: int, numbers: Iterator[int]) -> None:
        self.number = number
        self.activity = Activity(number, numbers)
        self.first: Step | None = None
        """Its first own act: where a fork's own life begins."""
        self.last: Step | None = None
        self.ended_ms: int | None = None

    def feed(self, step: Step, own: bool) -> None:
        if isinstance(step, Act):
            self.last = step
            if own and (self.first is None or self.first.at_ms is None):
                self.first = step
            if step.at_ms and step.at_ms > (self.ended_ms or 0):
                self.ended_ms = step.at_ms
        if own:
            self.activity.feed(step)


def read_session(evidence: Evidence) -> bytes:
    """Return the session's rows by table, packed: that crosses between processes fastest."""
    by_table = defaultdict(list)
    for row in _rows(evidence):
        by_table[row.table].append(row)
    return msgspec.msgpack.encode(by_table)


def _rows(evidence: Evidence) -> Iterator[Row]:
    stream = Stream(evidence)
    numbers = itertools.count()
    contexts = {MAIN: _Context(0, numbers)}
    for step, own in stream:
        if step.agent not in contexts:
            contexts[step.agent] = _Context(len(contexts), numbers)
        contexts[step.agent].feed(step, own)

    yield _session(evidence, stream, contexts)
    for agent, context in contexts.items():
        yield from context.activity.rows()
        if agent != MAIN and context.first:
            span = (context.first.at_ms, context.ended_ms)
            yield tables.Subagent(context.number, agent, None, context.first.place > 0, *span)
    for number, part in enumerate(evidence.parts):
        yield tables.Part(number, part.segments[0].file)
    for key, weight in stream.weights.items():
        yield tables.Claim(key, weight, key in evidence.inherited)
    notes = stream.transcripts.notes
    for note, count in notes.counts.items():
        yield tables.Note(*note, count, notes.places[note])


def _session(evidence: Evidence, stream: Stream, contexts: dict[str, _Context]) -> tables.Session:
    events, recorded, main = evidence.events, stream.transcripts, contexts[MAIN]
    first = main.first or main.last or next((c.first for c in contexts.values() if c.first), None)
    setting = first.setting if first else Setting()
    started_ms = first.at_ms if first else None
    if events and not (main.first and recorded.has_conversation and started_ms):
        started_ms = events[0].at_ms
    times = [*(context.ended_ms for context in contexts.values()), started_ms]
    ended_ms = max(filter(None, times), default=None)
    known_from = "transcript" if recorded.has_conversation else "hooks" if events else None
    return tables.Session(
        evidence.name,
        known_from,
        setting.cwd or next((event.cwd for event in events if event.cwd), None),
        *_mode(evidence, setting.mode, recorded.hinted_mode),
        version=setting.version,
        started_ms=started_ms,
        ended_ms=ended_ms,
        precedence=_precedence(evidence, stream, main),
    )


def _mode(evidence: Evidence, recorded: Mode, hinted: Mode | None) -> tuple[Mode, str | None]:
    """The mode that the session began in, and how that is known."""
    began = [event.mode for event in evidence.events if event.start in ("startup", "fork", "clear")]
    for mode in (*began, recorded, *(event.mode for event in evidence.events)):
        if mode is not Mode.UNKNOWN:
            return mode, "observed"
    return (hinted, "inferred") if hinted else (Mode.UNKNOWN, None)


def _precedence(evidence: Evidence, stream: Stream, main: _Context) -> str:
    """A fork's file is not marked, but it never begins earlier than its parent's.

    Where they begin alike, a hook may have seen the fork made. Failing that, the one that
    stopped first is taken for the parent. This must not depend on what the session inherited.
    """
    starts = {event.start for event in evidence.events}
    doubt = (
        0
        if "startup" in starts
        else 2
        if "fork" in starts or stream.transcripts.looks_forked
        else 1
    )
    first_ms = stream.transcripts.first_ms or 10**15 - 1
    return f"{first_ms:015}{doubt}{main.ended_ms or 0:015}"
