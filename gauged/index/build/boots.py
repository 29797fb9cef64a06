"""One context's boots: what it had been given by its first request, and what came later."""

from collections.abc import Sequence

from gauged.core.boots import Boot, HeldBundle
from gauged.core.requests import BilledRequest
from gauged.core.steps import Act, Kind, Load, Step


class Waste:
    """The characters of needless results, times the requests that carried them."""

    __slots__ = ("_chars", "_total")

    def __init__(self) -> None:
        self._chars = self._total = 0

    def add(self, chars: int, requests: int) -> None:
        """After so many requests. Negative `chars` have left the context."""
        self._chars += chars
        self._total -= chars * requests

    def after(self, requests: int) -> int:
        return self._total + self._chars * requests


class OpenBoot:
    """A boot, and its sums so far."""

    def __init__(self, ordinal: int, cause: str) -> None:
        self.ordinal, self.boot = ordinal, Boot(cause)
        self.repeated, self.superseded = Waste(), Waste()
        self.first: BilledRequest | None = None
        self.last: BilledRequest | None = None
        self.loads_given = 0
        """The loads that came before so many requests have their rows."""
        self.carried_tokens = 0
        self.tokens = 0
        self.said: Sequence[tuple[int, int]] = ()
        """Of its first request: the boot, and each other block's place and size."""


class Boots:
    """Splits a context's steps into boots: a compaction starts a new one."""

    def __init__(self, cause: str, first_load: int) -> None:
        self.current = OpenBoot(0, cause)
        self.open = [self.current]
        """The current one, and earlier ones whose rows are not all given yet."""
        self._slots: dict[str, HeldBundle] = {}
        self._next_load = first_load

    def compact(self) -> None:
        """A boot that a fork only inherited is not counted."""
        ended, self._slots = self.current, {}
        if not ended.boot.start:
            self.open.pop()
        self.current = OpenBoot(ended.ordinal + bool(ended.boot.start), "compaction")
        self.open.append(self.current)

    def step(self, step: Step, own: bool) -> None:
        """Any step but a load, until the boot has a request."""
        boot = self.current.boot
        if not own and boot.cause != "subagent":
            boot.cause, boot.inherited_until_ms = "fork", step.at_ms
        if own and isinstance(step, Act):
            boot.start, boot.version = boot.start or step.head(), step.setting.version

    def request(self, request: BilledRequest) -> None:
        boot = self.current.boot
        if request.own:
            request.boot, request.position = self.current.ordinal, len(boot.times)
            boot.times.append(request.at_ms or 0)
        elif not boot.times:
            boot.has_copied_request = True

    def load(self, load: Load) -> None:
        boot = self.current.boot
        since = len(boot.times)
        # Reminders come on almost every turn. Only those of the boot are itemised.
        if since and load.slot is None and load.bundle.items[0].kind is Kind.REMINDER:
            return
        held = HeldBundle(load.bundle, load.place, load.at_ms, since, number=self._next_load)
        self._next_load += 1
        if load.slot is None:
            held.pushed = load.pushed
            held.came_later = boot.has_copied_request
            held.has_blocks = True
            boot.held.append(held)
        else:
            held.since = max(0, since - load.written_late)
            self._slots[load.slot] = boot.replace(self._slots.get(load.slot), held)
