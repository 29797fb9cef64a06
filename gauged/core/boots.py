"""A boot while it is being read: what it was given, and the requests that carried that."""

from dataclasses import dataclass, field

from gauged.core.steps import Bundle, Kind, Reply, Step


@dataclass(slots=True)
class BilledRequest:
    """One request of a context. `size` is the context's, of which the cache `read` a part."""

    at_ms: int | None
    model: str | None
    size: int = 0
    read: int = 0
    written: int = 0
    long_share: float = 0.0
    output: int = 0
    finished: bool = False
    thought: bool = False
    fast: bool = False
    us_only: bool = False
    _total: int = -1

    def update(self, reply: Reply) -> None:
        self.finished |= reply.finished
        self.thought |= reply.thought
        if not (bill := reply.bill):
            return
        self.fast, self.us_only = self.fast or bill.fast, self.us_only or bill.us_only
        if sum(bill.usage) >= self._total:
            fresh, written, read, self.output = bill.usage
            self.model = reply.model or self.model
            self._total, self.size = sum(bill.usage), bill.context_tokens
            # A request of several iterations reports their sum, and one of them is the context.
            scale = self.size / ((fresh + written + read) or 1)
            self.read, self.written = round(read * scale), round(written * scale)
            self.long_share = bill.written_1h / written if written else 0.0


@dataclass(slots=True, eq=False)
class HeldBundle:
    """A bundle, and the requests of its boot that carried it."""

    bundle: Bundle
    place: int
    at_ms: int | None
    since: int
    until: int | None = None
    """With `since`: indexes into the boot's requests."""
    evidence: str = "observed"
    pushed: bool = False
    came_later: bool = False
    """In the history that a fork copied, it came after the first request."""


@dataclass(slots=True)
class Boot:
    cause: str
    start: Step | None = None
    """Its first act that is no copy. None for a boot that a fork only inherited."""
    held: list[HeldBundle] = field(default_factory=list)
    requests: list[BilledRequest] = field(default_factory=list)
    conversation: list[str] = field(default_factory=list)
    """The start of what was said before its first request, and how long all of that is."""
    conversation_chars: int = 0
    version: str | None = None
    first_key: int | None = None
    copied_key: int | None = None
    """The key of the first request that it inherited. `first_key` is that of its own first."""
    inherited_until_ms: int | None = None
    unknown: list[Kind] = field(default_factory=list)
    repeated: list[tuple[int, int]] = field(default_factory=list)
    superseded: list[tuple[int, int]] = field(default_factory=list)
    """With `repeated`: for each needless result, since which request, and its length."""

    def replace(self, old: HeldBundle | None, new: HeldBundle) -> HeldBundle:
        """Put `new` in the place of `old`, which is then no longer sent."""
        if old and old.bundle.key == new.bundle.key:
            return old
        if old and old.since >= new.since:
            self.held.remove(old)
        elif old:
            old.until = new.since
        self.held.append(new)
        return new
