"""One context's boots: what it had been given by its first request, and what came later."""

from gauged.core.boots import BilledRequest, Boot, HeldBundle
from gauged.core.steps import Act, Compaction, Kind, Load, Prompt, Reply, Result, Step

_MAX_CONVERSATION_CHARS = 100_000


class Boots:
    """Splits a context's steps into boots: a compaction starts a new one."""

    def __init__(self, cause: str) -> None:
        self._boots = [Boot(cause)]
        self._requests: dict[int, BilledRequest] = {}
        self._slots: dict[str, HeldBundle] = {}

    @property
    def current(self) -> Boot:
        return self._boots[-1]

    def finished(self) -> list[Boot]:
        return [boot for boot in self._boots if boot.start]

    def held(self) -> list[HeldBundle]:
        return [held for boot in self.finished() for held in boot.held]

    def feed(self, step: Step, own: bool) -> None:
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
        if own and isinstance(step, Reply):
            if step.key not in self._requests:
                self._requests[step.key] = BilledRequest(step.at_ms, step.model)
                boot.requests.append(self._requests[step.key])
                boot.first_key = boot.first_key or step.key
            self._requests[step.key].update(step)
        elif not boot.requests:
            self._add_to_conversation(boot, step)
            if isinstance(step, Reply):
                boot.copied_key = boot.copied_key or step.key

    def _load(self, boot: Boot, load: Load) -> None:
        since = len(boot.requests)
        if load.slot is None:
            # Reminders come on almost every turn. Only those of the boot are itemised.
            if not (since and load.bundle.items[0].kind is Kind.REMINDER):
                held = HeldBundle(load.bundle, load.place, load.at_ms, since, pushed=load.pushed)
                held.came_later = boot.copied_key is not None
                boot.held.append(held)
        else:
            since = max(0, since - load.written_late)
            held = HeldBundle(load.bundle, load.place, load.at_ms, since)
            self._slots[load.slot] = boot.replace(self._slots.get(load.slot), held)

    @staticmethod
    def _add_to_conversation(boot: Boot, step: Step) -> None:
        texts = [step.text] if isinstance(step, Prompt | Result) else []
        if isinstance(step, Reply):
            texts = [*step.texts, *(call.input_text() for call in step.calls)]
        for text in texts:
            if boot.conversation_chars < _MAX_CONVERSATION_CHARS:
                boot.conversation.append(text[:_MAX_CONVERSATION_CHARS])
            boot.conversation_chars += len(text)
