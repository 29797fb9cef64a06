"""One context's boots: what it had been given by its first request, and what came later."""

from gauged.core.boots import Boot, HeldBundle
from gauged.core.requests import BilledRequest
from gauged.core.steps import Act, Compaction, Kind, Load, Step


class Boots:
    """Splits a context's steps into boots: a compaction starts a new one."""

    def __init__(self, cause: str) -> None:
        self._boots = [Boot(cause)]
        self._seen: set[BilledRequest] = set()
        self._slots: dict[str, HeldBundle] = {}

    @property
    def current(self) -> Boot:
        return self._boots[-1]

    def finished(self) -> list[Boot]:
        return [boot for boot in self._boots if boot.start]

    def held(self) -> list[HeldBundle]:
        return [held for boot in self.finished() for held in boot.held]

    def feed(self, step: Step, own: bool, request: BilledRequest | None) -> None:
        if step.place < 0:
            return
        if isinstance(step, Compaction):
            self._boots.append(Boot("compaction"))
            self._slots = {}
        boot = self._boots[-1]
        if isinstance(step, Load):
            self._load(boot, step)
            return
        if not own and not boot.requests and boot.cause != "subagent":
            boot.cause, boot.inherited_until_ms = "fork", step.at_ms
        if own and isinstance(step, Act) and not boot.requests:
            boot.start, boot.version = boot.start or step, step.setting.version
        if request and not own:
            boot.has_copied_request |= not boot.requests
        elif request and request not in self._seen:
            self._seen.add(request)
            boot.requests.append(request)

    def _load(self, boot: Boot, load: Load) -> None:
        since = len(boot.requests)
        if load.slot is None:
            # Reminders come on almost every turn. Only those of the boot are itemised.
            if not (since and load.bundle.items[0].kind is Kind.REMINDER):
                held = HeldBundle(load.bundle, load.place, load.at_ms, since, pushed=load.pushed)
                held.came_later = boot.has_copied_request
                boot.held.append(held)
        else:
            since = max(0, since - load.written_late)
            held = HeldBundle(load.bundle, load.place, load.at_ms, since)
            self._slots[load.slot] = boot.replace(self._slots.get(load.slot), held)
