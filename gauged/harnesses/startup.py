"""What a session would be given from the disk if it started now, and what it would not."""

from typing import NamedTuple

from msgspec import Struct

from gauged.core.privacy import Own
from gauged.core.steps import Item


class Sent(NamedTuple):
    item: Item
    framing: str
    """All that is sent only because of the item, such as a heading with its path."""


class Omission(Struct, frozen=True):
    kind: Own
    name: str
    path: str | None
    reason: str


class Startup(Struct):
    sent: list[Sent] = []
    cut: list[Omission] = []
    """What a limit shortens or drops."""
    waiting: list[Omission] = []
    """What loads only once a path matches."""
    left_out: list[Omission] = []
    """What looks as if it would load, and does not."""
    garbled: list[str] = []
    """The paths of files in an encoding that the harness misreads."""
    built_in: set[tuple[str, str]] = set()
    """The kind and name of each skill and agent that the harness brings."""
    model: str | None = None
    """One that counts tokens as the harness's usual models do."""
