"""A context's requests, each put together from all the lines and copies of its reply."""

from typing import Any

from msgspec import Struct

from gauged.core.bills import Bill
from gauged.core.errors import OutOfOrderError
from gauged.core.shelf import Shelf
from gauged.core.steps import Cause, Reply, SideCall


class BilledRequest(Struct, eq=False):
    key: int
    place: int
    at_ms: int | None
    model: str | None
    version: str | None
    own: bool
    """False for a copy in a fork, which was billed to the parent."""
    sent_ms: int | None
    """The time of the record before its reply."""
    bill: Bill | None = None
    size: int = 0
    """The tokens in its context. 0 if unknown. A zeroed copy gets the size of the original."""
    output: int = 0
    finished: bool = False
    thought: bool = False
    is_cut_off: bool = False
    fast: bool = False
    us_only: bool = False
    side_call: str | None = None
    """Its purpose, if it is no turn of a conversation."""
    miss: Cause | None = None
    changes: dict[Cause, str] = {}
    parts: dict[object, Any] = {}
    """What its reply is known to hold. A second copy of its lines adds nothing."""
    follows_prompt: bool = False
    follows_tool_search: bool = False
    follows_compaction: bool = False
    """With the two before: what came since the context's last request."""
    boot: int | None = None
    """Which of its context's boots it belongs to."""
    position: int = 0
    """Among that boot's requests."""

    def update(self, step: Reply | SideCall) -> None:
        if step.finished:
            self.finished = True
        if isinstance(step, SideCall):
            self.side_call = step.purpose
        else:
            self.thought |= step.thought
            self.is_cut_off |= step.is_cut_off
            self.miss = self.miss or step.miss
            if step.changes:
                self.changes.update(step.changes)
        if bill := step.bill:
            self.fast, self.us_only = self.fast or bill.fast, self.us_only or bill.us_only
            # Early lines hold a part of the usage. No request is free, so all zeros is none.
            if bill.total >= (self.bill.total if self.bill else 1):
                self.bill, self.model, self.output = bill, step.model or self.model, bill.usage[3]
                self.size = min(bill.context_tokens, bill.total - self.output)


class Requests:
    def __init__(self) -> None:
        self.latest_ms: int | None = None
        """The time of the context's latest record, which the caller keeps up."""
        self._open: dict[int, BilledRequest] = {}
        self._settled: Shelf[int, None] = Shelf()

    def feed(self, step: Reply | SideCall, own: bool) -> tuple[BilledRequest, bool]:
        """The request that the step is a part of, and whether it is the first part."""
        request = self._open.get(step.key)
        is_new = request is None
        if request is None:
            if step.key in self._settled:
                raise OutOfOrderError
            where, sent_ms = (step.key, step.place, step.at_ms), self.latest_ms or step.at_ms
            request = BilledRequest(*where, step.model, step.setting.version, own, sent_ms)
            self._open[step.key] = request
        request.update(step)
        return request, is_new

    def settle(self, request: BilledRequest) -> None:
        """No later line may change it."""
        del self._open[request.key]
        self._settled[request.key] = None
