"""One context of a session while it is being read: the main one, or a subagent's."""

from collections.abc import Iterator, Mapping

from gauged.core.prices import longer_than
from gauged.core.requests import BilledRequest, Requests
from gauged.core.steps import Act, SideCall, Step
from gauged.harnesses.memory import Subjects
from gauged.index import tables
from gauged.index.build.activity import Activity
from gauged.index.build.boots import Boots
from gauged.index.build.entries import Entries
from gauged.index.build.reads import Reads
from gauged.index.build.samples import Samples


class OpenContext:
    def __init__(self, number: int, numbers: Iterator[int], subjects: Subjects) -> None:
        self.number, self._numbers = number, numbers
        self.activity = Activity(number, numbers)
        self.boots = Boots("subagent" if number else "session")
        self.reads = Reads(self.activity, self.boots, subjects)
        self.requests, self.entries, self.samples = Requests(), Entries(), Samples()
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
        request = self.requests.feed(step, own)
        self.entries.feed(step, request)
        if isinstance(step, SideCall):
            return
        if own:
            self.activity.feed(step)
        self.samples.feed(step, request)
        self.boots.feed(step, own, request)
        self.reads.feed(step, own)

    def request_rows(self, boots: Mapping[BilledRequest, int]) -> Iterator[tables.Request]:
        for request in self.requests.by_key.values():
            if not request.own:
                continue
            where = next(self._numbers), request.place, self.number, request.at_ms
            row = tables.Request(*where, request.model, finished=request.finished)
            row.fast, row.us_only = request.fast, request.us_only
            row.side_call, row.boot = request.side_call, boots.get(request)
            if bill := request.bill:
                row.input, row.cache_creation, row.cache_read, row.output = bill.usage
                row.written_1h, row.searches = bill.written_1h, bill.searches
                row.longer_than = longer_than(bill.context_tokens)
            yield row
