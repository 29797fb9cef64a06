"""One context's boots: what it had been given by its first request, and what came later."""

from dataclasses import dataclass, field

from gauged.core.steps import Act, Bundle, Compaction, Kind, Load, Prompt, Reply, Result, Step
from gauged.index.build.billing import Paid

_MAX_CONVERSATION_CHARS = 100_000


@dataclass(slots=True, eq=False)
class Held:
    """A bundle, and the requests of its boot that carried it."""

    bundle: Bundle
    place: int
    at_ms: int | None
    since: int
    until: int | None = None
    evidence: str = "observed"
    pushed: bool = False
    came_later: bool = False
    """In the history that a fork copied, it came after the first request."""


@dataclass(slots=True)
class Boot:
    cause: str
    start: Step | None = None
    """Its first own act. A boot that a fork only inherited has none, and is not the fork's."""
    held: list[Held] = field(default_factory=list)
    requests: list[Paid] = field(default_factory=list)
    conversation: list[str] = field(default_factory=list)
    """The start of what was said before its first request, and how long all of that is."""
    conversation_chars: int = 0
    version: str | None = None
    first_key: int | None = None
    copied_key: int | None = None
    """With `first_key`: of its first own request, and of the first that it only inherited."""
    inherited_until_ms: int | None = None
    unknown: list[Kind] = field(default_factory=list)
    repeated: list[tuple[int, int]] = field(default_factory=list)
    superseded: list[tuple[int, int]] = field(default_factory=list)
    """With `repeated`: from which request on a result was dead weight, and its length."""

    def kinds(self) -> set[Kind]:
        return {h.bundle.items[0].kind for h in self.held if h.since == 0 and not h.pushed}

    def replace(self, old: Held | None, new: Held) -> Held:
        """Put `new` in the place of `old`, which is then no longer sent."""
        if old and old.bundle.key == new.bundle.key:
            return old
        if old and old.since >= new.since:
            self.held.remove(old)
        elif old:
            old.until = new.since
        self.held.append(new)
        return new


class Boots:
    def __init__(self, cause: str) -> None:
        self._boots = [Boot(cause)]
        self._paid: dict[int, Paid] = {}
        self._slots: dict[str, Held] = {}

    @property
    def current(self) -> Boot:
        return self._boots[-1]

    def finished(self) -> list[Boot]:
        return [boot for boot in self._boots if boot.start]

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
            if step.key not in self._paid:
                self._paid[step.key] = Paid(step.at_ms, step.model)
                boot.requests.append(self._paid[step.key])
                boot.first_key = boot.first_key or step.key
            self._paid[step.key].update(step)
        elif not boot.requests:
            self._converse(boot, step)
            if isinstance(step, Reply):
                boot.copied_key = boot.copied_key or step.key

    def _load(self, boot: Boot, load: Load) -> None:
        since = len(boot.requests)
        if load.slot is None:
            # Reminders come on almost every turn. Only those of the boot are itemised.
            if not (since and load.bundle.items[0].kind is Kind.REMINDER):
                held = Held(load.bundle, load.place, load.at_ms, since, pushed=load.pushed)
                held.came_later = boot.copied_key is not None
                boot.held.append(held)
        else:
            held = Held(load.bundle, load.place, load.at_ms, max(0, since - load.written_late))
            self._slots[load.slot] = boot.replace(self._slots.get(load.slot), held)

    @staticmethod
    def _converse(boot: Boot, step: Step) -> None:
        texts = [step.text] if isinstance(step, Prompt | Result) else []
        if isinstance(step, Reply):
            texts = [*step.texts, *(str(call.arguments) for call in step.calls)]
        for text in texts:
            if boot.conversation_chars < _MAX_CONVERSATION_CHARS:
                boot.conversation.append(text[:_MAX_CONVERSATION_CHARS])
            boot.conversation_chars += len(text)
