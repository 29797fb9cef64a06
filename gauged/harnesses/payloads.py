"""Understanding what a harness sends to its hooks."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from gauged.core.steps import Mode, Step


class PayloadError(ValueError):
    """The bytes are no hook event. The message says why."""


class HookEvent(NamedTuple):
    at_ms: int
    name: str
    detail: dict[str, Any]
    """As the ledger keeps it. Only the harness reads it."""
    cwd: str | None = None
    transcript: str | None = None
    call_id: str | None = None
    mode: Mode = Mode.UNKNOWN
    start: str | None = None
    """Why a context started: `startup`, `resume`, `fork`, `compact` or `clear`."""
    agent: str | None = None
    agent_type: str | None = None


class Payloads:
    """The defaults are those of a harness without hooks."""

    start_event = ""
    """The name of the event that starts a context."""

    def digest(
        self, payload: bytes, entrypoint: str | None, attended: str | None
    ) -> tuple[str, str, dict[str, Any]]:
        """The session, the event's name and the detail to keep, which holds no tool's body."""
        raise PayloadError("this harness has no hooks")

    def sessions_named_in(self, data: bytes) -> list[str]:
        """For a payload that may be too broken to parse."""
        return []

    def calls_named_in(self, data: bytes) -> list[str]:
        return []

    def interpret(self, at_ms: int, name: str, detail: dict[str, Any]) -> HookEvent:
        return HookEvent(at_ms, name, detail)

    def steps(
        self, session: str, events: Sequence[HookEvent], calls: Container[str], has_transcript: bool
    ) -> Iterable[Step]:
        """What the hooks saw and no transcript holds. `calls` are the ids that one does hold."""
        return ()
