"""A boot while it is being read: what it was given, and the requests that carried that."""

from dataclasses import dataclass, field

from gauged.core.requests import BilledRequest
from gauged.core.steps import Bundle, Kind, Step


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


@dataclass(slots=True, eq=False)
class HeldResult:
    """A tool's result, for judging whether it was carried for nothing."""

    place: int
    chars: int
    digest: int
    needless_since: int = 0
    until: int | None = None
    """With `needless_since`: indexes into the boot's requests."""


@dataclass(slots=True)
class Boot:
    cause: str
    start: Step | None = None
    """Its first act that is no copy. None for a boot that a fork only inherited."""
    held: list[HeldBundle] = field(default_factory=list)
    requests: list[BilledRequest] = field(default_factory=list)
    version: str | None = None
    has_copied_request: bool = False
    inherited_until_ms: int | None = None
    unknown: list[Kind] = field(default_factory=list)
    repeated: list[HeldResult] = field(default_factory=list)
    superseded: list[HeldResult] = field(default_factory=list)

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
