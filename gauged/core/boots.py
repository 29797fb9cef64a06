"""A boot while it is being read: what it was given, and the requests that carried that."""

from array import array
from collections.abc import MutableSequence

from msgspec import Struct, field
from msgspec.structs import replace

from gauged.core.steps import Bundle, Kind, Step


class HeldBundle(Struct, eq=False):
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
    has_blocks: bool = False
    """It entered the context as blocks of its own, unless the boot then took them in."""
    number: int = 0
    """That of its row."""


class Boot(Struct, eq=False):
    cause: str
    start: Step | None = None
    """Its first act that is no copy. None for a boot that a fork only inherited."""
    held: list[HeldBundle] = []
    times: MutableSequence[int] = field(default_factory=lambda: array("q"))
    """The time of each of its requests. 0 if unknown."""
    version: str | None = None
    has_copied_request: bool = False
    inherited_until_ms: int | None = None
    unknown: list[Kind] = []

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

    def draft(self) -> "Boot":
        """A copy that a harness can complete, while this one reads on."""
        return replace(self, held=[replace(held) for held in self.held], unknown=[])
