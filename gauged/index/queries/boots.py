"""What the contexts in a scope held: the common ground of the gauges on boots and use."""

from typing import NamedTuple

import msgspec

from gauged.core.steps import Kind

SAID = (Kind.FILE, Kind.SKILL_BODY)
"""A mentioned file and a typed skill's body are part of what was said, and not of a boot."""
_BUNDLES = msgspec.msgpack.Decoder(tuple[int, ...])


class Boot(NamedTuple):
    session: int
    number: int
    session_name: str
    project: str | None
    mode: str
    context: int
    place: int
    at_ms: int | None
    cause: str
    version: str | None
    model: str | None
    first_tokens: int | None
    requests: int
    conversation: bytes
    packed_bundles: bytes
    evidence: str
    unknown: str
    carried_tokens: int
    repeated_chars: int
    superseded_chars: int

    @property
    def bundles(self) -> tuple[int, ...]:
        """What its first request held."""
        return _BUNDLES.decode(self.packed_bundles)

    @property
    def is_start(self) -> bool:
        """Fresh, and with a first request. A fork begins with a history."""
        return self.cause == "session" and bool(self.first_tokens)


class Load(NamedTuple):
    number: int
    place: int
    at_ms: int | None
    bundle: int
    evidence: str
    at_boot: bool
    pushed: bool


BOOT_COLUMNS = (
    "s.session, t.number, s.name, project, mode, context, place, at_ms, cause, t.version, model,"
    " first_tokens, requests, conversation, bundles, t.evidence, unknown, carried_tokens,"
    " repeated_chars, superseded_chars"
)
