"""A context's requests, each put together from all the lines and copies of its reply."""

from dataclasses import dataclass, field

from gauged.core.steps import Bill, Cause, Reply, SideCall, Step


@dataclass(slots=True, eq=False)
class BilledRequest:
    place: int
    at_ms: int | None
    model: str | None
    version: str | None
    own: bool
    """False for a copy in a fork, which was billed to the parent."""
    sent_ms: int | None
    """The time of the record before its reply."""
    bill: Bill | None = None
    copied_size: int = 0
    """For a copy whose usage was zeroed: the size of the original."""
    finished: bool = False
    thought: bool = False
    fast: bool = False
    us_only: bool = False
    side_call: str | None = None
    """Its purpose, if it is no turn of a conversation."""
    miss: Cause | None = None
    changes: dict[Cause, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The tokens in its context. 0 if unknown."""
        if self.bill is None:
            return self.copied_size
        return min(self.bill.context_tokens, sum(self.bill.usage) - self.output)

    @property
    def output(self) -> int:
        return self.bill.usage.output if self.bill else 0

    def update(self, step: Reply | SideCall) -> None:
        self.finished |= step.finished
        if isinstance(step, Reply):
            self.thought |= step.thought
            self.miss = self.miss or step.miss
            self.changes.update(step.changes)
        else:
            self.side_call = step.purpose
        if bill := step.bill:
            self.fast, self.us_only = self.fast or bill.fast, self.us_only or bill.us_only
            # Early lines hold a part of the usage. No request is free, so all zeros is none.
            if sum(bill.usage) >= (sum(self.bill.usage) if self.bill else 1):
                self.bill, self.model = bill, step.model or self.model


class Requests:
    def __init__(self) -> None:
        self.by_key: dict[int, BilledRequest] = {}
        self._latest_ms: int | None = None

    def feed(self, step: Step, own: bool) -> BilledRequest | None:
        """The request that the step is a part of. A reply known only from a hook has none."""
        request = None
        if isinstance(step, Reply | SideCall) and step.place > 0:
            if (request := self.by_key.get(step.key)) is None:
                sent_ms = self._latest_ms or step.at_ms
                request = self.by_key[step.key] = BilledRequest(
                    step.place, step.at_ms, step.model, step.setting.version, own, sent_ms
                )
            request.update(step)
        if not isinstance(step, SideCall):
            self._latest_ms = step.at_ms
        return request
